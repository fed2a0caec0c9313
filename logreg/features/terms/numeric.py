"""Numeric columns as they are, with blanks filled in, and indicators of those blanks."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self

import numpy as np

from logreg.data.tables.frame import Frame, by_column
from logreg.errors import DataError, counted
from logreg.features.primitives import Addend, Blank, Value
from logreg.features.terms import Entries, TableTerm
from logreg.features.terms.calendar import as_numbers
from logreg.runtime.arrays import Floats, Integers

BATCH_ENTRIES = 2**16


class NumericTerm(TableTerm):
    """Many columns together, because a table can have thousands."""

    kind: Literal["numeric"] = "numeric"
    fills: dict[str, float]
    """The columns that are features, and their training means, which stand in for blanks."""
    blanks: dict[str, int]
    """The columns that get an indicator, and how many blanks they had in training."""
    centres: list[float]
    spreads: list[float]

    @classmethod
    def fit(cls, frame: Frame, names: Sequence[str], scale: bool) -> Self:
        def summary(batch: Sequence[str]) -> Iterable[tuple[float, float, int]]:
            values = np.array([as_numbers(frame[name]) for name in batch])
            counts = np.count_nonzero(missing := np.isnan(values), axis=1)
            for index in np.flatnonzero(counts).tolist():
                present = values[index, ~missing[index]]
                values[index, missing[index]] = _means(present) if len(present) else 0.0
            means, deviations = moments_of([values], batch)
            return zip(means.tolist(), deviations.tolist(), counts.tolist(), strict=True)

        size = BATCH_ENTRIES // len(frame) + 1  # Short columns are worked on many at a time.
        batches = [tuple(names[at : at + size]) for at in range(0, len(names), size)]
        results = by_column(summary, batches, len(frame), frame.storage).values()
        summaries = dict(zip(names, itertools.chain(*results), strict=True))
        return cls(
            fills={name: mean for name, (mean, _, _) in summaries.items()},
            blanks={name: count for name, (_, _, count) in summaries.items() if count},
            centres=[mean if scale else 0.0 for mean, _, _ in summaries.values()],
            spreads=[spread if scale and spread else 1.0 for _, spread, _ in summaries.values()],
        )

    def about(self, name: str) -> tuple[Self, Integers]:
        places = [index for index, own in enumerate((*self.fills, *self.blanks)) if own == name]
        scaled = [place for place in places if place < len(self.fills)]
        fills, blanks = (
            {name: own[name]} if name in own else {} for own in (self.fills, self.blanks)
        )
        centres, spreads = ([own[k] for k in scaled] for own in (self.centres, self.spreads))
        own = {"fills": fills, "blanks": blanks, "centres": centres, "spreads": spreads}
        return self.model_copy(update=own), np.array(places)

    def indicators(self) -> Self:
        """Only those."""
        return type(self)(fills={}, blanks=self.blanks, centres=[], spreads=[])

    @property
    def width(self) -> int:
        return len(self.fills) + len(self.blanks)

    def sources(self) -> list[str]:
        return list(self.fills | self.blanks)

    def owners(self) -> list[tuple[str, ...]]:
        return [(name,) for name in (*self.fills, *self.blanks)]

    def names(self) -> list[str]:
        return [*self.fills, *(f"{name} missing" for name in self.blanks)]

    def units(self) -> tuple[Floats, Floats]:
        indicators = len(self.blanks)
        return np.array(self.centres + [0] * indicators), np.array(self.spreads + [1] * indicators)

    def filled(self) -> dict[str, int]:
        return self.blanks

    def details(self) -> dict[str, str]:
        return {name: f"{counted(count, 'blank')} imputed" for name, count in self.blanks.items()}

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        for (name, fill), own, centre, spread in zip(
            self.fills.items(), kernel.T, self.centres, self.spreads, strict=False
        ):
            yield Addend(own / spread, (), (Value(name, fill, (), centre),))
        for name, own in zip(self.blanks, kernel.T[len(self.fills) :], strict=True):
            yield Addend(np.array([0 * own, own]), (Blank(name),))

    def entries(self, frame: Frame) -> Entries:
        numbers = {name: as_numbers(frame[name]) for name in self.sources()}
        centres, spreads = np.array(self.centres)[:, None], np.array(self.spreads)[:, None]
        fills = np.array([*self.fills.values()])[:, None]

        def values(span: slice) -> Floats:
            result = np.empty((self.width, span.stop - span.start))
            for index, name in enumerate(self.fills):
                result[index] = numbers[name][span]
            for index, name in enumerate(self.blanks, len(fills)):
                result[index] = np.isnan(numbers[name][span])
            plain = result[: len(fills)]
            if (blank := np.isnan(plain)).any():
                np.copyto(plain, fills, where=blank)
            plain -= centres
            plain /= spreads
            return result

        return Entries(values)


def is_switch(column: Floats) -> bool:
    """Whether it holds only 0, 1 and blanks."""
    return all(((own == 0) | (own == 1) | np.isnan(own)).all() for own in (column[:99], column))


def moments_of(pieces: Iterable[Floats], names: Sequence[str]) -> tuple[Floats, Floats]:
    """The means and population standard deviations of pieces of shape (features, rows)."""
    count, means, squares = 0, np.zeros(len(names)), np.zeros(len(names))
    with np.errstate(all="ignore"):
        for values in pieces:
            deviations = values - (own := _means(values))[:, None]
            share = values.shape[1] / (count + values.shape[1])
            squares += np.vecdot(deviations, deviations)
            squares += count * share * (own - means) * (own - means)
            count, means = count + values.shape[1], means + share * (own - means)
    if not np.isfinite(squares).all():
        name = names[int(np.isfinite(squares).argmin())]
        raise DataError(
            f'The values of "{name}" are too large to square in float64. Divide the column by a '
            "constant, or use a lower power."
        )
    return means, np.sqrt(squares / count)


def _means(values: Floats) -> Floats:
    """Exactly the value of a constant column, so that it centres to exactly zero."""
    return np.asarray(values[..., 0] + np.mean(values - values[..., :1], axis=-1))
