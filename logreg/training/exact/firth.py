"""Firth's fit: the cross-entropy less half the log-determinant of the information matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from logreg.model.objective import Penalty
from logreg.runtime.arrays import Floats, Mask, Namespace, Tensor
from logreg.sums import RowSums
from logreg.training.exact.collinearity import independent
from logreg.training.exact.curvature import Factor
from logreg.training.exact.directions import Direction
from logreg.training.exact.line_search import MOST_TRIALS, line_search
from logreg.training.exact.problem import Point, Problem
from logreg.training.exact.solver import Solution

MOST_STEPS = 1000
DECREMENT = 1e-16
"""Fisher scoring converges only linearly, so its steps must be far below the tolerance."""
NEAR, TRIALS_WHEN_NEAR = 1e-6, 5
"""Below this decrement, a step that needs more trials is lost in the determinant's rounding."""


def solve_firth(rows: RowSums, count: float, watch: Callable[[Point], None]) -> Solution:
    """Minimise loss − log det H / (2 · count) by Fisher scoring, for `count` observations."""
    kept = independent(rows.hessian(np.zeros(rows.size.shape)))
    problem = FirthProblem(rows.columns(np.flatnonzero(kept[:-1])), Penalty(), count)
    plain = Problem(rows, Penalty())
    point, decrement = descend(
        problem,
        problem.at(np.zeros(problem.rows.size.shape)),
        DECREMENT,
        watch=lambda point: watch(plain.at(_widened(point.coefficients, kept))),
    )
    return Solution(plain.at(_widened(point.coefficients, kept)), decrement < 1e-12)


def descend(
    problem: FirthProblem,
    point: Point,
    enough: float,
    fixed: Floats | None = None,
    watch: Callable[[Point], None] = lambda point: None,
) -> tuple[Point, float]:
    """Until the decrement, which it also gives, is small `enough`. `fixed` · β stays as it is.

    Rows of high leverage make the Hessian up to twice the information, where whole steps would
    swing to and fro. So each has the length that would have suited the one before.
    """
    length = 1.0
    for _ in range(MOST_STEPS):
        information = problem.information(point.coefficients)
        step = -information.solve(point.gradient)
        if fixed is not None:
            along = information.solve(fixed)
            step -= np.linalg.solve(fixed @ along.T, fixed @ step[0]) @ along
        decrement = -float(np.vdot(step := problem.identified(step), point.gradient))
        direction = Direction(length * step, length * decrement)
        trials = MOST_TRIALS if decrement > NEAR else TRIALS_WHEN_NEAR
        if decrement <= enough or not (found := line_search(problem, point, direction, trials)):
            break
        taken = found.coefficients - point.coefficients
        curvature = float(np.vdot(taken, found.gradient - point.gradient)) * decrement
        suited = float(np.vdot(taken, point.gradient)) ** 2 / curvature if curvature > 0 else 1
        length = float(problem.rows.agreed(np.clip([suited], 0.2, 5))[0])
        watch(point := found)
    return point, decrement


def _widened(coefficients: Floats, kept: Mask) -> Floats:
    full = np.zeros((1, len(kept)))
    full[:, kept] = coefficients
    return full


@dataclass(frozen=True)
class FirthProblem(Problem):
    count: float

    def information(self, coefficients: Floats) -> Factor:
        return Factor.of(self.rows.hessian(coefficients))

    def at(self, coefficients: Floats, dtype: Any = np.float64) -> Point:
        """The penalty's gradient is Σ hᵢ (pᵢ − ½) xᵢ / count, where h are the leverages."""
        plain, factor = super().at(coefficients), self.information(coefficients)
        whitening = solve_triangular(
            factor.triangle, np.diag(factor.scale), lower=True, check_finite=False
        )
        _, gradient = self.rows.sum(_leverage_term, np.vstack([coefficients, whitening]))
        half_log_determinant = np.log(factor.triangle.diagonal() / factor.scale).sum()
        value = plain.value - float(half_log_determinant) / self.count
        return Point(coefficients, value, plain.gradient + gradient / self.count, np.float64)


def _leverage_term(xp: Namespace, stacked: Tensor, _: Tensor, weights: Tensor) -> tuple[Any, Any]:
    """Below the logits stand the whitened rows, whose squared length is xᵀH⁻¹x."""
    excess = xp.tanh(stacked[:1] / 2) / 2
    leverages = weights * (0.25 - excess**2) * xp.sum(xp.square(stacked[1:]), axis=0)
    return xp.sum(leverages), leverages * excess
