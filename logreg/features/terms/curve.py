"""One numeric column's freedom to bend: straight between knots, and flat beyond them.

Under L2, equal ramps from each knot to the next make the curve a random walk, which is smooth.
These features are a rotation of those ramps, which L2 does not notice: one ramp over all knots, a
tent over them, a tent over each half, and so on. A row touches only log₂(knots) of them.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from logreg.data.tables.frame import Frame
from logreg.features.primitives import Addend, Blank, Piecewise, Value
from logreg.features.terms import Entries, TableTerm
from logreg.features.terms.calendar import as_numbers
from logreg.runtime.arrays import Floats, Integers

MOST_KNOTS, KNOTS_WITHOUT_TIES = 129, 33
"""Single values can matter only where values repeat."""
TIED_SHARE = 0.005
RISE = 3.0
"""Over the whole range, in units of a standardised column."""


class CurveTerm(TableTerm):
    kind: Literal["curve"] = "curve"
    column: str
    knots: list[float]
    spread: float = 1.0
    """Divides the features, so that under one penalty each column bends as much as it needs."""

    @classmethod
    def fit(cls, column: str, frame: Frame) -> Self:
        """At every value, or of many, at quantiles of the rows and of the different values."""
        values = (values := as_numbers(frame[column]))[~np.isnan(values)]
        distinct, counts = np.unique(values, return_counts=True)
        if len(distinct) > MOST_KNOTS:
            most = MOST_KNOTS if counts.max() > TIED_SHARE * len(values) else KNOTS_WITHOUT_TIES
            shares, ranks = np.linspace(0, 1, most), np.cumsum(counts) / len(values)
            by_rows = np.searchsorted(ranks, shares[::2])
            distinct = distinct[np.union1d(by_rows, (shares[1::2] * len(distinct)).astype(int))]
        return cls(column=column, knots=distinct.tolist() if len(distinct) > 2 else [])

    @property
    def width(self) -> int:
        return max(len(self.knots) - 1, 0)

    @property
    def slots(self) -> int:
        return len(self._tables[0])

    def sources(self) -> list[str]:
        return [self.column]

    def details(self) -> dict[str, str]:
        return {self.column: f"a curve with {len(self.knots)} knots"}

    def names(self) -> list[str]:
        tents = (
            f"{self.column} (curve, knots {low + 1} to {high + 1})" for low, high in self._tents
        )
        return [f"{self.column} (curve, rise)", *tents]

    def units(self) -> tuple[Floats, Floats]:
        return np.zeros(self.width), np.full(self.width, self.spread)

    def at_knots(self) -> Floats:
        """The features, shape (width, knots). A blank has none of them."""
        places, step = np.arange(self.width + 1), RISE / np.sqrt(self.width)
        features = [(places / self.width - 0.5) * RISE]
        for low, high in self._tents:
            peak = (low + high) // 2
            height = step * np.sqrt((peak - low) * (high - peak) / (high - low))
            features.append(np.interp(places, [low, peak, high], [0, height, 0]))
        return np.array(features) / self.spread

    def entries(self, frame: Frame) -> Entries:
        column, knots, (columns, starts, slopes) = frame[self.column], self.knots, self._tables
        numbers, places = as_numbers(column), np.arange(len(knots), dtype=float)

        def located(span: slice) -> tuple[Integers, Floats]:
            """Blanks are at the last knot, whose entries are zero."""
            place = np.interp(numbers[span], knots, places)
            segment = np.fmin(place, self.width - 1).astype(np.intp) + (blank := np.isnan(place))
            return segment, np.where(blank, 0, place - segment)

        def values(span: slice) -> Floats:
            segment, share = located(span)
            return np.asarray(starts.take(segment, axis=1) + slopes.take(segment, axis=1) * share)

        return Entries(values, lambda span: columns.take(located(span)[0], axis=1))

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        heights, knots = (kernel @ self.at_knots()).T, np.array(self.knots)
        slopes = np.pad(np.diff(heights, axis=0) / np.diff(knots)[:, None], ((1, 1), (0, 0)))
        pieces = np.array([slopes, np.vstack([heights[:1], heights])])
        curve = Piecewise(Value(self.column, self.knots[0]), np.append(knots[0], knots), pieces)
        yield Addend(np.outer([1, 0], np.ones(len(kernel))), (Blank(self.column),), (curve,))

    @cached_property
    def _tents(self) -> list[tuple[int, int]]:
        tents = [(0, self.width)]
        for low, high in tents:
            halves = (low, (low + high) // 2), ((low + high) // 2, high)
            tents += [(first, last) for first, last in halves if last - first > 1]
        return tents

    @cached_property
    def _tables(self) -> tuple[Integers, Floats, Floats]:
        """For each slot and segment: the feature, its value where the segment starts, its rise."""
        features = self.at_knots()
        touches = (features[:, :-1] != 0) | (features[:, 1:] != 0)
        columns = np.argsort(~touches, axis=0, kind="stable")[: touches.sum(axis=0).max()]
        starts, ends = (
            np.take_along_axis(f, columns, 0) for f in (features[:, :-1], features[:, 1:])
        )
        tables: Any = [
            np.pad(table, ((0, 0), (0, 1))) for table in (columns, starts, ends - starts)
        ]
        return tables[0].astype(np.int32), tables[1], tables[2]
