"""Columns that earlier columns already determine."""

import numpy as np

from logreg.runtime.arrays import Floats, Mask

LEAST_OWN_SHARE = 1e-11
"""Of a column's sum of squares, which must be left once earlier columns have explained theirs."""


def independent(gram: Floats) -> Mask:
    """Which columns to keep. The bias, which is last, counts as the first; then order decides."""
    size = len(gram)
    order = np.roll(np.arange(size), 1)
    factor, kept = np.zeros((size, size)), np.zeros(size, bool)
    for rank, column in enumerate(order):
        rest = gram[column] - factor[:rank, column] @ factor[:rank]
        if rest[column] > LEAST_OWN_SHARE * gram[column, column]:
            factor[rank], kept[column] = rest / np.sqrt(rest[column]), True
    return kept
