"""How far to move: backtracking until the objective falls."""

from typing import Any

import numpy as np

from logreg.training.exact import lasso
from logreg.training.exact.directions import Direction
from logreg.training.exact.problem import Point, Problem

MOST_TRIALS = 60
SUFFICIENT_SHARE = 1e-4
ROUNDING = {np.float32: 1e-6, np.float64: 1e-7}
"""Relative changes in the objective that rounding can hide, as where huge coefficients cancel."""


def line_search(
    problem: Problem, point: Point, direction: Direction, trials: int, dtype: Any = None
) -> Point | None:
    """The first t from 1 down with f(B + t·d) − f(B) ≤ c · t · g·d: Armijo's rule. Or None."""
    start, l1, length, orthant = point.coefficients, problem.penalty.l1, 1.0, direction.orthant
    noise = ROUNDING[point.dtype] * abs(point.value)
    while trials and length > 1e-60:
        step = direction.step if length == 1 else length * direction.step
        end = orthant.projected(start + step, length == 1) if orthant else start + step
        promised = (
            lasso.linear_change(point.gradient, start, end, l1)
            if l1
            else float(np.vdot(point.gradient, step))
        )
        if not promised < 0:
            length /= 4
            continue
        trial, trials = problem.at(end, dtype or point.dtype), trials - 1
        change = trial.value - point.value
        if abs(change) < noise and -promised < noise:  # The gradients still show the change.
            change = (promised + lasso.linear_change(trial.gradient, start, end, l1)) / 2
        if change <= SUFFICIENT_SHARE * promised:
            return trial
        parabola = -promised / (2 * (change - promised))
        shorter = length * (min(max(parabola, 0.1), 0.5) if np.isfinite(change) else 0.001)
        # Among dependent columns the way down ends at a zero, which shorter steps only creep up to.
        kink = lasso.first_kink(start, direction.step) if orthant else np.inf
        length = kink if shorter < kink < length else shorter
    return None
