"""Numeric columns: imputation, polynomial terms, scaling, and indicators of missing values."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from logreg.arrays import Floats
from logreg.config.schema import Section
from logreg.errors import DataError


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
        cls, columns: Mapping[str, Floats], expanded: list[str], degree: int, standardise: bool
    ) -> Self:
        """`expanded` names the columns that also enter as products, up to `degree`."""
        products: list[tuple[str, ...]] = [(name,) for name in columns]
        for power in range(2, degree + 1):
            products += itertools.combinations_with_replacement(expanded, power)
        fills, blanks = {}, {}
        for name, values in columns.items():
            if count := np.count_nonzero(missing := np.isnan(values)):
                blanks[name], values = int(count), values[~missing]
            fills[name] = _mean(values) if len(values) else 0.0
        unscaled = cls(fills=fills, blanks=blanks, products=products, centres=[], spreads=[])
        centres, spreads = [], []
        for product, values in zip(products, unscaled._products(columns), strict=True):
            with np.errstate(all="ignore"):
                centre = _mean(values)
                spread = float(np.sqrt(np.mean(np.square(values - centre))))
            if not np.isfinite(spread):
                raise DataError(
                    f'The values of "{_term(product)}" are too large to square in float64. '
                    "Divide the column by a constant, or lower features.polynomial."
                )
            centres.append(centre if standardise else 0.0)
            spreads.append(spread if standardise and spread else 1.0)
        return unscaled.model_copy(update={"centres": centres, "spreads": spreads})

    @property
    def width(self) -> int:
        return len(self.products) + len(self.blanks)

    def terms(self) -> list[str]:
        return [*map(_term, self.products), *(f"{name} missing" for name in self.blanks)]

    def features(self, columns: Mapping[str, Floats], rows: int) -> Floats:
        """Shape (width, rows)."""
        result = np.empty((self.width, rows))
        for index, values in enumerate(self._products(columns)):
            np.subtract(values, self.centres[index], out=result[index])
            result[index] /= self.spreads[index]
        for index, name in enumerate(self.blanks, len(self.products)):
            result[index] = np.isnan(columns[name])
        return result

    def _products(self, columns: Mapping[str, Floats]) -> Iterator[Floats]:
        def filled(name: str) -> Floats:
            missing = np.isnan(columns[name])
            return (
                np.where(missing, self.fills[name], columns[name])
                if missing.any()
                else columns[name]
            )

        for first, *others in self.products:
            values = filled(first)
            for name in others:
                with np.errstate(over="ignore"):
                    values = values * filled(name)
            yield values


def _mean(values: Floats) -> float:
    """Exactly the value of a constant column, so that it centres to exactly zero."""
    return float(values[0] + np.mean(values - values[0]))


def _term(product: tuple[str, ...]) -> str:
    return "*".join(name if n == 1 else f"{name}^{n}" for name, n in Counter(product).items())
