"""The columns of an array. They stay as stored, and are scaled block by block when used."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np

from logreg.features.primitives import Addend, Value
from logreg.features.terms import Term
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Values

MOST_UNUSED = 2**20
"""Up to this many, unused columns cost little, and the model takes the rows as they are."""


class ArrayTerm(Term):
    kind: Literal["array"] = "array"
    inputs: int
    """The values in a row."""
    columns: list[int] | None = None
    """Those that are features, where most are zero in every training row."""
    divisor: float = 1.0
    means: list[float] | None = None
    deviations: list[float] | None = None
    first_index: int | None = None

    @classmethod
    def fit(cls, values: Values, divisor: float, first_index: int | None, scale: bool) -> Self:
        divisor = 1.0 if scale else divisor
        term = cls(inputs=values.shape[1], divisor=divisor, first_index=first_index)
        if term.inputs > MOST_UNUSED:
            used = np.flatnonzero(Matrix(values).entries_by_column())
            if len(used) and term.inputs - len(used) > MOST_UNUSED:
                term = term.model_copy(update={"columns": used.tolist()})
        if not scale:
            return term
        centres, spreads = term.matrix(values).moments()
        means = centres.tolist() if isinstance(values, np.ndarray) else None  # It would fill zeros.
        deviations = np.where(spreads > 0, spreads, 1).tolist()
        return term.model_copy(update={"means": means, "deviations": deviations})

    @property
    def width(self) -> int:
        return self.inputs if self.columns is None else len(self.columns)

    def sources(self) -> list[str]:
        return [f"x{(self.first_index or 0) + i}" for i in self.columns or range(self.inputs)]

    def names(self) -> list[str]:
        return self.sources()

    def owners(self) -> list[tuple[str, ...]]:
        return [(name,) for name in self.sources()]

    def units(self) -> tuple[Floats, Floats]:
        centres = np.zeros(self.width) if self.means is None else np.array(self.means)
        return centres, np.array(self.deviations or [self.divisor] * self.width)

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        for name, own, centre, spread in zip(self.sources(), kernel.T, *self.units(), strict=True):
            yield Addend(own / spread, (), (Value(name, centre, (), centre),))

    def matrix(self, values: Values) -> Matrix:
        values = values if self.columns is None else values[:, self.columns]
        if self.deviations is None and self.divisor == 1:
            return Matrix(values)
        centres, spreads = self.units()
        if self.means is None:
            return Matrix(values, None, 1 / spreads)
        dense = values if isinstance(values, np.ndarray) else values.toarray()
        return Matrix(dense, centres, 1 / spreads)
