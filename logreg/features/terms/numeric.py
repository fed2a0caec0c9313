"""Numeric columns: imputation, polynomial terms, scaling, and indicators of missing values."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal, Self, TypeVar

import numpy as np

from logreg.config.schema import Features
from logreg.data.tables.frame import Frame, by_column
from logreg.data.tables.schema import TableSchema
from logreg.errors import DataError, counted
from logreg.features.terms import Entries, TableTerm
from logreg.features.terms.calendar import as_numbers
from logreg.runtime.arrays import Floats
from logreg.runtime.memory import STREAM_ADVICE, require_memory

MAX_PRODUCTS = 100_000
BATCH_ENTRIES = 2**16

Result = TypeVar("Result")
Product = tuple[str, ...]
Batch = Sequence[Product]
Reader = Callable[[str], Floats]
"""From a column's name to its values."""
Moments = tuple[float, float]
"""The mean and the population standard deviation."""


class NumericTerm(TableTerm):
    """All such columns together, because a table can have thousands."""

    kind: Literal["numeric"] = "numeric"
    fills: dict[str, float]
    """Each column's training mean, which stands in for a missing value."""
    blanks: dict[str, int]
    """The columns that had missing values in training, and how many. Each gets an indicator."""
    products: list[tuple[str, ...]]
    centres: list[float]
    spreads: list[float]

    @classmethod
    def fit(cls, frame: Frame, table: TableSchema, settings: Features) -> Self:
        degree, standardise, rows = settings.polynomial, settings.scale == "standard", len(frame)
        expanded = table.having("numeric")
        if (count := math.comb(len(expanded) + degree, degree)) > MAX_PRODUCTS:
            raise DataError(
                f"features.polynomial: degree {degree} of {len(expanded):,} columns makes "
                f"{count - 1:,} terms, and the limit is {MAX_PRODUCTS:,}. Lower it."
            )
        if not frame.storage.on_disk:
            require_memory(8 * rows * count, "The numeric features", STREAM_ADVICE)
        names = expanded + table.having("date", "time of day")

        def read(name: str) -> Floats:
            return as_numbers(frame[name])

        def summary(batch: Batch) -> list[tuple[float, int, Moments]]:
            values = np.array([read(name) for (name,) in batch])
            counts, means = np.count_nonzero(missing := np.isnan(values), axis=1), {}
            for index in np.flatnonzero(counts).tolist():
                present = values[index, ~missing[index]]
                means[index] = float(_means(present)) if len(present) else 0.0
                values[index, missing[index]] = means[index]
            own = enumerate(_moments(values, batch))
            return [(means.get(index, each[0]), int(counts[index]), each) for index, each in own]

        summaries = _by_batch(summary, [(name,) for name in names], frame)
        fills = {name: fill for (name,), (fill, _, _) in summaries.items()}
        blanks = {name: count for (name,), (_, count, _) in summaries.items() if count}
        moments = {product: own for product, (_, _, own) in summaries.items()}
        powers = (
            itertools.combinations_with_replacement(expanded, k + 1) for k in range(1, degree)
        )
        higher = list(itertools.chain(*powers))
        moments |= _by_batch(lambda b: _moments(_products(read, b, fills), b), higher, frame)
        centres = [centre if standardise else 0.0 for centre, _ in moments.values()]
        spreads = [spread if standardise and spread else 1.0 for _, spread in moments.values()]
        return cls(
            fills=fills, blanks=blanks, products=[*moments], centres=centres, spreads=spreads
        )

    @property
    def width(self) -> int:
        return len(self.products) + len(self.blanks)

    @property
    def slots(self) -> int:
        return self.width

    def sources(self) -> list[str]:
        return list(self.fills)

    def names(self) -> list[str]:
        return [*map(_term, self.products), *(f"{name} missing" for name in self.blanks)]

    def units(self) -> tuple[Floats, Floats]:
        indicators = len(self.blanks)
        return np.array(self.centres + [0] * indicators), np.array(self.spreads + [1] * indicators)

    def details(self) -> dict[str, str]:
        return {name: f"{counted(count, 'blank')} imputed" for name, count in self.blanks.items()}

    def entries(self, frame: Frame) -> Entries:
        numbers = {name: as_numbers(frame[name]) for name in self.sources()}
        centres, spreads = np.array(self.centres)[:, None], np.array(self.spreads)[:, None]

        def values(span: slice) -> Floats:
            result = np.empty((self.width, span.stop - span.start))
            products = result[: len(self.products)]
            _products(lambda name: numbers[name][span], self.products, self.fills, products)
            products -= centres
            products /= spreads
            for index, name in enumerate(self.blanks, len(self.products)):
                result[index] = np.isnan(numbers[name][span])
            return result

        return Entries(values)


def _by_batch(
    function: Callable[[Batch], list[Result]], products: Batch, frame: Frame
) -> dict[Product, Result]:
    """Short columns are worked on many at a time."""
    size = BATCH_ENTRIES // len(frame) + 1
    batches = [tuple(products[at : at + size]) for at in range(0, len(products), size)]
    results = by_column(function, batches, len(frame), frame.storage).values()
    return dict(zip(products, itertools.chain(*results), strict=True))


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
