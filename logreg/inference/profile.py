"""Intervals and tests from Firth's penalised likelihood, which is far from a parabola."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from logreg.evaluation.metrics import Z
from logreg.runtime.arrays import Floats
from logreg.training.exact.firth import FirthProblem, descend
from logreg.training.exact.problem import Point

MOST_STEPS, CLOSE = 40, 1e-7
DECREMENT = 1e-10
"""In units of the deviance."""


@dataclass(frozen=True)
class Profile:
    problem: FirthProblem
    best: Point

    def deviance(self, directions: Floats) -> float:
        """How much the penalised deviance rises where directions · β = 0."""
        return self._rise(self._lowest(directions, np.zeros(len(directions)), self.best))

    def p_value(self, direction: Floats) -> float:
        return float(special.chdtrc(1, self.deviance(direction[None])))

    def end(self, direction: Floats, sign: int) -> float:
        """Where direction · β makes that rise Z², by Newton's method on its root, in a bracket.

        NaN if the information vanishes on the way there.
        """
        estimate, point = float(direction @ self.best.coefficients[0]), self.best
        variance = (
            direction @ self.problem.information(point.coefficients).solve(direction[None])[0]
        )
        near, far, distance = 0.0, np.inf, Z * float(np.sqrt(variance / self.problem.count))
        for _ in range(MOST_STEPS):
            trial = self._lowest(direction[None], np.array([estimate + sign * distance]), point)
            if abs((root := np.sqrt(self._rise(trial))) - Z) < CLOSE:
                break
            point = trial if np.isfinite(root) else point
            near, far = (distance, far) if root < Z else (near, distance)
            along = self.problem.information(point.coefficients).solve(direction[None])[0]
            slope = (
                sign * self.problem.count * (point.gradient[0] @ along) / (direction @ along) / root
            )
            distance += min((Z - root) / slope, distance) if slope > 0 else distance
            distance = distance if near < distance < far else (near + far) / 2
        return estimate + sign * distance if np.isfinite(root) else np.nan

    def _lowest(self, directions: Floats, values: Floats, start: Point) -> Point:
        """The best point where directions · β = values."""
        along = self.problem.information(start.coefficients).solve(directions)
        misses = values - directions @ start.coefficients[0]
        moved = self.problem.at(
            start.coefficients + np.linalg.solve(directions @ along.T, misses) @ along
        )
        return descend(self.problem, moved, DECREMENT / self.problem.count, directions)[0]

    def _rise(self, point: Point) -> float:
        return max(2 * self.problem.count * (point.value - self.best.value), 1e-300)
