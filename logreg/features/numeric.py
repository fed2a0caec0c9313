"""Numeric columns: imputation, polynomial terms, scaling, and indicators of missing values."""

import itertools
import operator
from collections import Counter
from collections.abc import Callable
from functools import reduce
from typing import Self

import numpy as np

from logreg.arrays import Floats
from logreg.config.schema import Features, Section
from logreg.data.tables.frame import by_column
from logreg.errors import DataError

Reader = Callable[[str], Floats]
"""From a column's name to its values."""
Moments = tuple[float, float]
"""The mean and the population standard deviation."""


class NumericTerms(Section):
    fills: dict[str, float]
    """Each column's training mean, which stands in for a missing value."""
    blanks: dict[str, int]
    """The columns that had missing values in training, and how many. Each gets an indicator."""
    products: list[tuple[str, ...]]
    centres: list[float]
    spreads: list[float]

    @classmethod
    def fit(
        cls, read: Reader, rows: int, names: list[str], expanded: list[str], settings: Features
    ) -> Self:
        """`expanded` names the columns that also enter as products, up to a degree."""
        degree, standardise = settings.polynomial, settings.scale == "standard"

        def summary(name: str) -> tuple[float, int, Moments]:
            missing = np.isnan(values := read(name))
            if not (count := int(np.count_nonzero(missing))):
                moments = _moments(values, (name,))
                return moments[0], 0, moments
            fill = _mean(values[~missing]) if count < len(values) else 0.0
            return fill, count, _moments(np.where(missing, fill, values), (name,))

        summaries = by_column(summary, names, rows)
        fills = {name: fill for name, (fill, _, _) in summaries.items()}
        higher = [
            product
            for power in range(2, degree + 1)
            for product in itertools.combinations_with_replacement(expanded, power)
        ]
        moments: dict[tuple[str, ...], Moments] = {
            (name,): moments for name, (_, _, moments) in summaries.items()
        }
        moments |= by_column(lambda each: _moments(_product(read, each, fills), each), higher, rows)
        return cls(
            fills=fills,
            blanks={name: count for name, (_, count, _) in summaries.items() if count},
            products=list(moments),
            centres=[centre if standardise else 0.0 for centre, _ in moments.values()],
            spreads=[spread if standardise and spread else 1.0 for _, spread in moments.values()],
        )

    @property
    def width(self) -> int:
        return len(self.products) + len(self.blanks)

    def terms(self) -> list[str]:
        return [*map(_term, self.products), *(f"{name} missing" for name in self.blanks)]

    def features(self, read: Reader, rows: int) -> Floats:
        """Shape (width, rows)."""
        result = np.empty((self.width, rows))
        for index, product in enumerate(self.products):
            np.subtract(_product(read, product, self.fills), self.centres[index], out=result[index])
            result[index] /= self.spreads[index]
        for index, name in enumerate(self.blanks, len(self.products)):
            result[index] = np.isnan(read(name))
        return result


def _product(read: Reader, names: tuple[str, ...], fills: dict[str, float]) -> Floats:
    def filled(name: str) -> Floats:
        missing = np.isnan(values := read(name))
        return np.where(missing, fills[name], values) if missing.any() else values

    if len(names) == 1:
        return filled(names[0])
    with np.errstate(over="ignore"):
        return reduce(operator.mul, map(filled, names))


def _moments(values: Floats, product: tuple[str, ...]) -> Moments:
    with np.errstate(all="ignore"):
        deviations = values - (centre := _mean(values))
        spread = float(np.sqrt(np.mean(np.square(deviations, out=deviations))))
    if not np.isfinite(spread):
        raise DataError(
            f'The values of "{_term(product)}" are too large to square in float64. '
            "Divide the column by a constant, or lower features.polynomial."
        )
    return centre, spread


def _mean(values: Floats) -> float:
    """Exactly the value of a constant column, so that it centres to exactly zero."""
    return float(values[0] + np.mean(values - values[0]))


def _term(product: tuple[str, ...]) -> str:
    return "*".join(name if n == 1 else f"{name}^{n}" for name, n in Counter(product).items())
