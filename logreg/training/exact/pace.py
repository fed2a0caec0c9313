"""What the solver's progress tells it: when a proof is near, to renew curvature, or to give up."""

import numpy as np

from logreg.training.exact import stopping
from logreg.training.exact.directions import QuasiNewton
from logreg.training.exact.plan import SAMPLE_SHARE, Plan
from logreg.training.exact.problem import Point, Problem
from logreg.training.exact.stopping import DECREMENT, GRADIENT_BOUND, gradient_bound

SLOW = 1 / 8
"""A step that leaves more than this share of the decrement is slow."""
LEAST_STEPS_TO_JUDGE = 5
FLAT = 100
"""A gradient whose bound is within this factor of a proof is close to one."""


def near_below(problem: Problem, plan: Plan, point: Point, tolerance: float | None) -> float:
    """The decrement below which this problem's cheapest proof is likely to succeed."""
    if stopping.is_separated(problem, point):
        return np.inf
    if tolerance:
        return tolerance * point.value
    if plan.sample_rows:
        return 0.6 * stopping.sample_decrement(problem) * SAMPLE_SHARE * point.value
    if plan.is_whole:
        return DECREMENT / 2 * point.value
    if gradient_bound(problem, point) < GRADIENT_BOUND:
        return np.inf
    return DECREMENT * (1e-7 if problem.penalty.l2 else 1e-2) * point.value


def is_flat(problem: Problem, point: Point) -> bool:
    return not problem.penalty.l1 and gradient_bound(problem, point) < FLAT * GRADIENT_BOUND


def provable_nearby(problem: Problem, point: Point, pairs: QuasiNewton) -> Point | None:
    """A point whose gradient should be a proof. L-BFGS would need a few more steps for one."""
    guess = pairs.flattest(point, lambda mix: gradient_bound(problem, mix) <= 0.9 * GRADIENT_BOUND)
    if guess is None:
        return None
    measured = problem.at(guess)
    return measured if gradient_bound(problem, measured) < GRADIENT_BOUND else None


def is_behind(relative_decrement: float, step: int, steps: int) -> bool:
    """Of a steady fall from 1 to `DECREMENT` in `steps`. Later steps seldom make up for that."""
    return step >= LEAST_STEPS_TO_JUDGE and bool(relative_decrement > DECREMENT ** (step / steps))


class Renewal:
    """Estimate the curvature anew after a failed line search, or after a slow step that is due.

    A whole Hessian is cheap and good, so it is due every few steps. The others are due ever more
    rarely, and L-BFGS keeps its pairs across their renewal. It costs about three steps, so none
    is made where the approach `ends_soon`.
    """

    def __init__(self, plan: Plan, is_warm: bool) -> None:
        self._is_whole, self._decrement = plan.is_whole, np.inf
        self._due = 2 if plan.is_whole else 8 if is_warm else 3
        self.effort = 1
        """Multiplies the rows that are sampled."""

    def foreseen(self, decrement: float, steps: int) -> float:
        """A later step's decrement, if each falls by as much as this one's did."""
        rate = min(decrement / self._decrement, 1) if np.isfinite(self._decrement) else 1
        return decrement * rate**steps

    def is_needed(self, step: int, decrement: float, failed: bool, ends_soon: bool) -> bool:
        is_slow = step + 1 >= self._due and decrement > SLOW * self._decrement and not ends_soon
        self._decrement = self._decrement if failed else decrement
        if failed or is_slow:
            self.effort *= 2 if failed or (self._is_whole and step > 10) else 1
            self._due = step + 3 + step // 4 if self._is_whole else int(2.5 * step) + 3
        return failed or is_slow
