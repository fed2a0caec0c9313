"""The exact solver in a team of threads, which is quick enough to try on many problems."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from logreg.data.folds import folds
from logreg.matrices import Matrix
from logreg.sums.team import TeamSums
from logreg.training.exact.curvature import Factor
from logreg.training.exact.optimum import find_optimum
from logreg.training.examples import Examples
from tests.samples import blobs
from tests.teams import in_team


def among(team):
    return lambda rows: TeamSums(rows.part(team.share(rows.matrix.rows)), team)


def assert_same_optimum(X, y, size, l2, l1):
    outputs = 1 if y.max() == 1 else y.max() + 1
    examples = Examples(Matrix(X), y, np.ones(len(y)), outputs)

    def solve(**place):
        return find_optimum(examples, l2, l1, lambda count: folds(y, count, 0), **place)

    alone = solve()
    for optimum in in_team(size, lambda team: solve(place=among(team))):
        assert (optimum.penalty, optimum.converged) == (alone.penalty, True)
        assert optimum.objective == pytest.approx(alone.objective, rel=1e-6)


@pytest.mark.parametrize(
    "shape", [(4, 2, 2), (301, 4, 3), (12_001, 12, 2), (901, 120, 4), (301, 900, 2)]
)
@settings(max_examples=5)
@given(
    size=st.integers(2, 5),
    penalty=st.sampled_from([("auto", 0), (1e-3, 0), (1e-3, 0.02)]),
    is_sparse=st.booleans(),
)
def test_any_number_of_workers_choose_the_same_penalty_and_optimum(shape, size, penalty, is_sparse):
    X, y = blobs(*shape, seed=1)
    y[:2] = 0, 1
    by_class = np.argsort(y)
    X, y = X[by_class], y[by_class]
    assert_same_optimum(sparse.csr_array(X * (X > 0.5)) if is_sparse else X, y, size, *penalty)


def test_workers_share_the_curvature_of_many_classes(monkeypatch):
    monkeypatch.setattr("logreg.training.exact.plan.KRONECKER_FROM", (0, 0))
    assert_same_optimum(*blobs(3001, 30, 21), 2, 0.01, 0)


def test_workers_draw_the_same_sample_of_tall_data_for_auto():
    assert_same_optimum(*blobs(160_001, 3, 2), 3, "auto", 0)


def test_workers_whose_processors_round_differently_end_at_one_point(monkeypatch):
    solve, calls, (X, y) = Factor.solve, itertools.count(), blobs(301, 4, 2)
    monkeypatch.setattr(Factor, "solve", lambda *a: solve(*a) * (1 + 1e-4 * next(calls)))
    examples = Examples(Matrix(X), y, np.ones(len(y)), 1)
    optima = in_team(2, lambda team: find_optimum(examples, 1e-3, 0, list, place=among(team)))
    np.testing.assert_array_equal(*(optimum.coefficients for optimum in optima))
