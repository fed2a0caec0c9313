"""Proofs that a float64 point is within `TOLERANCE`, relatively, of the optimum.

A small Newton decrement alone proves nothing: an outlier's curvature can hide a long way down.
All proofs here are duality gaps. If a step d leaves every probability above half its size, the
probabilities that it predicts to first order are a dual point, whose gap is at most d·H·d plus
|g + H·d|² / (2·l2). Either term can be made zero. L1 bounds the second in its own way.
"""

from dataclasses import replace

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
GAP_A_DECREMENT = 0.62
"""Without L1. A probability p(1 + x) adds (1 + x)·log(1 + x) − x < 0.62·x² while x ≥ −½."""
GRADIENT_BOUND = 7e-7
MOST_DAMPED = 1e-15
"""Of the objective. A decrement that H explains less well is damped, and can hide a way down."""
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


def penalty_bound(problem: Problem, point: Point) -> float:
    return min(gradient_bound(problem, point), _scaling_bound(problem, point))


def bias_step(problem: Problem, point: Point) -> Floats:
    size = problem.rows.size
    hessian, _ = problem.rows.sum(row_terms.bias_hessian, point.coefficients, size.fast_type)
    step: Floats = np.zeros(size.shape)
    step[:, -1] = -Factor.of(hessian).solve(point.gradient[None, :, -1])[0]
    return problem.identified(step)


def proven_by_penalty(problem: Problem, point: Point) -> bool:
    """The step moves only the biases, which have no penalty to bound them.

    Its change to the float64 gradient is so small that float32 has digits to spare for it.
    """
    if penalty_bound(problem, point) > GRADIENT_BOUND:
        return False
    step, dtype = bias_step(problem, point), problem.rows.size.fast_type
    product, halves = problem.hessian_times(point.coefficients, step, dtype)
    moved = replace(point, gradient=point.gradient + product)
    gap = penalty_bound(problem, moved) - np.vdot(point.gradient, step) / point.value
    return bool(not halves and gap < 0.9 * TOLERANCE)


def proven_by_newton(
    problem: Problem, point: Point, direction: Direction, limit: float = DECREMENT
) -> bool:
    """The gap is the decrement, if no zero objects, plus what is left of Newton's equations."""
    penalty = problem.penalty
    if not (direction.decrement <= limit * point.value and (direction.solved or penalty)):
        return False
    product, halves = problem.hessian_times(point.coefficients, direction.step)
    moved = replace(point, gradient=point.gradient + product)
    left = lasso.least_subgradient(point.coefficients + direction.step, moved.gradient, penalty.l1)
    is_damped = abs(np.vdot(left, direction.step)) > MOST_DAMPED * point.value
    # Huge coefficients that cancel each other turn even a tiny remainder into a real fall.
    is_amplified = abs(np.vdot(left, point.coefficients)) > TOLERANCE * point.value
    if not direction.solved or is_damped or is_amplified:
        gap = np.vdot(direction.step, product) / point.value + penalty_bound(problem, moved)
        return not halves and bool(gap < 0.9 * TOLERANCE)
    left_out = 0 if direction.fixed is None else moved.gradient * direction.fixed
    return not halves and bool(np.abs(left_out).max() <= penalty.l1)


def _scaling_bound(problem: Problem, point: Point) -> float:
    """The gap that L1 allows, as a share of the objective f.

    The dual point, shrunk by s = l1 / max |g|, is feasible, for (1 − s) · f + l1 · |W|₁ + W · g.
    """
    if not (l1 := problem.penalty.l1):
        return np.inf
    kernel, slopes = point.coefficients[:, :-1], point.gradient[:, :-1]
    excess = max(np.abs(slopes).max(initial=0) - l1, np.abs(point.gradient[:, -1]).max())
    return float(excess / l1 + abs(np.sum(l1 * np.abs(kernel) + kernel * slopes)) / point.value)


def sample_decrement(problem: Problem) -> float:
    """All that the proof allows, as a sample's Hessian understates the curvature many times."""
    return 0.9 * TOLERANCE / (1 if problem.penalty.l1 else GAP_A_DECREMENT)


def proven_by_sample(sample: Problem, point: Point) -> bool:
    """With the Hessian of some rows only. Leaving rows out lowers it, so the bound still holds."""
    hessian = exact_curvature(sample, point.coefficients)
    direction = newton_direction(sample, point, hessian, DECREMENT * point.value)
    return proven_by_newton(sample, point, direction, sample_decrement(sample))
