"""Each gradient and Hessian product against central differences, and Firth's fit."""

import numpy as np
import pytest
from scipy import sparse, special

from logreg.matrices import Matrix
from logreg.model.objective import Penalty, RowLoss
from logreg.sums import HostSums, row_terms
from logreg.training.exact.firth import FirthProblem
from logreg.training.exact.problem import Problem
from tests.samples import blobs


def along(function, point, direction, step=1e-5):
    return (function(point + step * direction) - function(point - step * direction)) / (2 * step)


def rows_and_points(outputs, form=np.asarray):
    (X, y), rng = blobs(80, 4, max(outputs, 2)), np.random.default_rng(1)
    rows = HostSums(Matrix(form(X)), y, rng.dirichlet(np.ones(80)), outputs)
    return rows, *rng.normal(size=(2, outputs, 5))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("outputs", [1, 3])
def test_the_objectives_gradient_hessian_and_products(outputs, form):
    rows, point, direction = rows_and_points(outputs, form)
    problem, plain = Problem(rows, Penalty(0.3)), Problem(rows, Penalty())

    def change(problem, direction):
        return along(lambda B: problem.at(B).gradient, point, direction)

    slope = along(lambda B: problem.at(B).value, point, direction)
    assert np.vdot(problem.at(point).gradient, direction) == pytest.approx(slope, rel=1e-7)
    product, _ = problem.hessian_times(point, direction)
    np.testing.assert_allclose(product, change(problem, direction), atol=1e-8)
    units = np.eye(point.size).reshape(-1, *point.shape)
    hessian = np.array([change(plain, unit).ravel() for unit in units])
    np.testing.assert_allclose(rows.hessian(point), hessian, atol=1e-8)
    diagonal = rows.moments(row_terms.curvatures, point).second
    np.testing.assert_allclose(diagonal.ravel(), hessian.diagonal(), atol=1e-8)
    np.testing.assert_allclose(
        rows.sum(row_terms.bias_hessian, point)[0], hessian[4::5, 4::5], 1e-6
    )


@pytest.mark.parametrize("loss", [RowLoss(), RowLoss(2.0), RowLoss(0, 0.1), RowLoss(1.5, 0.2)])
@pytest.mark.parametrize("outputs", [1, 3])
def test_each_losses_gradient(loss, outputs):
    logits, direction = 2 * np.random.default_rng(0).normal(size=(2, outputs, 30))
    targets = np.eye(3)[np.arange(30) % 3].T[:outputs]
    slopes = along(lambda z: loss(np, z, targets)[0], logits, direction)
    np.testing.assert_allclose((loss(np, logits, targets)[1] * direction).sum(0), slopes, atol=1e-8)


def test_a_sigmoids_loss_keeps_its_digits_in_float32_however_small_it_is():
    logits = np.linspace(-60, 60, 2001, dtype=np.float32)[None]
    losses, _ = RowLoss()(np, logits, np.ones_like(logits))
    np.testing.assert_allclose(losses, -special.log_expit(logits[0].astype(float)), rtol=1e-6)


def test_the_penaltys_gradient():
    penalty = Penalty(0.3, 0.2)
    kernel, direction = np.random.default_rng(0).normal(size=(2, 3, 9))
    slope = along(lambda W: penalty.value(np, W), kernel, direction)
    assert np.vdot(penalty.subgradient(np, kernel), direction) == pytest.approx(slope)


def test_firths_gradient():
    rows, point, direction = rows_and_points(1)
    problem = FirthProblem(rows, Penalty(), 80)
    slope = along(lambda B: problem.at(B).value, point, direction)
    assert np.vdot(problem.at(point).gradient, direction) == pytest.approx(slope, rel=1e-7)


def test_firths_fit_of_a_two_by_two_table_adds_a_half_to_each_cell(arrays, fitted):
    counts = np.array([9, 4, 0, 7])
    x, y = np.repeat([0.0, 0, 1, 1], counts), np.repeat([0, 1, 0, 1], counts)
    fit = fitted(arrays(x[:, None], y), {"loss.firth": True})
    logits = np.diff(np.log(counts + 0.5))[::2]
    np.testing.assert_allclose(fit.predictor.coefficients[0], [*np.diff(logits), logits[0]], 1e-6)
