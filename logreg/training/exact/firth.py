"""Firth's fit: the cross-entropy less half the log-determinant of the information matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from logreg.arrays import Floats, Mask
from logreg.matrices import Block, logits_of
from logreg.model.objective import Penalty
from logreg.training.exact.collinearity import independent
from logreg.training.exact.curvature import Factor
from logreg.training.exact.directions import Direction
from logreg.training.exact.hessians import whole_hessian
from logreg.training.exact.line_search import line_search
from logreg.training.exact.problem import Point, Problem, WeightedRows
from logreg.training.exact.solver import MOST_TRIALS, Solution

MOST_STEPS = 1000
DECREMENT = 1e-16
"""Fisher scoring converges only linearly, so its steps must be far below the tolerance."""


def solve_firth(rows: WeightedRows, count: float, watch: Callable[[Point], None]) -> Solution:
    """`count` is the number of observations that the rows stand for."""
    kept = independent(rows.gram(np.sqrt(rows.weights)[None]))
    problem = _FirthProblem(rows.columns(np.flatnonzero(kept[:-1])), Penalty(), count)
    point, decrement = problem.at(np.zeros(problem.rows.shape)), np.inf
    for _ in range(MOST_STEPS):
        step = problem.settled(-problem.information(point.coefficients).solve(point.gradient))
        decrement = -float(np.vdot(step, point.gradient))
        found = decrement > DECREMENT and line_search(
            problem, point, Direction(step, decrement), MOST_TRIALS
        )
        if not found:
            break
        point = found
        watch(Problem(rows, Penalty()).at(_widened(point.coefficients, kept)))
    final = Problem(rows, Penalty()).at(_widened(point.coefficients, kept))
    return Solution(final, decrement < 1e-12)


def _widened(coefficients: Floats, kept: Mask) -> Floats:
    full = np.zeros((1, len(kept)))
    full[:, kept] = coefficients
    return full


@dataclass(frozen=True)
class _FirthProblem(Problem):
    count: float

    def information(self, coefficients: Floats) -> Factor:
        return Factor.of(whole_hessian(self.rows, coefficients))

    def at(self, coefficients: Floats, dtype: Any = np.float64) -> Point:
        """The penalty's gradient is Σ hᵢ (pᵢ − ½) xᵢ / count, where h are the leverages."""
        plain, factor, rows = super().at(coefficients), self.information(coefficients), self.rows
        whitening = solve_triangular(factor.triangle, np.diag(factor.scale), lower=True)
        stored = rows.matrix.scaled(np.vstack([coefficients, whitening]))

        def pull(span: slice, block: Block) -> tuple[Floats]:
            products = logits_of(block, stored)
            excess = np.tanh(products[:1] / 2) / 2
            leverages = (
                rows.weights[span] * (0.25 - excess**2) * np.square(products[1:]).sum(axis=0)
            )
            responses = leverages * excess
            return (np.append(block.rmatmul(responses), responses.sum()),)

        gradient = rows.matrix.scaled(rows.add_up(pull, len(stored))[0])
        half_log_determinant = np.log(factor.triangle.diagonal() / factor.scale).sum()
        value = plain.value - half_log_determinant / self.count
        return Point(coefficients, value, plain.gradient + gradient / self.count, np.float64)
