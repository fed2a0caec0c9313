"""Which way to move: by a known Hessian, by L-BFGS, or by conjugate gradients."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import blas

from logreg.runtime.arrays import Floats, Mask
from logreg.training.exact import lasso
from logreg.training.exact.curvature import DAMPING, Blocks, Curvature, Factor
from logreg.training.exact.problem import Point, Problem

MOST_PAIRS, MIXED_PAIRS = 20, 10
MOST_PAIR_ENTRIES = 2**20
"""Beyond this, the pairs cost more time than the passes that they save."""
LEAST_UNEXPLAINED, LEAST_BALANCE = 0.25, 0.25
CREEPING = 0.05
"""The share of a decrement that may be due to damping."""
MOST_CG_STEPS = 1000
CG_EXHAUSTED = 1e-11
"""As a share of a decrement that is enough: where CG ends if no penalty bounds its error."""


@dataclass(frozen=True, slots=True)
class Direction:
    step: Floats
    decrement: float
    """Twice the fall in the objective that the step promises."""
    orthant: lasso.Orthant | None = None
    """If given, coefficients stop at zero instead of leaving it."""
    solved: bool = True
    """Whether the step's equations were solved so exactly that the decrement bounds the gap."""
    fixed: Mask | None = None
    """The zeros that those equations left out."""


def newton_direction(problem: Problem, point: Point, hessian: Blocks, enough: float) -> Direction:
    """d = −H⁻¹g. Under L1, the proximal Newton step, to a thousandth of `enough`."""
    start, l1, solved = point.coefficients, problem.penalty.l1, True
    if l1:
        step, solved = lasso.proximal_step(hessian, start, point.gradient, l1, enough / 1000)
    else:
        step = -hessian.solve(point.gradient[None], None)[0]
    end = problem.identified(start + step)  # L2 would also pay for a shared part in the start.
    decrement = -lasso.linear_change(point.gradient, start, end, l1)
    return Direction(end - start, decrement, None, solved)


def undamped(
    problem: Problem, point: Point, hessian: Blocks, newton: Direction, enough: float
) -> Direction:
    """Damped steps creep among nearly dependent columns. Products H·d from the rows do not."""
    if DAMPING * np.vdot(hessian.diagonal(), newton.step**2) <= CREEPING * newton.decrement:
        return newton
    return conjugate_gradient(problem, point, hessian, enough)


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
        self._problem, size = problem, problem.rows.size
        self._dtype = size.fast_type
        count = np.clip(MOST_PAIR_ENTRIES // np.prod(size.shape), 5, MOST_PAIRS)
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=int(count))

    def remember(self, before: Point, after: Point) -> None:
        s, y = np.empty((2, *after.gradient.shape), self._dtype)
        np.subtract(after.coefficients, before.coefficients, out=s)
        np.subtract(after.gradient, before.gradient, out=y)
        self._pairs.append((s.ravel(), y.ravel(), float(np.vdot(s, y))))

    def forget(self) -> None:
        self._pairs.clear()

    def flattest(self, point: Point, is_enough: Callable[[Point], bool]) -> Floats | None:
        """Where a mix of the latest steps should leave the least gradient, if that `is_enough`."""
        if not (pairs := list(self._pairs)[-MIXED_PAIRS:]):
            return None
        changes = np.array([change for _, change, _ in pairs])
        gradient, shape = point.gradient.ravel().astype(self._dtype), point.gradient.shape
        mix = Factor.of(changes @ changes.T).solve((changes @ gradient)[None])
        mix = self._problem.rows.agreed(mix).astype(self._dtype)
        if not is_enough(replace(point, gradient=(gradient - mix @ changes).reshape(shape))):
            return None
        steps = np.array([step for step, _, _ in pairs])
        return np.asarray(point.coefficients - (mix @ steps).reshape(shape))

    def direction(self, point: Point, curvature: Curvature) -> Direction:
        """The two-loop recursion, with s the change of the coefficients and y of the gradient."""
        gradient, free = _gradient_and_free(self._problem, point)
        inside, pairs = slice(None) if free is None else np.flatnonzero(free), list(self._pairs)
        if free is not None:
            pairs = [(s := pair[0][inside], y := pair[1][inside], float(s @ y)) for pair in pairs]
        pairs = [pair for pair in pairs if pair[2] > 0]
        vector, alphas = np.negative(gradient.ravel()[inside], dtype=self._dtype), []
        add = blas.get_blas_funcs("axpy", [vector])
        for s, y, sy in reversed(pairs):
            alphas.append(s @ vector / sy)
            vector = add(y, vector, a=-alphas[-1])
        blank = np.empty if free is None else np.zeros
        stack = blank((1 + bool(pairs), gradient.size), self._dtype)
        stack[0, inside], stack[1:, inside] = vector, pairs[-1][1] if pairs else 0
        solved = curvature.solve(stack.reshape(-1, *gradient.shape), free)
        vector, *solved_y = (v.ravel()[inside] for v in solved.astype(self._dtype, copy=False))
        if pairs:  # Scaled by sᵀy / yᵀH⁻¹y, to fit the latest pair.
            vector *= pairs[-1][2] / (pairs[-1][1] @ solved_y[0])
        for (s, y, sy), alpha in zip(pairs, reversed(alphas), strict=True):
            vector = add(s, vector, a=alpha - y @ vector / sy)
        step = blank(gradient.shape)
        step.ravel()[inside] = vector
        return _orthant_wise(point, gradient, self._problem.identified(step), free, curvature)


def conjugate_gradient(
    problem: Problem, point: Point, curvature: Curvature, enough: float
) -> Direction:
    """Solves H·d = −g by preconditioned conjugate gradients: one pass for each product with H."""
    gradient, free = _gradient_and_free(problem, point)
    l2, l1, residual = problem.penalty.l2, problem.penalty.l1, -gradient
    step: Floats = np.zeros(gradient.shape)

    columns = None if free is None else np.flatnonzero(free.any(axis=0))
    times = problem.hessian_within(point.coefficients, columns)

    def preconditioned(vector: Floats) -> Floats:
        return problem.identified(curvature.solve(vector[None], free)[0])

    search = preconditioned(residual)
    size = first = float(np.vdot(residual, search))
    for _ in range(MOST_CG_STEPS):
        by_l2 = np.vdot(residual, residual) < l2 * enough / 2 and size < enough / 100
        by_l1 = np.abs(residual).max() * point.value < 1.5 * l1 * enough
        if by_l2 or by_l1 or size <= (CG_EXHAUSTED**2 if l1 else CG_EXHAUSTED) * enough:
            break
        if size < first / 1000 and -np.vdot(gradient, step) > enough:
            break  # Another Newton step will follow, so this one need not be exact.
        product = times(search)
        along = float(np.vdot(search, product))
        if not along > 0:
            step = step if step.any() else search
            break
        step = step + size / along * search
        residual = residual - size / along * (product if free is None else product * free)
        conditioned = preconditioned(residual)
        earlier, size = size, float(np.vdot(residual, conditioned))
        search = conditioned + size / earlier * search
    return replace(_orthant_wise(point, gradient, step, free, curvature), solved=False)


def _gradient_and_free(problem: Problem, point: Point) -> tuple[Floats, Mask | None]:
    gradient = lasso.least_subgradient(point.coefficients, point.gradient, problem.penalty.l1)
    return gradient, lasso.movable(point.coefficients, gradient) if problem.penalty.l1 else None


def _orthant_wise(
    point: Point, gradient: Floats, step: Floats, free: Mask | None, curvature: Curvature
) -> Direction:
    decrement = -float(np.vdot(gradient, step))
    if free is None:
        return Direction(step, decrement)
    signs = lasso.orthant_of(point.coefficients, gradient)
    return Direction(step, decrement, lasso.Orthant(signs, curvature.means))
