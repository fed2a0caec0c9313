"""Steps under L1, where they meet zero."""

import numpy as np
import pytest

from logreg import LogisticRegression
from logreg.matrices import Matrix
from logreg.model.objective import Penalty
from logreg.sums import HostSums, row_terms
from logreg.training.exact.curvature import Blocks, Diagonal
from logreg.training.exact.directions import Direction
from logreg.training.exact.lasso import Orthant
from logreg.training.exact.line_search import MOST_TRIALS, line_search
from logreg.training.exact.problem import Problem
from tests import hard_problems
from tests.samples import blobs


def rows_of(X, y, outputs):
    return HostSums(Matrix(X), y, np.full(len(y), 1 / len(y)), outputs)


def test_a_step_far_too_long_among_equal_columns_ends_at_the_zero():
    X = blobs(100, 1)[0]
    y = (X[:, 0] + np.random.default_rng(1).logistic(size=100) > 0).astype(int)
    problem = Problem(rows_of(np.hstack([X, X]), y, 1), Penalty(l1=1e-4))
    total = LogisticRegression(0, 1e-4).fit(X, y).coef_.item()
    start, step = np.array([[1.5 * total, -0.5 * total, 0]]), np.array([[-total, total, 0]]) * 777
    direction = Direction(step, 1, Orthant(np.sign(start), np.zeros((1, 2))))
    found = line_search(problem, problem.at(start), direction, MOST_TRIALS)
    assert found.coefficients[0, 1] == 0 and found.coefficients[0, 0] == pytest.approx(total)


def test_cutting_a_full_step_leaves_the_mean_logit_where_the_step_put_it():
    X, stepped = blobs(100, 3)[0] + 5, np.array([[0.3, -0.2, 0.1, 1.0]])
    ended = Orthant(np.array([[1, 1, 1, 0]]), X.mean(axis=0)[None]).projected(stepped, True)
    assert ended[0, :3].tolist() == [0.3, 0, 0.1]
    assert Matrix(X).matmul(ended).mean() == pytest.approx(Matrix(X).matmul(stepped).mean())


def test_every_curvature_gives_the_columns_means_under_each_classes_variance():
    X, y = blobs(100, 4)
    rows, point = rows_of(X + 2, y, 3), np.random.default_rng(0).normal(size=(3, 5)) / 5
    moments = rows.moments(row_terms.curvatures, point, keep=True)
    expected = [np.average(X + 2, 0, own) for own in moments.responses]
    whole = rows.hessian(point)
    by_class = [whole[first : first + 5, first : first + 5] for first in (0, 5, 10)]
    for curvature in (
        Blocks([whole], 0, point.shape),
        Blocks(by_class, 0, point.shape),
        Diagonal(moments.first, moments.second, 0, np.float64),
    ):
        np.testing.assert_allclose(curvature.means, expected, rtol=1e-5)


@pytest.mark.parametrize("seed", [1, 24, 99])
def test_equal_columns_with_outliers_reach_the_optimum(seed):
    problem = hard_problems.hard_problem(seed, ["duplicates", "outliers"])
    problem.l2, problem.l1 = 0, 1e-7
    model = LogisticRegression(0, 1e-7).fit(problem.X, problem.y)
    best = hard_problems.reference_optimum(problem, model.coef_, model.intercept_)
    assert model.converged_ and model.objective_ <= best * (1 + 1e-6)
