"""The solver's steps in order: start, approach cheaply, then finish with a proof."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from logreg.arrays import Floats
from logreg.training.exact import hessians, stopping
from logreg.training.exact.curvature import Blocks, Curvature
from logreg.training.exact.directions import (
    Direction,
    QuasiNewton,
    conjugate_gradient_direction,
    lengthened,
    newton_direction,
)
from logreg.training.exact.line_search import line_search
from logreg.training.exact.problem import Point, Problem, WeightedRows

NEWTON_THROUGHOUT_UP_TO = 2e6
"""Rows × coefficients² for which the exact Hessian at every step is the quickest way."""
SAMPLE_SHARE = 1 / 20
SAMPLE_ROWS_A_COEFFICIENT = 40
SAMPLE_TOLERANCE = 1e-3
MOST_APPROACH_STEPS = 2000
MOST_NEWTON_STEPS = 300
MOST_TRIALS = 60
SEPARATED_BELOW = 1e-10
"""An unpenalised objective this small has no optimum to reach: it only tends to zero."""

Watcher = Callable[[Point], None]


@dataclass(frozen=True)
class Solution:
    point: Point
    converged: bool
    curvature: Curvature | None = None


@dataclass(frozen=True)
class Start:
    coefficients: Floats
    curvature: Curvature | None = None


@dataclass(frozen=True)
class Solver:
    problem: Problem
    watch: Watcher = lambda point: None

    def solve(self, start: Start | None = None, tolerance: float | None = None) -> Solution:
        """With a `tolerance`, stop at that relative decrement and prove nothing."""
        rows = self.problem.rows
        if rows.count * (rows.shape[0] * rows.shape[1]) ** 2 <= NEWTON_THROUGHOUT_UP_TO:
            first = start.coefficients if start else self.problem.intercept_only()
            return self._finish(self.problem.begin_at(first), None, tolerance)
        point, curvature = self._approach(*self._begin(start), tolerance)
        if tolerance:
            return Solution(point, False, curvature)
        if point.dtype != np.float64:
            point = self.problem.at(point.coefficients)
        if self._proven_by_sample(point):
            return Solution(point, True, curvature)
        return self._finish(point, curvature, None)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    @cached_property
    def _sample(self) -> tuple[WeightedRows, Floats] | None:
        """A twentieth of a tall problem, rare classes favoured, and the chance each row had."""
        rows = self.problem.rows
        least = SAMPLE_ROWS_A_COEFFICIENT * rows.shape[0] * rows.shape[1]
        count = max(int(SAMPLE_SHARE * rows.count), least, 2000)
        if rows.count < 4 * count or not hessians.has_whole_hessian(rows):
            return None
        importance = rows.weights / np.sqrt(np.maximum(rows.class_shares, 1e-300))[rows.labels]
        (total,) = rows.team.sum(importance.sum())
        chosen, chances = hessians.draw(rows, importance, total, count, self._rng)
        return rows.take(chosen, rows.weights[chosen]), chances

    def _begin(self, start: Start | None) -> tuple[Point, Curvature | None]:
        problem, dtype = self.problem, self.problem.rows.fast_type
        if start:
            curvature = start.curvature and start.curvature.with_l2(problem.penalty.l2)
            return problem.begin_at(start.coefficients, dtype), curvature
        if self._sample:
            sample, chances = self._sample
            rough = replace(problem, rows=sample.reweighted(sample.weights / chances))
            guess = Solver(rough).solve(tolerance=SAMPLE_TOLERANCE).point.coefficients
            point, shares = problem.at(guess, dtype), problem.rows.class_shares
            if point.value < -shares[shares > 0] @ np.log(shares[shares > 0]):
                return point, hessians.exact_curvature(rough, guess)
        return problem.begin_at(problem.intercept_only(), dtype), None

    def _approach(
        self, point: Point, curvature: Curvature | None, tolerance: float | None
    ) -> tuple[Point, Curvature]:
        """Quasi-Newton steps on estimated curvature, which is renewed when progress is slow."""
        problem, memory = self.problem, QuasiNewton(self.problem)
        whole = hessians.has_whole_hessian(problem.rows)
        due, earlier, effort, fresh = 2 if whole else 8 if curvature else 3, np.inf, 1, False
        for step in range(MOST_APPROACH_STEPS):
            if curvature is None:
                curvature = hessians.estimate_curvature(
                    problem, point.coefficients, effort, self._rng
                )
                fresh = True
            if whole and problem.penalty.l1 and isinstance(curvature, Blocks):
                enough = (tolerance or stopping.DECREMENT) * point.value
                direction = newton_direction(problem, point, curvature, enough)
            else:
                direction = memory.direction(point, curvature)
            if self._is_near(point, direction, tolerance, whole) and (step or fresh):
                break
            found = line_search(problem, point, direction, MOST_TRIALS if fresh else 3)
            if found is None and fresh:
                break
            slow = step + 1 >= due and direction.decrement > earlier / 8
            if found is None or slow:
                if found is None or whole:
                    memory.forget()
                effort *= 2 if found is None or (whole and step > 10) else 1
                curvature, due = None, step + 3 + step // 4 if whole else int(2.5 * step) + 3
            if found:
                memory.remember(point, found)
                point, earlier, fresh = found, direction.decrement, False
                self.watch(point)
        return point, curvature or hessians.estimate_curvature(
            problem, point.coefficients, 1, self._rng
        )

    def _is_near(
        self, point: Point, direction: Direction, tolerance: float | None, whole: bool
    ) -> bool:
        """Whether the cheapest proof that this problem has is likely to succeed from here."""
        if self._is_separated(point):
            return True
        share = direction.decrement / point.value
        if tolerance:
            return share < tolerance
        if self._sample:
            return share < 0.8 * stopping.SAMPLE_DECREMENT * SAMPLE_SHARE
        if whole:
            return share < stopping.DECREMENT / 2
        if stopping.gradient_bound(self.problem, point) < stopping.GRADIENT_BOUND:
            return True
        return share < stopping.DECREMENT * (1e-7 if self.problem.penalty.l2 else 1e-2)

    def _is_separated(self, point: Point) -> bool:
        return not self.problem.penalty and point.value < SEPARATED_BELOW

    def _proven_by_sample(self, point: Point) -> bool:
        if not self._sample:
            return False
        curved = replace(self.problem, rows=self._sample[0])
        hessian = hessians.exact_curvature(curved, point.coefficients)
        direction = newton_direction(curved, point, hessian, stopping.DECREMENT * point.value)
        return stopping.proven_by_newton(curved, point, direction, stopping.SAMPLE_DECREMENT)

    def _finish(
        self, point: Point, curvature: Curvature | None, tolerance: float | None
    ) -> Solution:
        """Newton steps in float64 on all rows, until one of the proofs holds."""
        problem = self.problem
        size = point.coefficients.size
        written_out = hessians.has_whole_hessian(problem.rows)
        for step in range(MOST_NEWTON_STEPS):
            if curvature and stopping.proven_by_ridge(problem, point):
                return Solution(point, True, curvature)
            enough = (tolerance or stopping.DECREMENT) * point.value
            if written_out or (size <= hessians.MOST_FACTORED and (step or not problem.penalty.l1)):
                hessian = hessians.exact_curvature(problem, point.coefficients)
                direction = newton_direction(problem, point, hessian, enough)
            else:
                if step or curvature is None:
                    curvature = hessians.estimate_curvature(
                        problem, point.coefficients, 2, self._rng
                    )
                direction = conjugate_gradient_direction(problem, point, curvature, enough)
            if tolerance and direction.decrement < enough:
                break
            proven = stopping.proven_by_newton(problem, point, direction)
            if not step:
                direction = lengthened(problem, point, direction)
            found = line_search(problem, point, direction, 1 if proven else MOST_TRIALS)
            if found:
                self.watch(point := found)
            if proven or found is None or self._is_separated(point):
                return Solution(point, proven, curvature)
        return Solution(point, False, curvature)
