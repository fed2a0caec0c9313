"""The solver's steps in order: start, approach cheaply, then finish with a proof."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from logreg.runtime.arrays import Floats, Mask
from logreg.sums import RowSums
from logreg.training.exact import directions, estimates, pace, proximal, stopping
from logreg.training.exact.curvature import Blocks, Curvature
from logreg.training.exact.directions import QuasiNewton, lengthened, newton_direction
from logreg.training.exact.line_search import MOST_TRIALS, line_search
from logreg.training.exact.plan import Plan
from logreg.training.exact.problem import Point, Problem, normalised

SAMPLE_TOLERANCE = 1e-3
ENTRIES_EVERY = 50
"""L-BFGS steps after which a lasso looks whether a working set would do better."""
MOST_APPROACH_STEPS, MOST_NEWTON_STEPS = 2000, 300
MOST_STALLS = 4
"""Steps that promise nothing more, and yet bring no proof."""

Watcher = Callable[[Point], None]


@dataclass(frozen=True)
class Start:
    coefficients: Floats
    curvature: Curvature | None = None
    measured: Point | None = None
    """At these coefficients, if the caller has made that pass."""

    @classmethod
    def at(cls, point: Point) -> Start:
        return cls(point.coefficients, measured=point)


@dataclass(frozen=True)
class Solution:
    point: Point
    converged: bool
    curvature: Curvature | None = None


class Solver:
    """With a `tolerance`, it stops at that relative decrement, and proves nothing.

    The decrement of a step d is −g·d, which for Newton's step is twice the fall that it promises.
    """

    def __init__(
        self, problem: Problem, tolerance: float | None = None, watch: Watcher = lambda point: None
    ) -> None:
        self._problem, self._tolerance, self._watch = problem, tolerance, watch
        self._plan = Plan.of(problem.rows.size, problem.penalty.l1, problem.is_whitened)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def solve(self, start: Start | None = None) -> Solution:
        problem = self._problem
        if not self._plan.approaches:
            return self._finish(problem.begin_at(start.coefficients if start else None), None)
        if self._plan.diagonal_steps and not (start and isinstance(start.curvature, Blocks)):
            if (easy := self.solve_if_easy(start, self._plan.diagonal_steps)).curvature:
                return easy
            start = Start.at(easy.point)
        sample = unbiased = None
        if self._plan.sample_rows and not (start and self._tolerance):
            sample, unbiased = estimates.sampled(problem.rows, self._plan.sample_rows, self._rng)
        point, curvature = self._begin(start, unbiased)
        point, curvature = self._approach(point, curvature)
        if self._tolerance:
            return Solution(point, False, curvature)
        point = self._in_float64(point)
        if sample:
            is_proven = partial(stopping.proven_by_sample, replace(problem, rows=sample))
            # Another step costs far less than the Hessian of all rows.
            if is_proven(point) or is_proven(point := self._approach(point, curvature)[0]):
                return Solution(point, True, curvature)
        return self._finish(point, curvature)

    def solve_if_easy(self, start: Start | None, steps: int) -> Solution:
        """Without the whole Hessian. The result has no curvature if that did not suffice."""
        easy = Solver(self._problem, self._tolerance, self._watch)
        easy._plan = replace(self._plan, curvature="diagonal", factors=False)
        point, curvature = easy._approach(*easy._begin(start, None), steps)
        if not curvature or self._tolerance:
            return Solution(point, False, curvature)
        return easy._finish(self._in_float64(point), curvature)

    def _in_float64(self, point: Point) -> Point:
        return point if point.dtype == np.float64 else self._problem.at(point.coefficients)

    def _begin(self, start: Start | None, sample: RowSums | None) -> tuple[Point, Curvature | None]:
        problem, size = self._problem, self._problem.rows.size
        if start:
            curvature = start.curvature and start.curvature.with_l2(problem.penalty.l2)
            if start.measured and start.measured.dtype == size.fast_type:
                return start.measured, curvature
            return problem.begin_at(start.coefficients, size.fast_type), curvature
        if sample:
            rough = replace(problem, rows=normalised(sample))
            guess = Solver(rough, SAMPLE_TOLERANCE).solve().point.coefficients
            point, shares = problem.at(guess, size.fast_type), size.class_shares
            if point.value < -shares[shares > 0] @ np.log(shares[shares > 0]):
                return point, estimates.exact_curvature(rough, guess)
        return problem.begin_at(None, size.fast_type), None

    def _approach_by_entries(self, point: Point) -> tuple[Point, bool]:
        """Proximal Newton steps, while the working set is small. And whether they sufficed."""
        for _ in range(MOST_NEWTON_STEPS):
            if (inside := self._working_set(point)) is None:
                return point, False
            hessian = estimates.estimate_among(
                self._problem.rows, point.coefficients, inside, self._rng
            )
            direction = proximal.rough_direction(self._problem, point, inside, hessian)
            if found := line_search(self._problem, point, direction, MOST_TRIALS):
                self._watch(point := found)
            if not found or direction.decrement < 3 * self._enough(point):
                break
        return point, True

    def _working_set(self, point: Point) -> Mask | None:
        most = self._plan.most_entries
        return proximal.working_set(point, self._problem.penalty.l1, most) if most else None

    def _approach(
        self, point: Point, curvature: Curvature | None, steps: int = MOST_APPROACH_STEPS
    ) -> tuple[Point, Curvature | None]:
        """L-BFGS, whose first guess at the Hessian is an estimate from sampled rows."""
        problem, plan, pairs = self._problem, self._plan, QuasiNewton(self._problem)
        renewal = pace.Renewal(plan, is_warm=curvature is not None)
        may_give_up = steps < MOST_APPROACH_STEPS and not self._tolerance
        for step in range(steps):
            if step % ENTRIES_EVERY == 0 and (step or plan.entries_first):
                point, is_near = self._approach_by_entries(point)
                if is_near:
                    return point, None
            is_fresh = curvature is None
            curvature = curvature or self._estimate(point, renewal.effort)
            if plan.is_whole and problem.penalty.l1 and isinstance(curvature, Blocks):
                direction = newton_direction(problem, point, curvature, self._enough(point))
            else:
                direction = pairs.direction(point, curvature)
            decrement = direction.decrement
            near = pace.near_below(problem, plan, point, self._tolerance)
            if decrement < near and (step or is_fresh) and not self._presses_on(point, step):
                break
            is_close = not (self._tolerance or plan.is_whole) and pace.is_flat(problem, point)
            if is_close and (flat := pace.provable_nearby(problem, point, pairs)):
                self._watch(point := flat)
                break
            if may_give_up and pace.is_behind(decrement / point.value, step, steps):
                return point, None
            # The proof needs a pass in float64, so the step that is likely the last makes it.
            is_last = not self._tolerance and renewal.foreseen(decrement, 1) < near
            ends_soon = not self._tolerance and renewal.foreseen(decrement, 3) < near
            trials, dtype = MOST_TRIALS if is_fresh else 3, np.float64 if is_last else None
            found = line_search(problem, point, direction, trials, dtype)
            if found is None and is_fresh:
                break
            if renewal.is_needed(step, decrement, found is None, ends_soon or is_close):
                curvature = None
                if found is None or plan.is_whole:
                    pairs.forget()
            if found:
                pairs.remember(point, found)
                self._watch(point := found)
        else:
            return point, None
        return point, curvature or self._estimate(point, 1)

    def _presses_on(self, point: Point, step: int) -> bool:
        """A lasso that came near quickly gets the gradient's proof sooner than Newton's."""
        problem, is_quick = self._problem, step < ENTRIES_EVERY and point.dtype == np.float64
        is_lasso = problem.penalty.l1 and not problem.penalty.l2
        if self._tolerance or self._plan.is_whole or not (is_quick and is_lasso):
            return False
        return stopping.penalty_bound(problem, point) > stopping.GRADIENT_BOUND

    def _finish(self, point: Point, curvature: Curvature | None) -> Solution:
        """Newton steps in float64 on all rows, until one of the proofs holds."""
        problem, plan = self._problem, self._plan
        factors, stalls = plan.is_whole or (plan.factors and not problem.penalty.l1), 0
        for step in range(MOST_NEWTON_STEPS):
            if curvature and stopping.proven_by_penalty(problem, point):
                return Solution(point, True, curvature)
            enough = self._enough(point)
            if (inside := self._working_set(point)) is not None:
                direction = proximal.exact_direction(problem, point, inside, enough)
            elif factors:
                hessian = estimates.exact_curvature(problem, point.coefficients)
                direction = newton_direction(problem, point, hessian, enough)
            else:
                curvature = curvature if curvature and not step else self._estimate(point, 2)
                direction = directions.conjugate_gradient(problem, point, curvature, enough)
            if self._tolerance and direction.decrement < enough:
                break
            proven = stopping.proven_by_newton(problem, point, direction)
            if factors and not (proven or problem.penalty.l1):
                direction = directions.undamped(problem, point, hessian, direction, enough)
            direction = direction if step else lengthened(problem, point, direction)
            if found := line_search(problem, point, direction, 1 if proven else MOST_TRIALS):
                self._watch(point := found)
            stalls += found is None or (not direction.solved and direction.decrement < enough)
            if proven or stopping.is_separated(problem, point):
                return Solution(point, proven, curvature)
            if not factors and (plan.factors or (stalls and plan.factors_last)):
                factors = True
            elif found is None or stalls > MOST_STALLS:
                break
        return Solution(point, False, curvature)

    def _estimate(self, point: Point, effort: int) -> Curvature:
        return estimates.estimate_curvature(
            self._problem, self._plan, point.coefficients, effort, self._rng
        )

    def _enough(self, point: Point) -> float:
        """A decrement that needs no further step."""
        return (self._tolerance or stopping.DECREMENT) * point.value
