import numpy as np
import pytest
from scipy import special

from logreg import LogisticRegression
from logreg.matrices import Matrix
from logreg.model.objective import Penalty
from logreg.sums import HostSums
from logreg.training.exact import estimates
from logreg.training.exact.problem import Problem
from logreg.training.exact.solver import Solver, Start
from logreg.training.exact.stopping import GAP_A_DECREMENT, proven_by_penalty
from tests import hard_problems
from tests.samples import blobs


def test_an_outlier_that_hides_the_way_down_does_not_end_the_fit():
    X, y = blobs(200, 1, 2, seed=3)
    plain = LogisticRegression(l2=0).fit(X, y)
    far_on_its_own_side = 1e12 * np.sign(plain.coef_)
    model = LogisticRegression(l2=0).fit(np.vstack([X, far_on_its_own_side]), np.append(y, 1))
    assert model.converged_
    assert model.objective_ == pytest.approx(plain.objective_ * 200 / 201, rel=1e-6)


@pytest.mark.parametrize("penalty", [Penalty(l2=1e9), Penalty(l1=1e9)])
def test_a_strong_penalty_proves_nothing_about_the_bias(penalty):
    X, y = blobs(200, 3, 2)
    problem = Problem(HostSums(Matrix(X), y, np.full(200, 1 / 200), 1), penalty)
    best = problem.intercept_only()
    assert proven_by_penalty(problem, problem.at(best))
    assert not proven_by_penalty(problem, problem.at(best + np.array([0, 0, 0, 0.1])))


def test_the_gap_of_a_probability_that_is_not_halved_is_within_its_stated_share():
    changes = np.linspace(-0.5, 20, 4000)
    shares = special.kl_div(1 + changes, 1) / changes**2
    assert 0.98 * GAP_A_DECREMENT < shares.max() < GAP_A_DECREMENT


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("digits", [7, 8, 9, 10, 11, 12])
def test_a_way_down_that_damping_hides_is_followed_or_not_claimed(digits):
    for seed, signal in enumerate([1, 0.3, 0.05] * 2):
        rng = np.random.default_rng(seed)
        X, hidden = rng.standard_normal((500, 3)), rng.standard_normal(500)
        y = (X[:, 0] + signal * hidden + rng.logistic(size=500) > 0).astype(int)
        twin = X[:, 0] + 10.0**-digits * hidden
        model = LogisticRegression(l2=0).fit(np.column_stack([X, twin]), y)
        apart = np.column_stack([X, (twin - X[:, 0]) * 10.0**digits])
        best = hard_problems.reference_optimum(hard_problems.Problem(apart, y, np.ones(500), 0, 0))
        assert model.objective_ <= best * (1 + 1e-6) if model.converged_ else digits >= 10


def test_a_start_whose_classes_share_a_part_reaches_the_optimum():
    X, y = blobs(200, 3, 3)
    problem = Problem(HostSums(Matrix(X), y, np.full(200, 1 / 200), 3), Penalty(l2=0.01))
    solution = Solver(problem).solve(Start(np.ones((3, 4))))
    best = hard_problems.reference_optimum(hard_problems.Problem(X, y, np.ones(200), 0.01, 0))
    assert solution.converged and solution.point.value == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("largest", [100, 1e9])
def test_a_sample_stands_for_all_rows_and_holds_the_long_ones(largest):
    X, y = blobs(40_000, 10, 2)
    X[::50] *= 100
    X[0] *= largest
    rows = HostSums(Matrix(X), y, np.full(len(y), 1 / len(y)), 1)
    _, sample = estimates.sampled(rows, 3000, np.random.default_rng(0))
    assert sample.size.rows == pytest.approx(3000, rel=0.05)
    assert sample.size.class_weights == pytest.approx(rows.size.class_weights, rel=0.07)
    assert (sample.matrix.lengths(float) > 50).sum() == 800
