import numpy as np
import pytest
from scipy import special

from logreg import LogisticRegression
from logreg.matrices import Matrix
from logreg.model.objective import Penalty
from logreg.sums import HostSums
from logreg.training.exact.problem import Problem
from logreg.training.exact.stopping import GAP_A_DECREMENT, proven_by_penalty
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
