"""Numeric columns: imputation, polynomial terms, scaling, and indicators of missing values."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Self, TypeVar

import numpy as np

from logreg.arrays import Floats, Integers
from logreg.config.schema import Features, Section
from logreg.data.tables.frame import by_column
from logreg.errors import DataError

BATCH_ENTRIES = 2**16

Result = TypeVar("Result")
Product = tuple[str, ...]
Batch = Sequence[Product]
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

        fills, blanks = dict[str, float](), dict[str, int]()
        moments: dict[Product, Moments] = {}

        def summary(batch: Batch) -> tuple[Floats, Integers, list[Moments]]:
            values = _stacked([read(name) for (name,) in batch])
            counts = np.count_nonzero(missing := np.isnan(values), axis=1)
            gappy = np.flatnonzero(counts % rows).tolist()
            means = {index: float(_means(values[index, ~missing[index]])) for index in gappy}
            values = values.copy() if counts.any() else values
            for index in np.flatnonzero(counts).tolist():
                values[index, missing[index]] = means.get(index, 0.0)
            own = _moments(values, batch)
            return np.array([means.get(i, m[0]) for i, m in enumerate(own)]), counts, own

        for batch, (means, counts, own) in _by_batch(summary, [(n,) for n in names], rows):
            fills |= {name: mean for (name,), mean in zip(batch, means.tolist(), strict=True)}
            blanks |= {name: n for (name,), n in zip(batch, counts.tolist(), strict=True) if n}
            moments |= zip(batch, own, strict=True)
        higher = [
            product
            for power in range(2, degree + 1)
            for product in itertools.combinations_with_replacement(expanded, power)
        ]
        for batch, own in _by_batch(lambda b: _moments(_products(read, b, fills), b), higher, rows):
            moments |= zip(batch, own, strict=True)
        return cls(
            fills=fills,
            blanks=blanks,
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
        values = _products(read, self.products, self.fills, result[: len(self.products)])
        values -= np.array(self.centres)[:, None]
        values /= np.array(self.spreads)[:, None]
        for index, name in enumerate(self.blanks, len(self.products)):
            result[index] = np.isnan(read(name))
        return result


def _by_batch(
    function: Callable[[Batch], Result], products: Batch, rows: int
) -> Iterable[tuple[Batch, Result]]:
    """Short columns are worked on many at a time."""
    size = BATCH_ENTRIES // rows + 1
    batches = [tuple(products[at : at + size]) for at in range(0, len(products), size)]
    return by_column(function, batches, rows).items()


def _stacked(columns: list[Floats]) -> Floats:
    return columns[0][None] if len(columns) == 1 else np.array(columns)


def _products(
    read: Reader, products: Batch, fills: dict[str, float], out: Floats | None = None
) -> Floats:
    """Shape (products, rows), with blanks filled in."""
    values = np.empty((len(products), len(read(products[0][0])))) if out is None else out
    for index, product in enumerate(products):
        values[index] = read(product[0])
    for index in np.flatnonzero(np.isnan(values).any(axis=1)).tolist():
        values[index, np.isnan(values[index])] = fills[products[index][0]]
    for index, (_, *others) in enumerate(products):
        for name in others:
            with np.errstate(over="ignore", invalid="ignore"):
                values[index] *= np.where(np.isnan(factor := read(name)), fills[name], factor)
    return values


def _moments(values: Floats, products: Batch) -> list[Moments]:
    with np.errstate(all="ignore"):
        deviations = values - (centres := _means(values))[:, None]
        spreads = np.sqrt(np.mean(np.square(deviations, out=deviations), axis=1))
    if not np.isfinite(spreads).all():
        raise DataError(
            f'The values of "{_term(products[np.isfinite(spreads).argmin()])}" are too large to '
            "square in float64. Divide the column by a constant, or lower features.polynomial."
        )
    return list(zip(centres.tolist(), spreads.tolist(), strict=True))


def _means(values: Floats) -> Floats:
    """Exactly the value of a constant column, so that it centres to exactly zero."""
    return np.asarray(values[..., 0] + np.mean(values - values[..., :1], axis=-1))


def _term(product: tuple[str, ...]) -> str:
    if len(product) == 1:
        return product[0]
    return "*".join(name if n == 1 else f"{name}^{n}" for name, n in Counter(product).items())
