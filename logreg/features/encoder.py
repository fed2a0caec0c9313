"""What every encoder does: read new rows as training did, and walk its terms."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from logreg.config.schema import Section
from logreg.data.dataset import Rows
from logreg.data.new_rows import Note
from logreg.errors import Alert, listed
from logreg.features.parts import spreads_of_parts
from logreg.features.terms import Term
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Inputs


class Encoder(Section):
    terms: Sequence[Term]

    @abstractmethod
    def matrix(self, inputs: Inputs) -> Matrix:
        """The terms' features, side by side."""

    @abstractmethod
    def read(self, rows: Any, note: Note) -> Inputs:
        """From memory."""

    @abstractmethod
    def chunks(self, path: Path, note: Note) -> Iterator[Inputs]: ...

    @abstractmethod
    def labelled(self, path: Path, note: Note) -> Rows: ...

    def identifiers(self) -> list[str]:
        """The columns that predictions copy."""
        return []

    def stored_units(self) -> tuple[Floats | float, Floats | float]:
        """As `units`, but of the values that `matrix` stores, which the Keras model takes."""
        return 0.0, 1.0

    @property
    def width(self) -> int:
        return sum(term.width for term in self.terms)

    def names(self) -> list[str]:
        return [name for term in self.terms for name in term.names()]

    def owners(self) -> list[tuple[str, ...]]:
        return [owner for term in self.terms for owner in term.owners()]

    def labels(self) -> list[str]:
        return [label for term in self.terms for label in term.labels()]

    def importances(self, matrix: Matrix, coefficients: Floats) -> dict[tuple[str, ...], float]:
        """For each column, or product of columns: how much its part of the logits varies."""
        return spreads_of_parts(matrix, coefficients, self.owners())

    def units(self) -> tuple[Floats, Floats]:
        centres, spreads = map(np.concatenate, zip(*(t.units() for t in self.terms), strict=True))
        return centres, spreads

    def unseen(self, inputs: Inputs) -> dict[str, int]:
        return {name: n for term in self.terms for name, n in term.unseen(inputs).items() if n}


def own_units(coefficients: Floats, centres: Floats, spreads: Floats) -> Floats:
    kernel = coefficients[:, :-1] / spreads
    return np.concatenate([kernel, coefficients[:, -1:] - kernel @ centres[:, None]], axis=1)


def unseen_levels(counts: dict[str, int]) -> Iterator[Alert]:
    if counts:
        cells = listed(f"{column} ({count:,})" for column, count in counts.items())
        yield Alert(f"Cells with a level unseen in training, scored as the average level: {cells}.")
