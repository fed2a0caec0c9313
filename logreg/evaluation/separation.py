"""Which coefficients of an unpenalised fit have no finite estimate.

The solver drives the probabilities that can go to zero far below any that cannot. Leave those
pairs of row and class out: a coefficient that the remaining pairs do not pin down is separated.
"""

import numpy as np

from logreg.arrays import Floats, Mask
from logreg.training.exact.hessians import whole_hessian
from logreg.training.exact.problem import WeightedRows
from logreg.training.exact.solver import SEPARATED_BELOW

VANISHED = 1e-9
VANISHED_A_ROW = 1e-12
"""Rounding in a sum over many rows stops the solver sooner, so the limit grows with the rows."""
FLAT = 1e-11
INVOLVED = 1e-4


def flat_directions(rows: WeightedRows, coefficients: Floats, free: Mask) -> Floats:
    """Directions among the `free` coefficients along which the loss only falls, as rows."""
    residuals, targets = rows.residuals(coefficients), rows.targets(slice(None))
    limit = max(VANISHED, VANISHED_A_ROW * rows.matrix.rows)
    possible = np.abs(residuals) > limit
    if np.abs(residuals).sum(axis=0) @ rows.weights < 2 * SEPARATED_BELOW:
        return np.eye(int(free.sum()))
    if possible.all():
        return np.zeros((0, np.count_nonzero(free)))
    # The remaining classes of a row get equal chances.
    if rows.outputs == 1:
        even = possible * (0.5 - targets)
    else:
        possible |= targets > 0
        even = possible / possible.sum(axis=0) - targets
    hessian = whole_hessian(rows, coefficients, even)[np.ix_(free.ravel(), free.ravel())]
    scale = np.where(hessian.diagonal() > 0, hessian.diagonal(), 1) ** -0.5
    sizes, directions = np.linalg.eigh(hessian * scale * scale[:, None])
    flat = directions[:, sizes < FLAT]
    return np.asarray((flat * (np.linalg.norm(flat, axis=1, keepdims=True) > INVOLVED)).T * scale)
