"""Wide rows under L2, which are solved in their own span."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import linear_model

from logreg import DataError, LogisticRegression
from logreg.matrices import Matrix
from logreg.model.objective import Penalty, RowLoss
from logreg.runtime import memory
from logreg.sums import HostSums
from logreg.training.exact import row_space
from logreg.training.exact.optimum import find_optimum
from logreg.training.examples import Examples
from tests.hard_problems import HAZARDS, Problem, hard_problem, objective, reference_optimum
from tests.samples import smooth_rows


def span_of(X):
    rows = HostSums(Matrix(X), np.arange(len(X)) % 2, np.full(len(X), 1 / len(X)), 1)
    return row_space.RowSpace.of(rows, None, rows).span


@pytest.mark.parametrize(("classes", "dtype"), [(2, np.float64), (3, np.float32), (9, np.uint8)])
def test_the_optimum_is_that_of_scikit_learn_in_a_few_passes(classes, dtype):
    X, y = smooth_rows(90, 1100, classes)
    X, y = (X - X.min()).astype(dtype)[np.arange(100) % 90], y[np.arange(100) % 90]
    weights = np.linspace(0.5, 1.5, 100)
    model = LogisticRegression(0.1).fit(X, y, weights)
    peer = linear_model.LogisticRegression(alpha=10, solver="newton-cg", tol=1e-6)
    peer.fit(X - (means := X.mean(axis=0, dtype=float)), y, weights)
    problem = Problem(X, y, weights, 0.1, 0)
    best = objective(problem, peer.coef_, peer.intercept_ - peer.coef_ @ means)
    assert model.converged_ and model.n_iter_[0] < 15
    assert objective(problem, model.coef_, model.intercept_) == pytest.approx(best, 1e-6)


@given(seed=st.integers(0, 10**6), hazards=st.sets(st.sampled_from(HAZARDS), max_size=2))
def test_converged_means_within_a_millionth_of_the_optimum(seed, hazards):
    problem = hard_problem(seed, hazards | {"wide"})
    problem.l2, problem.l1 = problem.l2 or 1e-4, 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(row_space, "LEAST_WIDTH", 0)
        model = LogisticRegression(problem.l2).fit(problem.X, problem.y, problem.weights)
    found = model.coef_, model.intercept_
    assert model.converged_
    assert objective(problem, *found) <= reference_optimum(problem, *found) * (1 + 1e-6)


def test_auto_sees_the_held_out_losses_of_fits_among_the_columns(monkeypatch):
    X, y = smooth_rows(150, 500, 2)
    offsets, held = np.linspace(-1, 1, 150), np.arange(150) % 3 == 0

    def examples(rows):
        return Examples(Matrix(X[rows], offsets=offsets[rows]), y[rows], np.ones(150)[rows], 1)

    path = find_optimum(examples(slice(None)), "auto", 0, lambda _: [(~held, held)]).path
    monkeypatch.setattr(row_space, "MOST_ROWS", 0)
    fits = [find_optimum(examples(~held), l2, 0, list).coefficients for l2 in path.strengths]
    losses = [examples(held).measure(each, RowLoss(), Penalty())["loss"] for each in fits]
    np.testing.assert_allclose(path.losses, losses, rtol=5e-3)
    assert 0 < np.argmin(losses) < len(losses) - 1


def test_the_span_keeps_distances_and_is_refused_where_rounding_would_not():
    X = smooth_rows(30, 450, 2)[0][np.arange(40) % 30]
    coordinates, centred = span_of(X).problem.rows.matrix.values, X - X.mean(axis=0)
    assert coordinates.shape == (40, 29)
    np.testing.assert_allclose(coordinates @ coordinates.T, centred @ centred.T, atol=1e-6)
    X[:, 0] *= 1e9
    assert span_of(X) is None and span_of(np.ones((5, 450))) is None


def test_without_the_memory_for_the_span_the_columns_give_the_same_optimum(monkeypatch):
    X, y = smooth_rows(90, 1100, 2)
    spanned = LogisticRegression(0.1).fit(X, y)
    monkeypatch.setattr(memory, "NEGLIGIBLE_BYTES", 0)
    monkeypatch.setattr(memory, "available_memory", lambda: 100_000)
    monkeypatch.delattr(row_space.RowSpace, "span")
    cramped = LogisticRegression(0.1).fit(X, y)
    assert cramped.converged_ and cramped.objective_ == pytest.approx(spanned.objective_, 1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_values_that_are_not_finite_are_refused(value):
    X, y = smooth_rows(300, 450, 2)
    X[3, 4] = value
    with pytest.raises(DataError, match="NaN or infinity"):
        LogisticRegression().fit(X, y)
