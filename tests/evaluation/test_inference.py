import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

from logreg.training.exact.collinearity import independent
from tests.samples import blobs

UNPENALISED = {"loss": {"l2": 0}}


def coefficients(run):
    return pd.read_csv(run.folder / "coefficients.csv")


def sample(classes):
    X, y = blobs(500, 3, classes)
    return pd.DataFrame(X * [1, 50, 0.01] + [0, 300, 1], columns=["a", "b", "c"]), y


@pytest.mark.parametrize("classes", [2, 3])
def test_inference_equals_statsmodels(classes, table, train):
    X, y = sample(classes)
    run = train(table(X.assign(y=y)) | UNPENALISED)
    peer = (sm.Logit if classes == 2 else sm.MNLogit)(y, sm.add_constant(X.to_numpy())).fit(
        disp=0, tol=1e-12
    )
    ours = coefficients(run)
    for name, expected in {
        "estimate": peer.params,
        "std_error": peer.bse,
        "p_value": peer.pvalues,
    }.items():
        np.testing.assert_allclose(ours[name], expected.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(
        ours[["ci_low", "ci_high"]], peer.conf_int().reshape(-1, 2), rtol=1e-6
    )
    effects = peer.get_margeff().margeff
    np.testing.assert_allclose(
        ours.marginal_effect.dropna(), effects if classes == 2 else effects.T[1:].ravel(), rtol=1e-6
    )
    names = ("deviance", "aic", "bic", "pseudo_r2", "lr_statistic", "lr_df")
    expected = [-2 * peer.llf, peer.aic, peer.bic, peer.prsquared, peer.llr, peer.df_model]
    assert [run.metrics["inference"][name] for name in names] == pytest.approx(expected, rel=1e-6)


def test_clustered_errors_and_frequency_weights_equal_statsmodels(table, train):
    X, y = sample(2)
    design, groups, counts = sm.add_constant(X), np.arange(500) // 7, np.arange(500) % 3 + 1
    run = train(table(X.assign(g=groups, y=y), group="g") | UNPENALISED)
    peer = sm.Logit(y, design).fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})
    np.testing.assert_allclose(coefficients(run).std_error, peer.bse, rtol=1e-6)
    run = train(table(X.assign(w=counts, y=y), weight="w", weight_kind="frequency") | UNPENALISED)
    peer = sm.GLM(y, design, sm.families.Binomial(), freq_weights=counts).fit(tol=1e-12)
    np.testing.assert_allclose(coefficients(run).std_error, peer.bse, rtol=1e-6)


def test_intervals_of_coefficients_cover_about_95_percent(arrays, fitted):
    rng, truth, hits = np.random.default_rng(0), np.array([1, -0.5, 0, 0.3]), []
    for _ in range(200):
        X = rng.standard_normal((400, 3))
        fit = fitted(arrays(X, X @ truth[:3] + truth[3] + rng.logistic(size=400) > 0) | UNPENALISED)
        hits.append(np.abs(fit.predictor.coefficients - truth) < 1.96 * fit.inference.errors)
    assert 0.93 < np.mean(hits) < 0.97


@pytest.mark.parametrize("decimals", [5, 8, 20])
def test_a_collinear_term_is_named_and_leaves_the_others_alone(decimals, table, train):
    X, y = sample(2)
    plain = coefficients(train(table(X.assign(y=y)) | UNPENALISED))
    run = train(table(X.assign(d=(2 * X.a - X.b + 1).round(decimals), y=y)) | UNPENALISED)
    assert run.metrics["fit"]["collinear"] == ["d"] and np.isnan(coefficients(run).estimate[4])
    pd.testing.assert_frame_equal(coefficients(run)[:4], plain, rtol=1e-6)


@pytest.mark.parametrize(("digits", "has_errors"), [(5, True), (9, False)])
def test_a_signal_in_the_last_digits_is_fitted_and_gets_right_errors_or_none(
    digits, has_errors, table, train
):
    X, y = sample(2)
    run = train(table(X.assign(b=X.a + X.b / 50 / 10**digits, y=y)) | UNPENALISED)
    peer = sm.Logit(y, sm.add_constant(X.to_numpy())).fit(disp=0, tol=1e-12)
    assert run.metrics["fit"]["converged"] and not run.metrics["fit"]["collinear"]
    assert run.metrics["fit"]["objective"] == pytest.approx(-peer.llf / len(y), rel=1e-6)
    expected = pytest.approx(peer.bse[2] * 50 * 10**digits, rel=1e-3) if has_errors else None
    assert coefficients(run).loc[2].get("std_error") == expected
    assert any("Nearly collinear" in line for line in run.metrics["attention"]) != has_errors


@pytest.mark.parametrize("seed", range(20))
def test_collinearity_is_found_after_nearly_equal_columns_and_in_wide_data(seed):
    rng = np.random.default_rng(seed)
    cost, profit = rng.normal(size=(2, 500)) * [[1000], [1]]
    accounts = np.column_stack([cost, cost + profit, profit, np.ones(500)])
    assert independent(accounts.T @ accounts).tolist() == [True, True, False, True]
    wide = np.column_stack([rng.random((60, 150)) * (rng.random((60, 150)) < 0.2), np.ones(60)])
    assert independent(wide.T @ wide).sum() == np.linalg.matrix_rank(wide)


def is_separated(X, y):
    """By linear programming: is there a direction that harms no margin and helps one?"""
    design, classes = np.column_stack([X, np.ones(len(y))]), np.eye(y.max() + 1)
    margins = np.array(
        [
            np.kron(classes[own] - other, row)
            for row, own in zip(design, y, strict=True)
            for other in classes
        ]
    )
    return (
        optimize.linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun
        < -1e-7
    )


def test_separation_agrees_with_a_linear_program(arrays, fitted):
    answers = []
    for seed in range(120):
        X, y = blobs(16 + seed % 30, 3, 2 + seed % 2, seed)
        X[:, 0] = X[:, 0] > 1 if seed % 3 else X[:, 0]
        y = np.unique(y, return_inverse=True)[1]
        answers.append(is_separated(X, y))
        assert fitted(arrays(X, y) | UNPENALISED).inference.separated.any() == answers[-1], seed
    assert 20 < sum(answers) < 100


def test_separable_data_is_finite_by_default_and_named_without_a_penalty(table, train):
    X, _ = sample(2)
    config = table(X.assign(y=X.a > 0), test=0.2)
    default, bare = train(config), train(config | UNPENALISED)
    assert default.metrics["fit"]["converged"] and default.metrics["test"]["log_loss"] < 0.1
    assert "a" in bare.metrics["fit"]["separation"] and coefficients(bare).p_value.isna().all()


@pytest.mark.parametrize(
    ("name", "settings", "digits", "estimates", "errors"),
    [
        (
            "ucla/binary.csv",
            {"data.target": "admit", "features.categorical": "rank"},
            6,
            [-3.989979, 0.002264, 0.804038, -0.675443, -1.340204, -1.551464],
            [1.139951, 0.001094, 0.331819, 0.316490, 0.345306, 0.417832],
        ),
        (
            "ucla/hsbdemo.csv",
            {
                "data.target": "prog",
                "features": {"use": ["ses", "write"], "reference": {"ses": "low"}},
            },
            4,
            [2.8522, -0.0579, -1.1628, -0.5333, 5.2182, -0.1136, -0.9827, 0.2914],
            None,
        ),
        ("admissions/ex2data1.txt", {}, 6, [-25.161334, 0.206232, 0.201472], None),
        (
            "endometrial/endometrial.csv",
            {"loss.firth": True},
            5,
            [3.77456, 2.92927, -0.03475, -2.60416],
            [1.48869, 1.55076, 0.03958, 0.77602],
        ),
    ],
)
def test_published_tables(name, settings, digits, estimates, errors, train, public):
    """The published multinomial table has 5.2183, where statsmodels, like us, gives 5.2182."""
    ours = coefficients(train({"data": {"path": public(name), "test": 0}} | UNPENALISED, settings))
    assert ours.estimate.round(digits).tolist() == estimates
    assert errors is None or ours.std_error.round(digits).tolist() == errors


def test_published_separation(train, public):
    def run(name):
        return train({"data": {"path": public(name), "test": 0}} | UNPENALISED)

    endometrial = run("endometrial/endometrial.csv")
    assert endometrial.metrics["fit"]["separation"] == ["NV"]
    assert coefficients(endometrial).p_value.isna().tolist() == [False, True, False, False]
    assert len(run("adult/adult.data").metrics["fit"]["separation"]) == 5
