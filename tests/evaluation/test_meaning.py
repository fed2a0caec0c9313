"""Figures that people quote: odds ratios, effects, tests, weights and calibration."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from sklearn import metrics as sk
from statsmodels.genmod.families import Binomial

import logreg
from logreg.commands.compare import compare
from logreg.reporting.terminal import Terminal
from tests.features.test_formulas import patients, unpenalised
from tests.samples import blobs


def read(run, name):
    return pd.read_csv(run.folder / f"{name}.csv").set_index("term")


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("more", [{}, {"features.reference": {"a": "q"}}, {"loss.l2": 0}])
def test_an_odds_ratio_is_that_of_predictions_at_the_level_and_its_reference(
    classes, more, table, train
):
    frame = (
        patients().assign(y=lambda rows: rows.y + (rows.k == 3) * (classes - 2)).drop(columns="k")
    )
    run = train(table(frame), more)
    row = read(run, "coefficients").loc[["a=r"]].iloc[-1]
    p = run.predict_proba(pd.concat([frame[:1].assign(a=level) for level in ("r", row.reference)]))
    assert row.reference == more.get("features.reference", {"a": "p"})["a"]
    assert row.odds_ratio == pytest.approx((p[0, -1] / p[0, 0]) / (p[1, -1] / p[1, 0]))
    assert row.shrunk == ("loss.l2" not in more)


@pytest.mark.parametrize("classes", [2, 3])
def test_effects_run_through_every_term_of_their_column(classes, table, train):
    frame = patients().assign(s=lambda rows: (rows.b == "yes") * 1)
    frame["y"] += (frame.k == 3) * (classes - 2)
    run = train(table(frame), unpenalised("y ~ poly(x, 2) + log(z)*s + a*x"))
    effects = read(run, "effects").query("`class` == 1")

    def mean(**cells):
        return run.predict_proba(frame.assign(**cells))[:, 1].mean()

    expected = {name: (mean(**{name: frame[name] + 1e-6}) - mean()) / 1e-6 for name in "xz"}
    expected |= {"s": mean(s=1) - mean(s=0)} | {f"a={x}": mean(a=x) - mean(a="p") for x in "qr"}
    assert effects.effect.to_dict() == pytest.approx(expected, rel=1e-4)


def test_errors_of_effects_and_joint_tests_equal_statsmodels(table, train):
    frame = patients().assign(s=lambda rows: (rows.b == "yes") * 1)
    run = train(table(frame), unpenalised("y ~ x + z + s + a"))
    peer = smf.logit("y ~ x + z + s + a", frame).fit(disp=0, tol=1e-12)
    theirs = peer.get_margeff(dummy=True).summary_frame().loc[["x", "z", "s"]].iloc[:, :2]
    np.testing.assert_allclose(
        read(run, "effects").loc[[*"xzs"], ["effect", "std_error"]], theirs, 1e-6
    )
    test = peer.wald_test_terms(scalar=True).table.loc["a"]
    assert read(run, "terms").loc["a", ["chi2", "p_value", "df"]].tolist() == pytest.approx(
        test.tolist()
    )


def test_a_fit_with_standard_errors_takes_every_row_and_records_it(table, train):
    config = table(patients(), test=None)
    bare, penalised = train(config, {"loss.l2": 0}), train(config)
    assert (
        bare.metrics["rows"] == {"train": 900}
        and bare.metrics["headline"]["split"] == "cross_validation"
    )
    assert "test: 0.0" in (bare.folder / "config.yaml").read_text()
    assert "test: 0.2" in (penalised.folder / "config.yaml").read_text()
    assert (
        train(bare.folder / "config.yaml").metrics["cross_validation"]
        == bare.metrics["cross_validation"]
    )


@settings(max_examples=8)
@given(seed=st.integers(0, 99), l2=st.sampled_from([0, "auto"]), stream=st.booleans())
def test_a_table_with_frequencies_equals_the_table_written_out(seed, l2, stream, table, train):
    frame = patients(60, seed)[[*"abky"]].assign(n=np.random.default_rng(seed).integers(0, 9, 60))
    written = frame.loc[frame.index.repeat(frame.n)].drop(columns="n")
    common = {"target": "y", "test": 0.2, "stream": stream}
    configs = table(frame, weight="n", weight_kind="frequency", **common), table(written, **common)
    counted, plain = (train(config, {"loss.l2": l2}) for config in configs)
    for key in ("rows", "train", "test", "headline", "attention"):
        assert counted.metrics[key] == plain.metrics[key]
    pd.testing.assert_frame_equal(read(counted, "coefficients"), read(plain, "coefficients"))


@pytest.mark.parametrize("scale", [1, 10**6])
@pytest.mark.parametrize("as_share", [False, True])
def test_trials_give_the_binomial_fit_of_statsmodels(scale, as_share, table, train, monkeypatch):
    monkeypatch.setattr("logreg.data.counts.MOST_ROWS", 5000)
    frame = pd.DataFrame({"dose": np.arange(6), "n": np.array([20, 30, 25, 20, 40, 10]) * scale})
    dead = np.array([0, 4, 9, 13, 33, 10]) * scale
    run = train(
        table(frame.assign(y=dead / frame.n if as_share else dead), trials="n"), {"loss.l2": 0}
    )
    peer = smf.glm(
        "y + alive ~ dose", frame.assign(y=dead, alive=frame.n - dead), family=Binomial()
    ).fit(tol=1e-12)
    found = read(run, "coefficients")[["estimate", "std_error"]]
    np.testing.assert_allclose(found, np.column_stack([peer.params, peer.bse]), rtol=1e-6)
    assert run.metrics["rows"]["train"] == 145 * scale


def test_more_successes_than_trials_and_shares_without_them_are_refused(table, prepared_of):
    with pytest.raises(logreg.DataError, match='row 3: "y" is no count or share'):
        prepared_of(table("x,n,y\n1,5,2\n2,5,6\n", trials="n"))
    with pytest.raises(logreg.DataError, match=r"data\.trials"):
        prepared_of(table("x,n,y\n" + "".join(f"{k},10,0.{k % 5}\n" for k in range(40))))


def test_whole_weights_need_a_kind_for_errors_and_are_flagged_elsewhere(table, train):
    config = table(patients(), weight="k")
    with pytest.raises(logreg.DataError, match=r"data\.weight_kind"):
        train(config, {"loss.l2": 0})
    assert "data.weight_kind" in train(config).metrics["attention"][0]


@pytest.mark.parametrize("group", [None, "g"])
def test_errors_under_sampling_weights_do_not_depend_on_their_scale(group, table, train):
    frame = patients().assign(g=np.arange(900) // 5)[["x", "z", "g", "y"]]
    runs = [
        train(table(frame.assign(z=frame.z * k), weight="z", group=group), {"loss.l2": 0})
        for k in (1, 1e-3)
    ]
    pd.testing.assert_frame_equal(*(read(run, "coefficients") for run in runs), rtol=1e-7)


@pytest.mark.parametrize("kind", ["effects", "sampling", "firth"])
def test_intervals_cover_about_95_percent(kind, table, fitted):
    rng, hits = np.random.default_rng(0), []
    rows = {"effects": 300, "sampling": 1500, "firth": 30}[kind]
    grid = rng.standard_normal(10**6)
    truth = np.mean(special.expit(grid + 0.5) - special.expit(grid - 1))
    for _ in range(150):
        frame = pd.DataFrame({"x": rng.standard_normal(rows), "s": rng.integers(0, 2, rows)})
        frame["y"] = (frame.x + 1.5 * frame.s - 1 + rng.logistic(size=rows) > 0) * 1
        if kind == "effects":
            effect = fitted(table(frame), {"loss.l2": 0}).inference.effects.iloc[1]
            hits.append(effect.ci_low < truth < effect.ci_high)
        elif kind == "firth":
            (low,), (high,), _ = fitted(table(frame), {"loss.firth": True}).inference.profiles
            hits += [*((low < [1, 1.5, -1]) & (high > [1, 1.5, -1]))]
        else:
            chances = np.where(frame.y, 0.9, 0.15 + 0.2 * (frame.x > 0))
            drawn = frame.assign(w=1 / chances)[rng.random(rows) < chances]
            fit = fitted(
                table(drawn, weight="w", target="y"), {"loss.l2": 0, "features.scale": "none"}
            )
            hits += [
                *(abs(fit.predictor.coefficients - [1, 1.5, -1]) < 1.96 * fit.inference.errors)[0]
            ]
    assert 0.92 < np.mean(hits) < 0.985


def test_class_weights_are_named_as_the_cause_of_bad_calibration(table, train):
    frame = patients(3000).assign(y=lambda rows: rows.y * (rows.index % 15 == 0))
    weighted = train(table(frame), {"loss.class_weight": "balanced"})
    (sentence,) = weighted.metrics["attention"]
    assert "loss.class_weight" in sentence
    threshold = float(sentence.split("evaluation.threshold: ")[1].split(",")[0])
    plain = train(table(frame), {"evaluation.threshold": threshold})
    assert (
        not plain.metrics["attention"]
        and np.mean(plain.predict(frame) == weighted.predict(frame)) > 0.85
    )


def test_a_missing_level_is_no_reference_and_filling_is_flagged_or_avoided(table, train):
    frame = patients()
    frame.loc[:49, "a"], frame.loc[40:69, "x"] = "NA", np.nan
    filled = train(table(frame), {"loss.l2": 0})
    assert read(filled, "coefficients").reference["a=NA"] == "p"
    assert "features.missing: drop" in filled.metrics["attention"][0]
    dropped, complete = (
        train(table(rows), {"loss.l2": 0, "features.missing": "drop"})
        for rows in (frame, frame[70:])
    )
    pd.testing.assert_frame_equal(read(dropped, "coefficients"), read(complete, "coefficients"))
    assert len(dropped.predict(frame)) == 900 and not dropped.metrics["attention"]


def test_compare_tests_only_nested_fits_on_the_same_rows(table, train):
    config = table(frame := patients())
    formulas = "x + a", "ns(x, 3)*a", "poly(x, 2) + a + b + z + C(k):b"
    folders = [train(config, unpenalised(f"y ~ {f}")).folder for f in formulas]
    found = compare(folders, Terminal(quiet=True))
    tests = found["likelihood_ratio_tests"]
    assert [test["smaller"] for test in tests] == [str(folders[0])] * 2 and not found["attention"]
    small, large = (
        smf.logit(f"y ~ {f}", frame).fit(disp=0) for f in ("x + a", "x + I(x*x) + a + z + C(k)*b")
    )
    assert (tests[1]["statistic"], tests[1]["df"]) == pytest.approx(
        (large.llr - small.llr, large.df_model - 3)
    )
    other = train(config, unpenalised("y ~ x + a + b") | {"data.test": 0.2}).folder
    found = compare([folders[0], other], Terminal(quiet=True))
    assert "different rows" in found["attention"][0] and not found["likelihood_ratio_tests"]


def test_calibration_subgroups_and_net_benefit_equal_independent_figures(table, train):
    frame = patients(2000)
    run = train(table(frame, test=0.5), {"evaluation.by": ["b", "x"], "features.ignore": "b"})
    held = pd.read_csv(run.folder / "predictions.csv")
    held = held.assign(z=special.logit(held.p_1), b=frame.b.to_numpy()[held.row - 2])
    slope = smf.logit("label ~ z", held).fit(disp=0).params.z
    intercept = smf.logit("label ~ 1", held, offset=held.z).fit(disp=0).params.Intercept
    test, yes = run.metrics["test"], held[held.b == "yes"]
    assert (test["calibration_slope"], test["calibration_intercept"]) == pytest.approx(
        (slope, intercept)
    )
    assert test["specificity"] == pytest.approx(
        sk.recall_score(held.label, held.prediction, pos_label=0)
    )
    assert run.metrics["subgroups"]["b"]["yes"]["roc_auc"] == pytest.approx(
        sk.roc_auc_score(yes.label, yes.p_1)
    )
    assert len(run.metrics["subgroups"]["x"]) == 4
    benefit = np.mean((held.p_1 >= 0.4) * np.where(held.label, 1, -0.4 / 0.6))
    assert pd.read_csv(run.folder / "thresholds.csv").net_benefit[39] == pytest.approx(benefit)


@pytest.mark.parametrize(("name", "least"), [("recall", 0.8), ("precision", 0.75)])
def test_a_threshold_by_recall_or_precision_just_reaches_it(name, least, table, train):
    run = train(table(patients(3000), validation=0.4), {"evaluation.threshold": {name: least}})
    assert least <= run.metrics["validation"][name] < least + 0.005


def test_top_5_accuracy_equals_that_of_scikit_learn(arrays, train):
    X, y = blobs(1500, 8, 20)
    run = train(arrays(X, y))
    assert run.metrics["train"]["top_5_accuracy"] == pytest.approx(
        sk.top_k_accuracy_score(y, run.predict_proba(X), k=5)
    )


R = {
    "birthwt": (
        "r/birthwt.csv",
        unpenalised("low ~ age + lwt + race + smoke + ht + ui")
        | {"features.reference": {"race": "white"}},
        {
            ("coefficients", "smoke", "odds_ratio", "p_value"): (2.794269, 0.009095),
            ("terms", "race", "chi2", "df"): (7.42285, 2),
            ("effects", "smoke", "effect", "std_error"): (0.192489, 0.071608),
            ("effects", "race=black", "effect", "std_error"): (0.238737, 0.100629),
            ("effects", "lwt", "effect", "std_error"): (-0.00294917, 0.00118068),
        },
    ),
    "splines": (
        "r/birthwt.csv",
        unpenalised("low ~ ns(age, 3) + log(lwt) + race + smoke*ui + ht"),
        {
            # By differences of R's own `predict`. marginaleffects is erratic beside `ns`.
            ("effects", "age", "effect"): (-0.008415086,),
            ("effects", "lwt", "effect"): (-0.003236938,),
            ("effects", "smoke", "effect", "std_error"): (0.204062, 0.070006),
        },
    ),
    "menarche": (
        "r/menarche.csv",
        {"data.target": "Menarche", "data.trials": "Total"},
        {
            ("coefficients", "intercept", "estimate", "std_error"): (-21.226395, 0.770686),
            ("coefficients", "Age", "estimate", "std_error"): (1.631968, 0.058953),
        },
    ),
    "survey": (
        "r/nwtco_cohort.csv",
        unpenalised("rel ~ C(histol) + C(stage) + age") | {"data.weight": "w"},
        {
            ("coefficients", "histol=2", "estimate", "std_error"): (1.628893, 0.177377),
            ("coefficients", "age", "estimate", "std_error"): (0.00603692, 0.00210172),
        },
    ),
    "complete rows": (
        "r/pima_tr2.csv",
        {"features.missing": "drop"},
        {("coefficients", "glu", "estimate", "std_error"): (0.0321168, 0.0067873)},
    ),
    "firth": (
        "endometrial/endometrial.csv",
        {"loss.firth": True},
        {("coefficients", "NV", "ci_low", "ci_high", "p_value"): (0.609724, 7.854632, 0.009124)},
    ),
}


@pytest.mark.parametrize("name", R)
def test_published_figures_of_r(name, public, train):
    path, overrides, figures = R[name]
    run = train({"data": {"path": public(path)}, "loss": {"l2": 0}}, overrides)
    for (file, term, *columns), expected in figures.items():
        assert read(run, file).loc[term, columns].tolist() == pytest.approx(expected, rel=1e-4)


def test_published_counts_calibration_and_likelihood_ratio(public, train, table):
    def run(path, overrides):
        return train({"data": {"path": public(path)}, "loss": {"l2": 0}}, overrides)

    counts = {
        "target": "Admit",
        "positive": "Admitted",
        "weight": "Freq",
        "weight_kind": "frequency",
    }
    ucb = run("r/ucb.csv", {"data": counts | {"test": 0}})
    assert read(ucb, "coefficients").estimate["Dept=B"] == pytest.approx(-0.043398, abs=1e-6)
    assert ucb.metrics["headline"]["intervals"]["roc_auc"] == pytest.approx(
        [0.719, 0.748], abs=1e-3
    )
    files = [pd.read_csv(public(f"r/pima_{name}.csv")) for name in ("tr", "te")]
    first, second = (table(rows.assign(young=rows.age < 30))["data"]["path"] for rows in files)
    data = {"path": first, "test_path": second, "target": "type"}
    pima = train(
        {"data": data}, {"loss.l2": 0, "features.ignore": "young", "evaluation.by": "young"}
    )
    found = [pima.metrics["test"][f"calibration_{name}"] for name in ("slope", "intercept")]
    found.append(pd.read_csv(pima.folder / "thresholds.csv").net_benefit[19])
    found += [pima.metrics["subgroups"]["young"][level]["roc_auc"] for level in ("True", "False")]
    assert found == pytest.approx([0.953382, -0.064608, 0.241717, 0.872043, 0.802897], abs=1e-6)
    formulas = (
        "age + log(lwt) + race + smoke + ui + ht",
        "ns(age, 3) + log(lwt) + race + smoke*ui + ht",
    )
    folders = [run("r/birthwt.csv", {"features.formula": f"low ~ {f}"}).folder for f in formulas]
    (test,) = compare(folders, Terminal(quiet=True))["likelihood_ratio_tests"]
    assert [*test.values()][2:] == pytest.approx([6.396184, 3, 0.093848], abs=1e-6)


def test_a_fit_stands_without_folds_that_nobody_asked_for(table, train):
    frame = pd.DataFrame({"x": [0, 1] * 30 + [2], "y": np.arange(61) % 3 % 2})
    config = table(frame, test=None) | {"features": {"formula": "poly(x, 2)"}, "loss": {"l2": 0}}
    assert "not cross-validated" in str(train(config).metrics["attention"])
    with pytest.raises(logreg.DataError, match="in one fold"):
        train(config, {"evaluation.folds": 5})
