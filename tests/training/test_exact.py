from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import log_loss

from logreg import LogisticRegression
from logreg.matrices import Matrix
from logreg.model.objective import PenaltyPath
from logreg.strategies import Devices
from logreg.sums import device_rows
from logreg.sums.device import DeviceSums
from logreg.training.exact import plan, solver
from logreg.training.exact.optimum import find_optimum
from logreg.training.examples import Examples
from tests.hard_problems import HAZARDS, Problem, hard_problem, objective, reference_optimum
from tests.samples import blobs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Lower limits send small problems down the paths that large ones take.
LARGE = {"ALWAYS_WHOLE_UP_TO": 0, "MOST_WORKING_SET": 0}
PATHS = {
    "newton": {},
    "sampled": {},
    "working_set": {"ALWAYS_WHOLE_UP_TO": 0},
    "blocks": LARGE,
    "kronecker": LARGE | {"KRONECKER_FROM": (0, 0)},
    "diagonal": LARGE | {"FACTORING_PER_ENTRY": 0},
    "matrix_free": LARGE | {"FACTORING_PER_ENTRY": 0, "MOST_FACTORED": 0},
}


@pytest.mark.parametrize("path", PATHS)
@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    hazards=st.sets(st.sampled_from(HAZARDS), min_size=1, max_size=3),
    as_sparse=st.booleans(),
)
def test_converged_means_within_a_millionth_of_the_optimum(path, seed, hazards, as_sparse):
    problem = hard_problem(seed, hazards, tall=path == "sampled" and "many_classes" not in hazards)
    X = sparse.csr_array(problem.X) if as_sparse else problem.X
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "NEWTON_THROUGHOUT_UP_TO", np.inf if path == "newton" else 0)
        for name, value in PATHS[path].items():
            patch.setattr(plan, name, value)
        model = LogisticRegression(l2=problem.l2, l1=problem.l1).fit(X, problem.y, problem.weights)
    # Without a penalty there may be no optimum.
    assert model.converged_ or not (problem.l2 or problem.l1)
    if model.converged_:
        reached = objective(problem, model.coef_, model.intercept_)
        assert reached <= reference_optimum(problem, model.coef_, model.intercept_) * (1 + 1e-6)
        assert model.objective_ == pytest.approx(reached, rel=1e-5)


@pytest.mark.parametrize("hazard", HAZARDS)
def test_the_optimum_is_that_of_an_independent_solver_started_from_zero(hazard):
    problem = hard_problem(1, [hazard])
    problem.l2, problem.l1 = 1e-4, 0
    model = LogisticRegression(l2=problem.l2).fit(problem.X, problem.y, problem.weights)
    assert model.converged_
    assert objective(problem, model.coef_, model.intercept_) == pytest.approx(
        reference_optimum(problem), rel=1e-6
    )


@pytest.mark.parametrize(("classes", "width"), [(2, 30), (3, 10), (2, 3000), (4, 300)])
def test_l1_gives_exact_zeros_that_meet_the_optimality_conditions(classes, width):
    X, y = blobs(200, width, classes)
    model = LogisticRegression(l2=0, l1=0.04).fit(X, y)
    slopes = ((model.predict_proba(X) - np.eye(classes)[y]).T @ X / len(y))[-len(model.coef_) :]
    used = model.coef_ != 0
    assert model.converged_ and 0 < used.sum() < used.size
    assert np.abs(slopes[~used]).max() <= 0.04 * (1 + 1e-4)
    np.testing.assert_allclose(slopes[used], -0.04 * np.sign(model.coef_[used]), rtol=2e-3)


def test_many_classes_reach_the_optimum_of_scikit_learn_in_few_steps(monkeypatch):
    monkeypatch.setattr(plan, "KRONECKER_FROM", (0, 0))
    X, y = blobs(6000, 30, 40)
    X = (X @ np.triu(np.ones((30, 30))) + 3).astype(np.float32)
    problem, model = Problem(X, y, np.ones(len(y)), 1e-3, 0), LogisticRegression(l2=1e-3)
    peer = linear_model.LogisticRegression(alpha=6, solver="newton-cholesky", tol=1e-9)
    best = objective(problem, peer.fit(X.astype(float), y).coef_, peer.intercept_)
    for rows in (X, sparse.csr_array(X)):
        assert model.fit(rows, y).converged_ and model.n_iter_[0] < 40
        assert model.objective_ == pytest.approx(best, 1e-6)


@pytest.mark.parametrize("l1", [0, 0.01])
def test_columns_that_are_never_used_change_nothing(l1):
    X, y = blobs()
    wide = sparse.hstack([sparse.csr_array((len(y), 9000)), X + 1e4, np.zeros((len(y), 1))], "csr")
    plain, padded = (LogisticRegression(0.01, l1).fit(rows, y) for rows in (X + 1e4, wide))
    assert padded.converged_ and not padded.coef_[:, :9000].any()
    np.testing.assert_allclose(padded.predict_proba(wide), plain.predict_proba(X + 1e4), atol=1e-6)


def test_float32_data_is_judged_in_float64():
    X, y = blobs(30_000, 40, 3)
    X = (X + 3).astype(np.float32)
    model = LogisticRegression(l2=1e-6).fit(X, y)
    problem = Problem(X.astype(float), y, np.ones(len(y)), 1e-6, 0)
    assert model.converged_
    assert model.objective_ == pytest.approx(
        reference_optimum(problem, model.coef_, model.intercept_), rel=1e-6
    )


def test_an_optimum_that_float64_cannot_write_down_is_not_claimed():
    problem = hard_problem(100, ["offsets", "duplicates", "weights"])
    assert not LogisticRegression(l2=0).fit(problem.X, problem.y, problem.weights).converged_


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_auto_is_as_good_as_cross_validation_at_any_scale(scale):
    X, y = blobs(4300, 60, 2)
    ours = LogisticRegression().fit(scale * X[:300], y[:300])
    grid = np.logspace(-3, 3, 13)
    best = min(
        log_loss(
            y[300:],
            linear_model.LogisticRegression(alpha=1 / C)
            .fit(X[:300], y[:300])
            .predict_proba(X[300:]),
        )
        for C in grid
    )
    assert log_loss(y[300:], ours.predict_proba(scale * X[300:])) < 1.1 * best


def test_auto_does_not_walk_on_for_a_rare_column_whose_rows_are_surely_right():
    X, y = blobs(12_000, 100, 2)
    X[:, 0] = 0
    kernel = LogisticRegression(1e-3).fit(X, y).coef_[0]
    X[1:4], y[1:4] = 45 * kernel / (kernel @ kernel), 1
    X[1:4, 0] = 1e-4
    examples = Examples(Matrix(X.astype(np.float32)), y, np.ones(len(y)), 1)
    held = np.arange(len(y)) % 5 == 0
    assert min(find_optimum(examples, "auto", 0, lambda _: [(~held, held)]).path.strengths) > 1e-9


def test_l1_auto_finds_the_few_columns_that_matter():
    X, y = blobs(600, 3, 2)
    X = np.column_stack([X, np.random.default_rng(1).standard_normal((600, 200))])
    model = LogisticRegression(l1="auto").fit(X, y)
    assert model.l2_ == 0 < model.l1_
    assert np.abs(model.coef_).argmax() < 3 and np.count_nonzero(model.coef_) < 40


@pytest.mark.parametrize("l1", [0, 1e-9])
@pytest.mark.parametrize("last_resort", [0, 6000])
def test_columns_that_agree_to_seven_digits_get_a_proof_or_no_claim(l1, last_resort, monkeypatch):
    rng = np.random.default_rng(0)
    X, hidden = rng.standard_normal((2000, 6)), rng.standard_normal(2000)
    y = (X[:, 0] + 0.1 * hidden + rng.logistic(size=2000) > 0).astype(int)
    limits = PATHS["matrix_free"] | {"NEWTON_THROUGHOUT_UP_TO": 0}
    for name, value in (limits | {"MOST_FACTORED_FOR_PROOF": last_resort}).items():
        monkeypatch.setattr(plan, name, value)
    close = np.column_stack([X, X[:, 0] + 3e-7 * hidden])
    model = LogisticRegression(l2=0, l1=l1).fit(close, y)
    apart = Problem(np.column_stack([X, hidden]), y, np.ones(2000), 0, 0)
    gained = reference_optimum(apart) if not l1 else model.objective_
    assert not model.converged_ or model.objective_ <= gained * (1 + 1e-6)
    assert model.converged_ == bool(last_resort) or l1


ON_DEVICE = {
    "sampled": (12_000, 5, 2, 1e-4, 0),
    "whole": (3001, 30, 3, "auto", 0),
    "blocks": (3001, 60, 8, 1e-4, 0),
    "kronecker": (3000, 20, 22, 1e-4, 0),
    "working set": (700, 150, 4, 1e-4, 1e-2),
    "diagonal": (200, 900, 2, 0, 1e-2),
}


@pytest.mark.parametrize("kind", ON_DEVICE)
def test_on_the_keras_backend_rows_cross_once_and_only_sums_come_back(kind, monkeypatch):
    (rows, width, classes, l2, l1), sent, returned = ON_DEVICE[kind], [], []
    X, y = blobs(rows, width, classes)
    X[:, 0] += 1e9
    monkeypatch.setattr(plan, "KRONECKER_FROM", (20, 0))
    for name, log in (("to_device", sent), ("to_host", returned)):
        real = getattr(device_rows, name)
        monkeypatch.setattr(device_rows, name, lambda a, f=real, to=log: to.append(a.shape) or f(a))
    examples = Examples(Matrix(X), y, np.ones(rows), 1 if classes == 2 else classes)
    folds = [(np.arange(rows) % 3 > 0, np.arange(rows) % 3 == 0)]
    host, device = (
        find_optimum(examples, l2, l1, lambda _: folds, place=place)
        for place in (lambda own: own, partial(DeviceSums.of, devices=Devices(memory=5e7)))
    )
    assert device.converged and device.penalty.l2 == pytest.approx(host.penalty.l2, rel=0.1)
    reached = Problem(X, y, np.ones(rows), **vars(device.penalty))
    again = find_optimum(examples, reached.l2, l1, list)
    assert device.objective == pytest.approx(again.objective, rel=1e-6)
    chunks = [shape[0] for shape in sent if shape[1:] == (width,)]
    assert len(chunks) > 1 and rows <= sum(chunks) < rows + len(chunks)
    assert not {rows, chunks[0]} & {size for shape in returned for size in shape}


def test_the_estimator_takes_a_gpu_only_for_work_that_pays(monkeypatch):
    used = []

    @contextmanager
    def card(settings, work):
        used.append(work)
        yield Devices("Test card")

    monkeypatch.setattr("logreg.estimator.start_strategy", card)
    X, y = blobs()
    on_cpu = LogisticRegression(l2=0.01).fit(X, y)
    assert not used
    monkeypatch.setattr("logreg.strategies.devices.FLOPS_A_CORE", 1)
    monkeypatch.setattr("logreg.sums.host.HostSums.sum", None)
    assert LogisticRegression(l2=0.01).fit(X, y).objective_ == pytest.approx(on_cpu.objective_)


def test_a_fit_that_cannot_converge_says_so_and_fails(arrays, train, monkeypatch):
    from logreg import TrainingError, cli

    monkeypatch.setattr(solver, "MOST_NEWTON_STEPS", 1)
    run = train(arrays(*blobs()) | {"loss": {"l2": 1e-4}})
    assert run.metrics["fit"]["converged"] is False
    assert "could not prove" in run.metrics["attention"][0]
    with pytest.raises(TrainingError):
        cli._exit_unless_converged(run)


@pytest.mark.parametrize("name", ["l2", "l1"])
def test_auto_on_a_sample_of_tall_data_is_as_good_as_on_all_rows(name, monkeypatch):
    X, y = blobs(360_000, 12, 2)
    X[:, :6] /= 300
    models = []
    for share in (1 / 3, 0):
        monkeypatch.setattr("logreg.training.exact.path.MOST_SAMPLE_SHARE", share)
        models.append(LogisticRegression(**{name: "auto"}).fit(X[::2], y[::2]))
    sampled, whole = (log_loss(y[1::2], model.predict_proba(X[1::2])) for model in models)
    assert getattr(models[0], f"{name}_") != getattr(models[1], f"{name}_")
    assert sampled < whole * 1.0005


def test_the_working_set_grows_even_when_a_loose_solve_moves_nothing(monkeypatch):
    rounds = []

    def idle(problem, columns, point, tolerance):
        assert len(rounds) < 40
        rounds.append(len(columns))
        return point.coefficients, False

    monkeypatch.setattr("logreg.training.exact.working_set._solve_on", idle)
    assert LogisticRegression(l2=0.1, l1=1e-4).fit(*blobs(200, 3000, 2)).converged_
    assert rounds[-1] > rounds[0]


@pytest.mark.parametrize(("name", "expected"), [("l2", 1 / 4), ("l1", 1 / 2)])
def test_a_penalty_chosen_on_a_quarter_of_the_rows_is_scaled_to_all(name, expected, monkeypatch):
    chosen = PenaltyPath(name, [1.0], [0.5], 1.0), None
    monkeypatch.setattr("logreg.training.exact.path.search", lambda *_: chosen)
    model = LogisticRegression(**{name: "auto"}).fit(*blobs(200_000, 2, 2))
    assert getattr(model, f"{name}_") == expected


@pytest.mark.parametrize("setting", [{"group": "city"}, {"time": "joined"}])
def test_rows_in_groups_or_time_are_never_sampled_for_auto(
    setting, customers, table, fitted, monkeypatch
):
    monkeypatch.setattr("logreg.training.exact.path.search_on_sample", None)
    assert fitted(table(customers, **setting)).path.strengths


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("clocks", [1, 8])
def test_auto_walks_on_until_columns_of_a_small_scale_have_come_in(penalty, clocks):
    X, y = blobs(300, classes=2)
    seconds = np.random.default_rng(1).uniform(1.5e9, 1.7e9, (300, clocks))
    plain, timed = (
        LogisticRegression(**{"l2": 0, penalty: "auto"}).fit(rows, y).score(rows, y)
        for rows in (X, np.column_stack([X, seconds]))
    )
    assert timed > plain - 0.03 > 0.7
