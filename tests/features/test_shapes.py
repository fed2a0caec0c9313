"""Curves, pairs, n-grams, many levels and vectors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

import logreg
from logreg.features.terms.curve import RISE, CurveTerm
from tests.samples import shoppers

SHAPED = {"features.curves": True, "features.pairs": "auto"}


def bent(rows=3000, classes=2):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).round(3), columns=["u", "line", "p", "q"])
    logits = 2 * np.cos(2 * frame.u) + frame.line + 2 * np.sign(frame.p * frame.q)
    frame["y"] = np.digitize(logits + rng.logistic(size=rows), [0, 2][: classes - 1])
    return frame.assign(u=frame.u.mask(rng.random(rows) < 0.03))


@given(count=st.integers(3, 140))
def test_a_curves_features_are_a_rotation_of_equal_ramps(count):
    features = CurveTerm(column="x", knots=[*range(count)]).at_knots()
    steps = np.diff(features) * np.sqrt(count - 1) / RISE
    np.testing.assert_allclose(steps.T @ steps, np.eye(count - 1), atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_curves_and_pairs_find_what_is_there_and_nothing_else(classes, table, train):
    config = table(bent(classes=classes), test=0.3)
    plain, run = train(config), train(config, SHAPED)
    assert run.metrics["test"]["log_loss"] < 0.75 * plain.metrics["test"]["log_loss"]
    added = [term.sources() for term in run.predictor.encoder.terms[1:]]
    assert added == [["u"], ["p", "q"]]
    assert {"curve_1.png", "pair_1.png"} <= {
        file.name for file in (run.folder / "figures").iterdir()
    }


def test_on_noise_folds_show_no_gain(table, train):
    frame = bent(800).assign(y=np.random.default_rng(1).integers(0, 2, 800))
    folds = train(table(frame), SHAPED | {"evaluation.folds": 3}).metrics["cross_validation"]
    assert 0.69 < folds["log_loss"] < 1.015 * np.log(2)


@pytest.mark.parametrize(
    "more", [{"data.stream": True}, {"optimizer": "adam", "training.epochs": 2}]
)
def test_every_term_streams_descends_folds_and_predicts(more, table, train):
    frame = shoppers(1500).assign(**bent(1500))
    frame["place"] = [str(row) for row in frame[["line", "age"]].to_numpy().tolist()]
    formula = "u + p + q + place + remark + bins(income, 3) + ns(age, 2):city + offset(line)"
    settings = SHAPED | {
        "features.formula": formula,
        "features.ngrams": {"words": 2, "characters": 3},
    }
    run = train(table(frame, target="y", test=0.2), settings | {"evaluation.folds": 2} | more)
    held = pd.read_csv(run.folder / "predictions.csv")
    again = logreg.load(run.folder).predict_proba(frame.iloc[held.row - 2])
    np.testing.assert_allclose(again[:, 1], held.p_1, atol=1e-12)
    assert {"curve", "product", "vector", "bins"} <= {t.kind for t in run.predictor.encoder.terms}


def test_curves_without_a_penalty_are_refused(table, prepared_of):
    with pytest.raises(logreg.ConfigError, match="needs a penalty"):
        prepared_of(table(bent(99)), SHAPED | {"loss.l2": 0})


@given(texts=st.lists(st.text("ab Cß1-ж", max_size=25), min_size=4, max_size=12))
def test_ngrams_equal_those_of_scikit_learn(texts, table, prepared_of):
    texts = ["ab cab", "ab cab!", *(f"x{text}x" for text in texts)]
    frame = pd.DataFrame({"t": texts, "y": np.arange(len(texts)) % 2})
    settings = {"features.text": "t", "features.ngrams": {"words": 2, "characters": 3}}
    found = prepared_of(table(frame), settings).train.matrix.dense(float)
    kinds = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 3)}
    expected = sparse.hstack([TfidfVectorizer(min_df=2, **k).fit_transform(texts) for k in kinds])
    np.testing.assert_allclose(found, expected.toarray(), atol=1e-12)


def test_text_without_spaces_is_cut_into_characters_and_their_pairs(table, train):
    rng, signs = np.random.default_rng(0), [chr(0x4E00 + k) for k in range(60)]
    y = rng.integers(0, 2, 600)
    texts = [
        "".join([*rng.choice(signs, 5), ["好不", "不好"][k], *rng.choice(signs, 3)]) for k in y
    ]
    run = train(table(pd.DataFrame({"review": texts, "y": y}), test=0.3))
    assert {"review:好", "review:不好"} <= {*run.predictor.encoder.names()}
    assert run.metrics["test"]["roc_auc"] > 0.99


def test_every_level_that_repeats_is_kept_and_an_unseen_one_takes_one_entry(table, prepared_of):
    users = [f"u{k}" for k in (*range(7000), *range(6000))]
    config = table(pd.DataFrame({"user": users, "y": np.arange(13_000) % 3 % 2}))
    encoder = prepared_of(config).encoder
    assert encoder.width == 6001
    assert encoder.matrix(encoder.read({"user": ["new"]}, str)).stored == 1
    assert prepared_of(config, {"features.max_levels": 50}).encoder.width == 51


@pytest.mark.parametrize("form", ["parquet", "commas", "spaces"])
def test_a_column_of_vectors_is_its_numbers_as_columns(form, table, train, new_path):
    frame = bent(300).dropna()
    vectors = frame[["u", "line", "p"]].to_numpy()
    written = {"commas": [*map(str, vectors.tolist())], "spaces": [*map(str, vectors)]}
    packed = pd.DataFrame({"q": frame.q, "v": written.get(form, [*vectors]), "y": frame.y})
    packed.to_parquet(path := new_path(".parquet"), index=False)
    config = {"data": {"path": path, "test": 0}} if form == "parquet" else table(packed)
    run, apart = (train(each, {"loss.l2": 0.01}) for each in (config, table(frame)))
    expected = apart.predict_proba(frame)
    np.testing.assert_allclose(run.predict_proba(packed), expected, atol=1e-6)
    np.testing.assert_allclose(
        run.predict_proba({"q": frame.q[0], "v": vectors[0]}), expected[:1], atol=1e-6
    )
    assert np.isfinite(run.predict_proba([{"q": 1, "v": None}])).all()
    with pytest.raises(logreg.DataError, match='row 0: column "v" holds vectors of 3 numbers'):
        run.predict_proba([{"q": 1, "v": [1, 2]}])
