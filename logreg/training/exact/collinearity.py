"""Columns that earlier columns already determine."""

import numpy as np

from logreg.runtime.arrays import Floats, Mask

LEAST_OWN_SHARE = 1e-11
"""Of a column's sum of squares, which must be left once earlier columns have explained theirs."""
ROUNDING = 1e-14
"""Of the squares that cancel in what is left. After nearly collinear columns, those are huge."""


def independent(gram: Floats) -> Mask:
    """Which columns to keep. The bias, which is last, counts as the first; then order decides."""
    squares, kept, rank = gram.diagonal(), np.zeros(len(gram), bool), 0
    factor, inverse = np.zeros((2, *gram.shape))
    for column in np.roll(np.arange(len(gram)), 1):
        mix = -factor[:rank, column] @ inverse[:rank]
        mix[column] = 1
        rest = gram[column] - factor[:rank, column] @ factor[:rank]
        if rest[column] > max(LEAST_OWN_SHARE * squares[column], ROUNDING * mix**2 @ squares):
            factor[rank], inverse[rank] = np.array([rest, mix]) / np.sqrt(rest[column])
            kept[column], rank = True, rank + 1
    return kept
