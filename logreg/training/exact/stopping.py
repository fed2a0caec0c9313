"""Proofs that a float64 point is within `TOLERANCE`, relatively, of the optimum.

A small Newton decrement alone proves nothing: an outlier's curvature can hide a long way down.
Both proofs here are duality gaps. If a step d leaves every probability above half its size, the
probabilities that it predicts to first order are a dual point, whose gap is at most d·H·d plus
|g + H·d|² / (2·l2). Either term can be made zero.
"""

import numpy as np

from logreg.runtime.arrays import Floats
from logreg.sums import row_terms
from logreg.training.exact import lasso
from logreg.training.exact.curvature import Factor
from logreg.training.exact.directions import Direction, newton_direction
from logreg.training.exact.estimates import exact_curvature
from logreg.training.exact.problem import Point, Problem

TOLERANCE = 1e-6
DECREMENT = 2e-7
SAMPLE_DECREMENT = 9e-7
"""A sample's Hessian already understates the curvature many times over."""
GRADIENT_BOUND = 5e-7
SEPARATED_BELOW = 1e-10


def is_separated(problem: Problem, point: Point) -> bool:
    """Then there is no optimum to reach: the objective only tends to zero."""
    return not problem.penalty and point.value < SEPARATED_BELOW


def gradient_bound(problem: Problem, point: Point) -> float:
    """The gap that L2 allows if the biases are already right, as a share of the objective."""
    if not problem.penalty.l2:
        return np.inf
    gradient = lasso.least_subgradient(point.coefficients, point.gradient, problem.penalty.l1)
    return float(np.vdot(gradient, gradient)) / (2 * problem.penalty.l2 * point.value)


def proven_by_ridge(problem: Problem, point: Point) -> bool:
    """The step moves only the biases, which have no penalty to bound them."""
    if gradient_bound(problem, point) > GRADIENT_BOUND:
        return False
    hessian, _ = problem.rows.sum(row_terms.bias_hessian, point.coefficients)
    step: Floats = np.zeros(problem.rows.size.shape)
    step[:, -1] = -Factor.of(hessian).solve(point.gradient[None, :, -1])[0]
    product, halves = problem.hessian_times(point.coefficients, step := problem.identified(step))
    moved = Point(point.coefficients, point.value, point.gradient + product, point.dtype)
    gap = gradient_bound(problem, moved) - np.vdot(point.gradient, step) / point.value
    return bool(not halves and gap < 0.9 * TOLERANCE)


def proven_by_newton(
    problem: Problem, point: Point, direction: Direction, limit: float = DECREMENT
) -> bool:
    """`direction` solves Newton's equations, so the gap is its decrement, if no zero objects."""
    if not (direction.solved and direction.decrement <= limit * point.value):
        return False
    product, halves = problem.hessian_times(point.coefficients, direction.step)
    left_out = 0 if direction.fixed is None else (point.gradient + product) * direction.fixed
    return not halves and bool(np.abs(left_out).max() <= problem.penalty.l1)


def proven_by_sample(sample: Problem, point: Point) -> bool:
    """With the Hessian of some rows only. Leaving rows out lowers it, so the bound still holds."""
    hessian = exact_curvature(sample, point.coefficients)
    direction = newton_direction(sample, point, hessian, DECREMENT * point.value)
    return proven_by_newton(sample, point, direction, SAMPLE_DECREMENT)
