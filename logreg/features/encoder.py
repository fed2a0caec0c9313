"""What every encoder does: read new rows as training did, and walk its terms."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from logreg.config.schema import Section
from logreg.config.sources import Paths
from logreg.data.dataset import Rows
from logreg.data.new_rows import Note
from logreg.errors import Alert, listed
from logreg.features.parts import spreads_of_parts
from logreg.features.terms import Term
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Inputs, Integers


@dataclass(frozen=True)
class Varying:
    """The features that depend on one column."""

    features: Integers
    sources: list[str]
    matrix: Callable[[Inputs, Any], Matrix]
    """Of rows whose column is replaced: by other cells, or by one number or level for all."""
    is_line: bool


class Encoder(Section):
    terms: Sequence[Term]

    @abstractmethod
    def matrix(self, inputs: Inputs) -> Matrix:
        """The terms' features, side by side, of the rows that this worker holds."""

    @abstractmethod
    def read(self, rows: Any, note: Note) -> Inputs:
        """From memory."""

    @abstractmethod
    def chunks(self, source: Paths, note: Note) -> Iterator[Inputs]: ...

    @abstractmethod
    def labelled(
        self, source: Any, score: Callable[[Inputs], None], note: Note, by: Sequence[str]
    ) -> tuple[Rows, Integers]:
        """From a path or from memory. Also gives the numbers of the rows that `score` was given."""

    @abstractmethod
    def column(self, inputs: Inputs, name: str) -> Any: ...

    @abstractmethod
    def take(self, inputs: Inputs, rows: Integers | slice, names: Sequence[str] = ()) -> Inputs:
        """Some rows, with at least the named columns."""

    @abstractmethod
    def varying(self, name: str, smoothly: bool = False) -> Varying:
        """`smoothly` leaves out the levels that are made from the column."""

    def row_names(self, source: Paths) -> list[str]:
        """Where each row is a file, their names."""
        return []

    def offset_columns(self) -> list[str]:
        return []

    def offset_values(self, inputs: Inputs) -> list[Floats]:
        return []

    def levels_of(self, name: str) -> dict[str, Any]:
        """A cell for each of the column's levels, by its feature's name. The reference is first."""
        return {}

    def is_bounded(self, name: str) -> bool:
        """Whether a formula takes a logarithm or a root of the column."""
        return False

    def mean_parts(
        self,
        name: str,
        inputs: Inputs,
        values: Sequence[Any],
        kernel: Floats,
        smoothly: bool = False,
    ) -> Floats:
        """The mean of a column's part of the logits, with it at each value: (outputs, values)."""
        varying = self.varying(name, smoothly)
        means = [np.asarray(varying.matrix(inputs, v).values.mean(axis=0)).ravel() for v in values]
        return np.asarray(kernel[:, varying.features] @ np.transpose(means))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.sources()))

    def spans(self) -> list[tuple[Term, slice]]:
        """Each term, and the positions of its features."""
        edges = np.cumsum([0, *(term.width for term in self.terms)]).tolist()
        return [
            (term, slice(*ends)) for term, ends in zip(self.terms, pairwise(edges), strict=True)
        ]

    def identifiers(self) -> list[str]:
        """The columns that predictions copy."""
        return []

    def stored_units(self) -> tuple[Floats | float, Floats | float]:
        """As `units`, but of the values that `matrix` stores, which the Keras model takes."""
        return 0.0, 1.0

    @property
    def target(self) -> str | None:
        return None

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
