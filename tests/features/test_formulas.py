import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from statsmodels.genmod.families import Binomial

import logreg
from logreg.config.formula import parse


def patients(rows=900, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x": rng.normal(50, 10, rows).round(2),
            "z": rng.lognormal(0, 0.5, rows).round(3) + 0.01,
            "a": rng.choice([*"pqr"], rows),
            "b": rng.choice(["no", "yes"], rows),
            "k": rng.integers(1, 4, rows),
        }
    )
    logits = (frame.x - 50) / 20 + np.log(frame.z) * (frame.b == "yes") + (frame.a == "q")
    return frame.assign(y=(rng.random(rows) < special.expit(logits)).astype(int))


def unpenalised(formula):
    return {"features.formula": formula, "loss.l2": 0}


def estimates(run):
    return pd.read_csv(run.folder / "coefficients.csv").set_index("term")


IN_PATSY = {
    "log(z)": "np.log(z)",
    "sqrt(z)": "np.sqrt(z)",
    "ns(x, 3)": "cr(x, knots=np.quantile(x, [1/3, 2/3]), constraints='center')",
    "poly(x, 2)": "np.vander(x - 50, 3)[:, :2]",
    "bins(z, [0.8, 1.2])": "C(np.searchsorted([0.8, 1.2], z))",
}
FACTORS = st.tuples(
    *map(
        st.sampled_from,
        (["x", "ns(x, 3)", "poly(x, 2)"], ["z", "log(z)", "sqrt(z)", "bins(z, [0.8, 1.2])"]),
    )
)


@settings(max_examples=40)
@given(numeric=FACTORS, data=st.data())
def test_generated_formulas_give_the_deviance_of_statsmodels(numeric, data, table, fitted):
    names = st.lists(
        st.sampled_from([*numeric, "a", "b", "C(k)"]), min_size=1, max_size=3, unique=True
    )
    products = data.draw(st.lists(st.tuples(st.sampled_from(":*"), names), min_size=1, max_size=3))
    formula = " + ".join(sign.join(factors) for sign, factors in products)
    if "ns" in formula or "poly" in formula:  # Their constants differ, which needs the lower terms.
        formula = formula.replace(":", "*")
    theirs = re.sub("|".join(map(re.escape, IN_PATSY)), lambda found: IN_PATSY[found[0]], formula)
    frame = patients(2000)
    peer = smf.glm(f"y ~ {theirs}", frame, family=Binomial()).fit()
    ours = fitted(table(frame), unpenalised(formula)).inference.statistics["deviance"]
    assert ours == pytest.approx(peer.deviance, rel=1e-7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ a*b - a", "b a:b"),
        ("b:a + c + a", "c a b:a"),
        ("(a + b + c)^2 - b:c + 1", "a b c a:b a:c"),
        ("~ a:(b + `c d`):a", "a:b a:c d"),
        (". - p + log(q):r + offset(r)", "q log(q):r"),
        ("ns(log(a), df=3) + bins(b, c(-1, 2.5))", "ns(log(a), 3) bins(b, [-1, 2.5])"),
    ],
)
def test_terms_expand_in_the_order_of_r(text, expected):
    products = parse(text, others=[*"pqr"]).products
    names = (":".join(sorted(map(str, p), key=lambda n: n == "r")) for p in products)
    assert " ".join(names) == expected


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + __import__('os').system('touch made')", "character 15"),
        ("exp(x)", "exp is not a function"),
        ("x + xx", 'names "xx", but there is no such column. Did you mean x'),
        ("x +", "at its end: expected a column"),
        ("x - 1", "intercept"),
        ("y + x", "the target"),
        ("ns(x)", "a comma and a number"),
        ("ns(k, 3)", "needs over 3 different values"),
        ("log(a)", 'row 2: column "a" holds numbers'),
        ("log(log(k))", r'row \d+: column "k" is 1, so log\(log\(k\)\) has no value'),
        ("a:offset(x)", "cannot be part of a product"),
        ("ns(x, 100):ns(z, 100)", "makes 10,000 features"),
        ("(" * 999 + "x" + ")" * 999, "nest at most"),
        ("*".join(f"(a{k}+b{k}+c{k}+d{k})" for k in range(10)), "over 100,000 terms"),
    ],
)
def test_a_wrong_formula_is_refused_with_its_place(formula, message, table, prepared_of):
    with pytest.raises((logreg.ConfigError, logreg.DataError), match=message):
        prepared_of(table(patients()), {"features.formula": formula})


def test_a_new_row_outside_a_logarithm_is_refused(table, train):
    run = train(table(frame := patients()), {"features.formula": "y ~ log(z)"})
    with pytest.raises(logreg.DataError, match='row 1: column "z" is 0'):
        run.predict_proba(frame[:2].assign(z=[1, 0]))


@pytest.mark.parametrize("more", [{}, {"data.stream": True}, {"strategy": "mirrored"}])
def test_an_offset_gives_the_fit_of_statsmodels_and_reaches_keras(more, table, train):
    frame = patients()
    run = train(table(frame), unpenalised("y ~ x + a + offset(log(z))") | more)
    peer = smf.glm("y ~ x + a", frame, offset=np.log(frame.z), family=Binomial()).fit()
    found = estimates(run).loc[["intercept", "a=q", "a=r", "x"], ["estimate", "std_error"]]
    np.testing.assert_allclose(found, np.column_stack([peer.params, peer.bse]), rtol=1e-5)
    assert run.metrics["inference"]["null_deviance"] == pytest.approx(peer.null_deviance)
    np.testing.assert_allclose(run.predict_proba(frame)[:, 1], peer.fittedvalues, atol=1e-7)
    np.testing.assert_allclose(run.model(run.encode(frame))[:, 0], peer.fittedvalues, atol=1e-5)


def test_a_gradient_optimizer_reaches_the_same_fit_with_an_offset(table, fitted):
    config, formula = table(patients()), {"features.formula": "x + offset(log(z))"}
    steps = {"training": {"epochs": 300, "batch_size": "full", "log_every": 100}}
    steps["training"]["callbacks"] = ["terminate_on_nan"]
    descent = fitted(config, formula | steps | {"optimizer": {"name": "sgd", "learning_rate": 2}})
    exact = fitted(config, formula | {"loss.l2": 0})
    np.testing.assert_allclose(*(f.predictor.coefficients for f in (descent, exact)), atol=1e-4)


def test_a_cross_of_ids_keeps_the_cells_that_repeat(table, prepared_of):
    rng = np.random.default_rng(0)
    ids = pd.DataFrame(rng.integers(0, 300, (20_000, 2)), columns=["user_id", "ad_id"])
    prepared = prepared_of(
        table(ids.assign(y=ids.index % 2)), {"features.formula": "user_id:ad_id"}
    )
    assert prepared.train.matrix.is_sparse
    assert prepared.encoder.width == (ids.value_counts() > 1).sum()


def test_an_unseen_level_in_a_product_scores_as_the_average_level(table, train):
    run = train(table(frame := patients()), {"features.formula": "a*b*x"})
    rows = frame[:1].merge(pd.Series([*"pqr?"], name="a"), how="cross", suffixes=("_", ""))
    logits = special.logit(run.predict_proba(rows)[:, 1])
    assert logits[3] == pytest.approx(logits[:3] @ frame.a.value_counts(True).sort_index())


def test_polynomial_does_not_square_a_column_of_zero_and_one(table, prepared_of):
    frame = patients().assign(b=lambda rows: (rows.b == "yes") * 1)[["x", "b", "y"]]
    names = prepared_of(table(frame), {"features.polynomial": 2}).encoder.names()
    assert names == ["x", "b", "x^2", "x*b"]


def test_published_splines_products_and_offsets(public, train):
    config = {
        "data": {"path": public("r/birthwt.csv")},
        "features": {"reference": {"race": "white"}},
    }
    run = train(config, unpenalised("low ~ ns(age, 3) + log(lwt) + race + smoke*ui + ht"))
    assert run.metrics["inference"]["deviance"] == pytest.approx(197.976533, abs=1e-6)
    found = estimates(run).loc[["log(lwt)", "smoke:ui"], ["estimate", "std_error"]]
    np.testing.assert_allclose(found, [[-2.218323, 0.950437], [-0.910095, 0.934353]], rtol=2e-5)
    formula = "rel ~ C(histol) + C(stage) + age + offset(off)"
    run = train({"data": {"path": public("r/nwtco_cohort.csv")}}, unpenalised(formula))
    found = estimates(run).loc[["intercept", "histol=2"], ["estimate", "std_error"]]
    np.testing.assert_allclose(found, [[-2.995405, 0.140779], [1.650054, 0.178072]], rtol=2e-5)
