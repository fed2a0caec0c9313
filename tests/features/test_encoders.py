import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import compose, impute, pipeline, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

import logreg
from logreg.commands.predict import predict_file
from logreg.data.tables.frame import Frame
from logreg.features.terms import calendar
from tests.samples import blobs

WORDS = ["Free", "prize", "call", "me", "later,", "naïve", "x", "don't", "win!"]


@pytest.mark.parametrize("levels", [3, 40])
def test_encoding_equals_a_scikit_learn_pipeline(levels, customers, table, prepared_of):
    rng = np.random.default_rng(0)
    frame = customers.drop(columns=["id", "joined"]).assign(
        city=[f"c{k}" for k in rng.integers(0, levels, 300)]
    )
    frame.loc[::9, "income"] = np.nan
    numeric = pipeline.make_pipeline(
        impute.SimpleImputer(),
        preprocessing.PolynomialFeatures(2, include_bias=False),
        preprocessing.StandardScaler(),
    )
    expected = compose.make_column_transformer(
        (numeric, ["income", "age"]),
        (impute.MissingIndicator(), ["income"]),
        (preprocessing.OneHotEncoder(), ["city"]),
        sparse_threshold=0,
    ).fit_transform(frame)
    matrix = prepared_of(table(frame), {"features.polynomial": 2}).train.matrix
    assert matrix.is_sparse == (levels == 40)
    np.testing.assert_allclose(matrix.dense(float), expected, atol=1e-12)


def test_text_equals_the_tf_idf_of_scikit_learn(table, prepared_of):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS, 6)) for _ in range(80)]
    matrix = prepared_of(table(pd.DataFrame({"text": texts, "y": [0, 1] * 40}))).train.matrix
    np.testing.assert_allclose(
        matrix.dense(float), TfidfVectorizer(min_df=2).fit_transform(texts).toarray()
    )


def test_awkward_columns_keep_their_signal(table, arrays, fitted, train):
    X, y = blobs(classes=2)
    plain = fitted(table(pd.DataFrame(X).add_prefix("x").assign(y=y)), {"loss.l2": 0.01}).objective
    awkward = np.column_stack([X * [1, 1e-6, 1e9, 1, 1] + [1e9, 0, 0, 0, 0], np.full(len(y), 0.1)])
    frame = pd.DataFrame(awkward).add_prefix("x").assign(y=y)
    assert fitted(table(frame), {"loss.l2": 0.01}).objective == pytest.approx(plain, rel=1e-7)
    run = train(arrays(awkward, y), {"loss.l2": 0.01, "features.scale": "standard"})
    assert run.metrics["fit"]["objective"] == pytest.approx(plain, rel=1e-7)
    np.testing.assert_allclose(
        np.array(run.model(run.encode(awkward)))[:, 0], run.predict_proba(awkward)[:, 1], atol=1e-5
    )


def test_too_many_terms_are_refused_at_once(table, prepared_of):
    X, y = blobs(width=60)
    with pytest.raises(logreg.DataError, match="limit is 100,000"):
        prepared_of(table(pd.DataFrame(X).add_prefix("x").assign(y=y)), {"features.polynomial": 9})


def test_new_rows_may_differ_in_harmless_ways(customers, table, train):
    run = train(table(customers))
    expected = run.predict_proba(customers)
    np.testing.assert_allclose(run.predict_proba(customers.iloc[:, ::-1].assign(extra=1)), expected)
    np.testing.assert_allclose(run.predict_proba(customers.iloc[5].to_dict()), expected[[5]])
    np.testing.assert_allclose(
        np.array(run.model(run.encode(customers)))[:, 0], expected[:, 1], atol=1e-6
    )
    np.testing.assert_allclose(
        run.predict_proba(customers.assign(age=None)),
        run.predict_proba(customers.assign(age=customers.age.mean())),
    )
    with pytest.raises(logreg.DataError, match='needs a column "age"'):
        run.predict(customers.drop(columns="age"))

    def logits(city):
        return np.log(np.divide(*run.predict_proba(customers.assign(city=city)).T))

    average = sum(
        share * logits(city) for city, share in customers.city.value_counts(normalize=True).items()
    )
    np.testing.assert_allclose(logits("Atlantis"), average)


COLUMNS = {
    "number": lambda rng, n: rng.normal(0, 10.0 ** rng.integers(-3, 6), n),
    "gappy": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.integers(0, 9, n)),
    "level": lambda rng, n: rng.choice(["NA", "é, b", "=1", "", 'say "x"', "Aa", "AA"], n),
    "many": lambda rng, n: [f"k{k}" for k in rng.zipf(1.2, n) % 500],
    "flag": lambda rng, n: rng.random(n) < 0.5,
    "date": lambda rng, n: (
        pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 10**8, n), "s")
    ),
    "text": lambda rng, n: [" ".join(rng.choice(WORDS, 5)) for _ in range(n)],
}


@settings(max_examples=12)
@given(
    kinds=st.sets(st.sampled_from(sorted(COLUMNS)), min_size=1),
    seed=st.integers(0, 999),
    classes=st.integers(2, 3),
    l2=st.sampled_from([0, 0.01]),
)
def test_predict_gives_each_row_the_probability_that_training_gave_it(
    kinds, seed, classes, l2, table, train, new_path
):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({kind: COLUMNS[kind](rng, 400) for kind in sorted(kinds)})
    config = table(frame.assign(y=(y := rng.integers(0, classes, 400))), test=0.25)
    run = train(config, {"loss.l2": l2})
    predict_file(logreg.load(run.folder), config["data"]["path"], out := new_path(".csv"), print)
    scored = pd.read_csv(out).filter(like="p_").to_numpy()
    held = pd.read_csv(run.folder / "predictions.csv")
    np.testing.assert_allclose(scored[held.row - 2], held.filter(like="p_"), atol=1e-12)
    trained = np.setdiff1d(np.arange(400), held.row - 2)
    assert -np.log(scored[trained, y[trained]]).mean() == pytest.approx(
        run.metrics["train"]["log_loss"], abs=1e-10
    )


@pytest.mark.parametrize("levels", [2, 40])
def test_an_unseen_level_is_the_mean_training_row_whether_dense_or_sparse(
    levels, table, prepared_of
):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400), "c": rng.integers(0, levels, 400)})
    prepared = prepared_of(table(frame.assign(c="L" + frame.c.astype(str), y=frame.a > 0)))
    new = prepared.encoder.matrix(
        Frame({"a": np.array([frame.a.mean()]), "c": pd.Categorical(["new"])}, 1)
    )
    assert new.is_sparse == (levels == 40)
    np.testing.assert_allclose(new.dense(float)[0], prepared.train.matrix.moments()[0], atol=1e-12)


def test_calendar_parts_equal_those_of_pandas_before_and_after_1970():
    seconds = np.random.default_rng(0).integers(-(10**9), 2 * 10**9, 500)
    dates = pd.Series(pd.to_datetime(seconds, unit="s")).mask(seconds % 9 == 0)
    for name, pattern in (("month", "%b"), ("weekday", "%a"), ("hour", "%-H")):
        levels = pd.Series(calendar.part(dates.to_numpy(), name)).astype("str")
        pd.testing.assert_series_equal(levels, dates.dt.strftime(pattern))
