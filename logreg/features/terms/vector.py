"""A column whose cells are vectors, such as embeddings. Each place in them is a numeric feature."""

from typing import Literal, Self

import numpy as np

from logreg.data.tables.frame import Frame
from logreg.errors import counted
from logreg.features.spread import Spread
from logreg.features.terms import Entries, TableTerm
from logreg.runtime.arrays import Floats
from logreg.runtime.threads import spans

PIECE_ROWS = 2**11


class VectorTerm(TableTerm):
    kind: Literal["vector"] = "vector"
    column: str
    fills: list[float]
    """The mean vector, which stands in for a blank."""
    blanks: int
    """In training. If there were any, the last feature marks them."""
    centres: list[float]
    spreads: list[float]

    @classmethod
    def fit(cls, column: str, frame: Frame, scale: bool) -> Self:
        def filled(span: slice) -> Floats:
            values = frame.own.only([column]).take(span)[column]
            return np.asarray(values[~np.isnan(values[:, 0])].T, np.float64)

        pieces, length = spans(len(frame.own), PIECE_ROWS), frame.columns[column].shape[1]
        spread = Spread.of(map(filled, pieces), length).of_all(frame.share, [column] * length)
        means, deviations = spread.means, np.sqrt(spread.squares / len(frame))
        return cls(
            column=column,
            fills=means.tolist(),
            blanks=len(frame) - int(spread.rows[0]),
            centres=(means * scale).tolist(),
            spreads=np.where(scale & (deviations > 0), deviations, 1).tolist(),
        )

    @property
    def width(self) -> int:
        return len(self.fills) + bool(self.blanks)

    def sources(self) -> list[str]:
        return [self.column]

    def names(self) -> list[str]:
        places = [f"{self.column}[{place}]" for place in range(len(self.fills))]
        return places + [f"{self.column} missing"] * bool(self.blanks)

    def units(self) -> tuple[Floats, Floats]:
        marks = bool(self.blanks)
        return np.array(self.centres + [0] * marks), np.array(self.spreads + [1] * marks)

    def filled(self) -> dict[str, int]:
        return {self.column: self.blanks} if self.blanks else {}

    def details(self) -> dict[str, str]:
        blanks = f", {counted(self.blanks, 'blank')} imputed" if self.blanks else ""
        return {self.column: f"{counted(len(self.fills), 'number')}{blanks}"}

    def entries(self, frame: Frame) -> Entries:
        vectors, (centres, spreads) = frame[self.column], self.units()

        def values(span: slice) -> Floats:
            blank = np.isnan(vectors[span, :1])
            filled = np.where(blank, self.fills, vectors[span])
            return np.asarray((np.hstack([filled, blank])[:, : self.width] - centres) / spreads).T

        return Entries(values)
