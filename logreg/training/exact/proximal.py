"""Proximal Newton on a working set of single coefficients, for a softmax under L1."""

from dataclasses import replace
from typing import Any

import numpy as np

from logreg.runtime.arrays import Floats, Mask
from logreg.training.exact import lasso
from logreg.training.exact.curvature import LEAST_CURVATURE, Factor, Restricted
from logreg.training.exact.directions import Direction, newton_direction
from logreg.training.exact.problem import Point, Problem

GROWTH, LEAST_NEWCOMERS = 0.4, 300
ROUNDS, POWER_ROUNDS = 250, 12


def working_set(point: Point, l1: float, most: int) -> Mask | None:
    """The biases, the non-zeros, and the zeros that are nearest to moving. None if too many."""
    inside = point.coefficients != 0
    inside[:, -1] = True
    count = int(np.count_nonzero(inside))
    slopes = np.where(inside, 0, np.abs(point.gradient))
    wanted = min(
        max(int(GROWTH * count), LEAST_NEWCOMERS), int(np.count_nonzero(slopes > 0.9 * l1))
    )
    if count + min(wanted, LEAST_NEWCOMERS) > most:
        return None
    if wanted := min(wanted, most - count):
        inside.flat[np.argpartition(slopes, -wanted, axis=None)[-wanted:]] = True
    return np.asarray(inside)


def exact_direction(problem: Problem, point: Point, inside: Mask, enough: float) -> Direction:
    hessian = problem.rows.hessian_among(point.coefficients, inside)
    within = replace(point, gradient=point.gradient * inside)
    found = newton_direction(
        problem, within, Restricted(hessian, inside, problem.penalty.l2), enough
    )
    return replace(found, fixed=~inside)


def rough_direction(problem: Problem, point: Point, inside: Mask, hessian: Floats) -> Direction:
    """Minimise g·d + d·H·d/2 + l1·|B + d|₁ roughly. `hessian` is that of the loss, `inside`.

    The biases are eliminated first, which centres the columns.
    """
    (l2, l1), start = vars(problem.penalty).values(), point.coefficients
    is_bias = np.nonzero(inside)[1] == inside.shape[1] - 1
    gradient, of_biases = point.gradient[inside], hessian[is_bias].astype(np.float64)
    following = Factor.of(
        of_biases[:, is_bias] + of_biases[:, is_bias].trace() / inside.shape[0] ** 2
    )
    shifts, bias_step = following.solve(of_biases.T), following.solve(gradient[None, is_bias])[0]
    reduced = hessian - shifts.astype(hessian.dtype) @ of_biases.astype(hessian.dtype)
    reduced.flat[:: len(reduced) + 1] += l2
    scale = np.maximum(reduced.diagonal(), 1e-6 * hessian.diagonal() + LEAST_CURVATURE) ** -0.5
    scale[is_bias] = 0
    reduced *= scale
    reduced *= scale[:, None]
    own = np.divide(start[inside], scale, out=np.zeros(len(scale)), where=~is_bias)
    slopes = (gradient - bias_step @ of_biases) * scale
    step: Floats = np.zeros(start.shape)
    step[inside] = _accelerated(reduced, slopes, own, l1 * scale) * scale - start[inside]
    step[:, -1] = 0
    step[:, -1] = -bias_step - step[inside] @ shifts
    step = problem.identified(step)
    return Direction(step, -lasso.linear_change(point.gradient, start, start + step, l1))


def _accelerated(hessian: Floats, gradient: Floats, start: Floats, limits: Floats) -> Floats:
    """FISTA with restarts, for a Hessian with a unit diagonal. Gives the point that it reaches."""
    probe: Any = np.random.default_rng(0).standard_normal(len(start)).astype(hessian.dtype)
    for _ in range(POWER_ROUNDS):
        probe = hessian @ (probe / (np.linalg.norm(probe) or 1))
    rate = 1 / max(1.2 * float(np.linalg.norm(probe)), 1)
    point, ahead, age, limits = start, start, 0, rate * limits
    for _ in range(ROUNDS):
        moved = ahead - rate * (gradient + hessian @ (ahead - start).astype(hessian.dtype))
        moved -= np.minimum(np.maximum(moved, -limits), limits)
        change = moved - point
        age = 0 if (ahead - moved) @ change > 0 else age + 1
        point, ahead = moved, moved + age / (age + 3) * change
    return point
