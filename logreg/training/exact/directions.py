"""Which way to move: by a known Hessian, by L-BFGS, or by conjugate gradients."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from logreg.runtime.arrays import Floats, Mask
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
    fixed: Mask | None = None
    """The zeros that those equations left out."""


def newton_direction(problem: Problem, point: Point, hessian: Blocks, enough: float) -> Direction:
    """d = −H⁻¹g. Under L1, the proximal Newton step, to a thousandth of `enough`."""
    start, l1, solved = point.coefficients, problem.penalty.l1, True
    if l1:
        step, solved = lasso.proximal_step(hessian, start, point.gradient, l1, enough / 1000)
    else:
        step = -hessian.solve(point.gradient[None], None)[0]
    step = problem.identified(step)
    decrement = -lasso.linear_change(point.gradient, start, start + step, l1)
    return Direction(step, decrement, None, solved)


def lengthened(problem: Problem, point: Point, first: Direction) -> Direction:
    """From a zero kernel, a sigmoid's Newton step is least squares, and its decrement is R².

    Divided by 1 − R² it is the linear discriminant, which saves a small fit an eighth of its time.
    """
    is_from_zero = len(first.step) == 1 and not point.coefficients[:, :-1].any()
    overshoots = problem.rows.size.class_shares.min() < LEAST_BALANCE
    if not is_from_zero or problem.penalty.l1 or overshoots:
        return first
    return replace(first, step=first.step / max(1 - first.decrement, LEAST_UNEXPLAINED))


class QuasiNewton:
    """L-BFGS, with a `Curvature` as its first guess at the Hessian. Orthant-wise under L1."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        count = np.clip(MOST_PAIR_ENTRIES // np.prod(problem.rows.size.shape), 5, MOST_PAIRS)
        self._pairs: deque[tuple[Floats, Floats]] = deque(maxlen=int(count))

    def remember(self, before: Point, after: Point) -> None:
        s, y = after.coefficients - before.coefficients, after.gradient - before.gradient
        self._pairs.append((s, y))

    def forget(self) -> None:
        self._pairs.clear()

    def direction(self, point: Point, curvature: Curvature) -> Direction:
        """The two-loop recursion, with s the change of the coefficients and y of the gradient."""
        gradient, free = _gradient_and_free(self._problem, point)
        inside = slice(None) if free is None else np.flatnonzero(free)
        restricted = [(s.ravel()[inside], y.ravel()[inside]) for s, y in self._pairs]
        pairs = [(s, y, sy) for s, y in restricted if (sy := s @ y) > 0]
        vector, alphas = gradient.ravel()[inside].copy(), []
        for s, y, sy in reversed(pairs):
            alphas.append(s @ vector / sy)
            vector -= alphas[-1] * y
        stack = np.zeros((1 + bool(pairs), gradient.size))
        stack[:, inside] = [vector, pairs[-1][1]] if pairs else vector
        solved = curvature.solve(stack.reshape(-1, *gradient.shape), free)
        vector, *solved_y = (v.ravel()[inside] for v in self._problem.identified(solved))
        if pairs:  # Scaled by sᵀy / yᵀH⁻¹y, to fit the latest pair.
            vector *= pairs[-1][2] / (pairs[-1][1] @ solved_y[0])
        for (s, y, sy), alpha in zip(pairs, reversed(alphas), strict=True):
            vector += (alpha - y @ vector / sy) * s
        step = np.zeros(gradient.shape)
        step.ravel()[inside] = -vector
        return _orthant_wise(point, gradient, step, free)


def conjugate_gradient(
    problem: Problem, point: Point, curvature: Curvature, enough: float
) -> Direction:
    """Solves H·d = −g by preconditioned conjugate gradients: one pass for each product with H."""
    gradient, free = _gradient_and_free(problem, point)
    l2, residual = problem.penalty.l2, -gradient
    step: Floats = np.zeros(gradient.shape)

    def preconditioned(vector: Floats) -> Floats:
        return problem.identified(curvature.solve(vector[None], free)[0])

    safety = CG_SAFETY if free is None else CG_SAFETY_WITH_L1
    search = preconditioned(residual)
    size = first = float(np.vdot(residual, search))
    for _ in range(MOST_CG_STEPS):
        bounded = np.vdot(residual, residual) < l2 * enough / 2 and size < enough / 100
        # Under L1, a flat direction runs until it has brought the coefficients to zero.
        flat_gain = 0 if free is None else np.abs(residual * point.coefficients)[:, :-1].sum()
        if solved := bool(bounded or (size <= safety * enough and flat_gain < 4 * enough)):
            break
        if size < first / 1000 and -np.vdot(gradient, step) > enough:
            break  # Another Newton step will follow, so this one need not be exact.
        product, _ = problem.hessian_times(point.coefficients, search)
        along = float(np.vdot(search, product))
        if not along > 0:
            step = step if step.any() else search
            break
        step = step + size / along * search
        residual = residual - size / along * (product if free is None else product * free)
        conditioned = preconditioned(residual)
        earlier, size = size, float(np.vdot(residual, conditioned))
        search = conditioned + size / earlier * search
    return _orthant_wise(point, gradient, step, free, solved)


def _gradient_and_free(problem: Problem, point: Point) -> tuple[Floats, Mask | None]:
    gradient = lasso.least_subgradient(point.coefficients, point.gradient, problem.penalty.l1)
    return gradient, lasso.movable(point.coefficients, gradient) if problem.penalty.l1 else None


def _orthant_wise(
    point: Point, gradient: Floats, step: Floats, free: Mask | None, solved: bool = True
) -> Direction:
    orthant = None if free is None else lasso.orthant_of(point.coefficients, gradient)
    return Direction(step, -float(np.vdot(gradient, step)), orthant, solved)
