"""Which coefficients of an unpenalised fit have no finite estimate.

The solver drives the probabilities that can go to zero far below any that cannot. Leave those
pairs of row and class out: a coefficient that the remaining pairs do not pin down is separated.
"""

import numpy as np

from logreg.runtime.arrays import Floats, Mask
from logreg.sums import HostSums
from logreg.sums.row_terms import residuals_of
from logreg.training.exact.stopping import SEPARATED_BELOW

VANISHED = 1e-9
VANISHED_A_ROW = 1e-12
"""Rounding in a sum over many rows stops the solver sooner, so the limit grows with the rows."""
FLAT = 1e-11
INVOLVED = 1e-4


def flat_directions(rows: HostSums, coefficients: Floats, free: Mask) -> Floats:
    """Directions among the `free` coefficients along which the loss only falls, as rows."""
    sizes = np.abs(rows.residuals(coefficients))
    limit = max(VANISHED, VANISHED_A_ROW * rows.size.rows)
    if sizes.sum(axis=0) @ rows.weights < 2 * SEPARATED_BELOW:
        return np.eye(int(free.sum()))
    if sizes.min() > limit:
        return np.zeros((0, np.count_nonzero(free)))

    def even(logits: Floats, targets: Floats) -> Floats:
        """The residuals if the remaining classes of each row had equal chances."""
        possible = np.abs(residuals_of(logits, targets)) > limit
        if len(logits) == 1:
            return np.asarray(possible * (0.5 - targets))
        possible |= targets > 0
        return np.asarray(possible / possible.sum(axis=0) - targets)

    hessian = rows.hessian(coefficients, even)[np.ix_(free.ravel(), free.ravel())]
    scale = np.where(hessian.diagonal() > 0, hessian.diagonal(), 1) ** -0.5
    sizes, directions = np.linalg.eigh(hessian * scale * scale[:, None])
    flat = directions[:, sizes < FLAT]
    return np.asarray((flat * (np.linalg.norm(flat, axis=1, keepdims=True) > INVOLVED)).T * scale)
