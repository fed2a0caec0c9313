"""Numeric columns as they are, with blanks filled in, and indicators of those blanks."""

from collections.abc import Iterator, Sequence
from typing import Literal, Self

import numpy as np

from logreg.data.tables.frame import Frame, by_column
from logreg.errors import counted
from logreg.features.primitives import Addend, Blank, Value
from logreg.features.spread import Spread, means_of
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
        def summary(batch: Sequence[str]) -> Floats:
            values = np.array([as_numbers(own[name]) for name in batch])
            counts = np.count_nonzero(missing := np.isnan(values), axis=1)
            for index in np.flatnonzero(counts).tolist():
                present = values[index, ~missing[index]]
                values[index, missing[index]] = means_of(present) if len(present) else 0.0
            return np.array([len(own) - counts, *Spread.of([values], len(batch))[1:]])

        own, size = frame.own, BATCH_ENTRIES // len(frame) + 1  # Short columns go many at a time.
        batches = [tuple(names[at : at + size]) for at in range(0, len(names), size)]
        results = by_column(summary, batches, len(own), own.storage).values()
        spread = Spread(*np.hstack([np.zeros((3, 0)), *results])).of_all(frame.share, names)
        means, deviations = spread.means.tolist(), np.sqrt(spread.squares / len(frame)).tolist()
        blanks = zip(names, (len(frame) - spread.rows).astype(int).tolist(), strict=True)
        return cls(
            fills=dict(zip(names, means, strict=True)),
            blanks={name: count for name, count in blanks if count},
            centres=[mean if scale else 0.0 for mean in means],
            spreads=[deviation if scale and deviation else 1.0 for deviation in deviations],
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
