"""Means and squared deviations, which add up over pieces of rows and over workers."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from logreg.errors import DataError
from logreg.runtime.arrays import Floats
from logreg.runtime.share import Share


class Spread(NamedTuple):
    """Each by feature."""

    rows: Floats
    means: Floats
    squares: Floats

    @classmethod
    def of(cls, pieces: Iterable[Floats], width: int) -> Spread:
        """Of pieces of shape (features, rows)."""
        total = cls(*np.zeros((3, width)))
        with np.errstate(all="ignore"):
            for values in (piece for piece in pieces if piece.size):
                deviations = values - (means := means_of(values))[:, None]
                rows = np.full(width, float(values.shape[1]))
                total = total.plus(cls(rows, means, np.vecdot(deviations, deviations)))
        return total

    def plus(self, other: Spread) -> Spread:
        rows, gap = self.rows + other.rows, other.means - self.means
        share = other.rows / np.maximum(rows, 1)
        squares = self.squares + other.squares + self.rows * share * gap * gap
        return Spread(rows, self.means + share * gap, squares)

    def of_all(self, share: Share, names: Sequence[str]) -> Spread:
        """Over all the workers."""
        with np.errstate(all="ignore"):
            total = reduce(Spread.plus, share.team.gathered(self))
        if not (is_finite := np.isfinite(total.squares)).all():
            raise DataError(
                f'The values of "{names[int(is_finite.argmin())]}" are too large to square in '
                "float64. Divide the column by a constant, or use a lower power."
            )
        return total


def means_of(values: Floats) -> Floats:
    """Exactly the value of a constant column, so that it centres to exactly zero."""
    return np.asarray(values[..., 0] + np.mean(values - values[..., :1], axis=-1))
