"""What the L1 penalty adds to the solver: kinks at zero, and the orthants between them."""

from dataclasses import dataclass

import numpy as np

from logreg.runtime.arrays import Floats, Mask
from logreg.training.exact.curvature import Blocks

MOST_ROUNDS = 200


def least_subgradient(coefficients: Floats, gradient: Floats, l1: float) -> Floats:
    """The subgradient of least norm. It is zero exactly at the optimum."""
    if not l1:
        return gradient
    of_penalty = np.where(coefficients, np.copysign(l1, coefficients), -gradient.clip(-l1, l1))
    subgradient = gradient + of_penalty
    subgradient[:, -1] = gradient[:, -1]
    return np.asarray(subgradient)


def movable(coefficients: Floats, subgradient: Floats) -> Mask:
    free: Mask = (coefficients != 0) | (subgradient != 0)
    free[:, -1] = True
    return free


def orthant_of(coefficients: Floats, subgradient: Floats) -> Floats:
    """The sign that each coefficient has or is about to take. Biases get 0, for no constraint."""
    signs: Floats = np.sign(np.where(coefficients, coefficients, -subgradient))
    signs[:, -1] = 0
    return signs


@dataclass(frozen=True, slots=True)
class Orthant:
    signs: Floats
    means: Floats
    """Of the columns, for each output."""

    def projected(self, coefficients: Floats, is_full_step: bool) -> Floats:
        """Those that left it stop at zero, and on a full step the biases make up for that.

        Shorter steps go without, as only then is a short enough one sure to descend.
        """
        cut = np.where(coefficients * self.signs < 0, coefficients, 0)
        if is_full_step:
            cut[:, -1] = -np.vecdot(cut[:, :-1], self.means)
        return coefficients - cut


def first_kink(coefficients: Floats, step: Floats) -> float:
    """A length of the step that takes the first weight just past zero."""
    weights, moves = coefficients[:, :-1], step[:, :-1]
    falling = weights * moves < 0
    return float((-weights[falling] / moves[falling]).min(initial=np.inf)) * (1 + 1e-9)


def linear_change(gradient: Floats, start: Floats, end: Floats, l1: float) -> float:
    """The change in the objective from `start` to `end`, if its smooth part were linear."""
    change = np.vdot(gradient, end - start)
    return float(change + l1 * (np.abs(end) - np.abs(start))[:, :-1].sum() if l1 else change)


def proximal_step(
    hessian: Blocks, start: Floats, gradient: Floats, l1: float, enough: float
) -> tuple[Floats, bool]:
    """Minimise g·d + d·H·d/2 + l1·|start + d|₁ by an active-set method, until the decrement is
    below `enough`. Gives d, and whether that point was reached."""
    point, roots = start, np.sqrt(hessian.diagonal())
    for _ in range(MOST_ROUNDS):
        local = gradient + hessian.times(point - start)
        subgradient = least_subgradient(point, local, l1)
        orthant, free = orthant_of(point, subgradient), _admitted(point, subgradient, roots)
        step = -hessian.solve(subgradient[None], free)[0]
        if -np.vdot(subgradient, step) <= enough and point is not start:
            return point - start, True
        while (backwards := (point == 0) & (step * orthant < 0)).any():
            free = free & ~backwards
            step = -hessian.solve(subgradient[None], free)[0]
        point = _best_along(hessian, point, local, step, orthant, l1)
    return point - start, False


def _admitted(point: Floats, subgradient: Floats, roots: Floats) -> Mask:
    """Admit only the steepest newcomers: all at once can outnumber the rows, and H is singular."""
    violations = np.where(point, 0, np.abs(subgradient) / roots)
    room = max(10, int(np.count_nonzero(point)) // 2)
    least = np.partition(violations, -room, axis=None)[-room] if violations.size > room else 0
    return movable(point, np.where(violations >= least, subgradient, 0))


def _best_along(
    hessian: Blocks, point: Floats, gradient: Floats, step: Floats, orthant: Floats, l1: float
) -> Floats:
    """The first kink along the step is safe. A longer step, cut off at zeros, is often better."""
    crossing = (point + step) * orthant < 0
    if not crossing.any():
        return point + step
    reach = np.divide(point, -step, out=np.full(point.shape, np.inf), where=crossing)
    kinks = np.sort(reach[crossing])
    lengths = [1.0, *kinks[2 ** np.arange(len(kinks).bit_length()) - 1]]
    ends = [np.where(reach <= length, 0, point + length * step) for length in lengths]

    def change(end: Floats) -> float:
        step = end - point
        quadratic = float(np.vdot(step, hessian.times(step))) / 2
        return linear_change(gradient, point, end, l1) + quadratic

    return min(ends, key=change)
