"""Which way to move: by a known Hessian, by L-BFGS, or by conjugate gradients."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from logreg.arrays import Floats, Mask
from logreg.training.exact import lasso
from logreg.training.exact.curvature import Blocks, Curvature
from logreg.training.exact.problem import Point, Problem

MOST_PAIRS = 20
MOST_PAIR_ENTRIES = 2**20
"""Beyond this, the pairs cost more time than the passes that they save."""
LEAST_UNEXPLAINED, LEAST_BALANCE = 0.25, 0.25
MOST_CG_STEPS = 1000
CG_SAFETY, CG_SAFETY_WITH_L1 = 1e-11, 1e-4
"""Where L2 does not bound the error of CG, its residual must be this much smaller."""


@dataclass(frozen=True, slots=True)
class Direction:
    step: Floats
    decrement: float
    """Twice the fall in the objective that the step promises."""
    orthant: Floats | None = None
    """If given, coefficients stop at zero instead of leaving it."""
    solved: bool = True
    """Whether the step's equations were solved well enough to trust the decrement."""


def newton_direction(problem: Problem, point: Point, hessian: Blocks, enough: float) -> Direction:
    start, l1, solved = point.coefficients, problem.penalty.l1, True
    if l1:
        step, solved = lasso.proximal_step(hessian, start, point.gradient, l1, enough / 1000)
    else:
        step = -hessian.solve(point.gradient[None], None)[0]
    step = problem.settled(step)
    return Direction(
        step, -lasso.linear_change(point.gradient, start, start + step, l1), None, solved
    )


def lengthened(problem: Problem, point: Point, first: Direction) -> Direction:
    """From a zero kernel, a sigmoid's Newton step is least squares, and its decrement is R².

    Divided by 1 − R² it is the linear discriminant, which is usually a step or two nearer.
    """
    if problem.rows.outputs > 1 or problem.penalty.l1 or point.coefficients[:, :-1].any():
        return first
    if problem.rows.class_shares.min() < LEAST_BALANCE:  # The step already overshoots.
        return first
    return replace(first, step=first.step / max(1 - first.decrement, LEAST_UNEXPLAINED))


class QuasiNewton:
    """L-BFGS, with a `Curvature` as its first guess at the Hessian. Orthant-wise under L1."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        count = np.clip(MOST_PAIR_ENTRIES // np.prod(problem.rows.shape), 5, MOST_PAIRS)
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=int(count))

    def remember(self, before: Point, after: Point) -> None:
        self._pairs.append(
            (after.coefficients - before.coefficients, after.gradient - before.gradient)
        )

    def forget(self) -> None:
        self._pairs.clear()

    def direction(self, point: Point, curvature: Curvature) -> Direction:
        slope, free = _slope_and_free(self._problem, point)
        inside = slice(None) if free is None else np.flatnonzero(free)
        pairs = [(move.ravel()[inside], turn.ravel()[inside]) for move, turn in self._pairs]
        curved = [(move, turn, bend) for move, turn in pairs if (bend := move @ turn) > 0]
        vector, shares = slope.ravel()[inside].copy(), []
        for move, turn, bend in reversed(curved):
            shares.append(move @ vector / bend)
            vector -= shares[-1] * turn
        stack = np.zeros((1 + bool(curved), slope.size))
        stack[:, inside] = [vector, curved[-1][1]] if curved else vector
        solved = curvature.solve(stack.reshape(-1, *slope.shape), free)
        vector, *probe = (v.ravel()[inside] for v in self._problem.settled(solved))
        if curved:
            vector *= curved[-1][2] / (curved[-1][1] @ probe[0])
        for (move, turn, bend), share in zip(curved, reversed(shares), strict=True):
            vector += (share - turn @ vector / bend) * move
        step = np.zeros(slope.shape)
        step.ravel()[inside] = -vector
        return _orthant_wise(point, slope, step, free)


def conjugate_gradient_direction(
    problem: Problem, point: Point, curvature: Curvature, enough: float
) -> Direction:
    """Newton's step without the Hessian written out: one pass for each product."""
    slope, free = _slope_and_free(problem, point)
    l2, residual = problem.penalty.l2, -slope
    step: Floats = np.zeros(slope.shape)

    def preconditioned(vector: Floats) -> Floats:
        return problem.settled(curvature.solve(vector[None], free)[0])

    safety = CG_SAFETY if free is None else CG_SAFETY_WITH_L1
    search = preconditioned(residual)
    size = first = float(np.vdot(residual, search))
    for _ in range(MOST_CG_STEPS):
        bounded = np.vdot(residual, residual) < l2 * enough / 2 and size < enough / 100
        # Under L1, a flat direction runs until it has brought the coefficients to zero.
        flat_gain = 0 if free is None else np.abs(residual * point.coefficients)[:, :-1].sum()
        if solved := bool(bounded or (size <= safety * enough and flat_gain < 4 * enough)):
            break
        if size < first / 1000 and -np.vdot(slope, step) > enough:
            break  # Another Newton step will follow, so this one need not be exact.
        product, _ = problem.hessian_times(point.coefficients, search)
        bend = float(np.vdot(search, product))
        if not bend > 0:
            step = step if step.any() else search
            break
        step = step + size / bend * search
        residual = residual - size / bend * (product if free is None else product * free)
        smoothed = preconditioned(residual)
        earlier, size = size, float(np.vdot(residual, smoothed))
        search = smoothed + size / earlier * search
    return _orthant_wise(point, slope, step, free, solved)


def _slope_and_free(problem: Problem, point: Point) -> tuple[Floats, Mask | None]:
    slope = lasso.steepest(point.coefficients, point.gradient, problem.penalty.l1)
    return slope, lasso.movable(point.coefficients, slope) if problem.penalty.l1 else None


def _orthant_wise(
    point: Point, slope: Floats, step: Floats, free: Mask | None, solved: bool = True
) -> Direction:
    orthant = None if free is None else lasso.orthant_of(point.coefficients, slope)
    return Direction(step, -float(np.vdot(slope, step)), orthant, solved)
