"""One numeric column, cut into ranges that are levels. Each holds its upper edge, as in R."""

from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np

from logreg.config.formula import Variable
from logreg.data.tables.frame import Frame
from logreg.features.primitives import Blank, Key, Ranges
from logreg.features.terms import BLANK, REFERENCE, LevelsTerm
from logreg.features.terms.calendar import as_numbers
from logreg.features.terms.value import ValueTerm
from logreg.runtime.arrays import Integers

SLACK = 1e-13
"""A value on an edge stays below it, however another system rounds a date or a logarithm."""
INVERSES = {"log": np.exp, "log1p": np.expm1, "sqrt": np.square}


class BinsTerm(LevelsTerm):
    kind: Literal["bins"] = "bins"
    value: ValueTerm
    edges: list[float]
    has_blanks: bool
    """Then blanks are the last level. Else they count as the training mean."""
    drops_first: bool

    @classmethod
    def fit(cls, variable: Variable, frame: Frame, drop: bool, most_values: int = 0) -> Self:
        """Up to `most_values` different values each get a bin. Empty bins join a neighbour."""
        value, column = ValueTerm.fit(variable, frame), as_numbers(frame[variable.column])
        ordered = np.sort(value.numbers(column[~np.isnan(column)]))
        edges = np.array(variable.edges)
        if np.count_nonzero(np.diff(ordered)) < most_values:
            edges = np.unique(ordered)
        elif variable.count and len(ordered):
            edges = np.quantile(ordered, np.arange(1, variable.count) / variable.count)
        below = np.searchsorted(ordered, edges, "right")
        edges = edges[(np.diff(below, prepend=0) > 0) & (below < len(ordered))]
        edges, has_blanks = edges + SLACK * np.abs(edges), len(ordered) < len(column)
        return cls(value=value, edges=edges.tolist(), has_blanks=has_blanks, drops_first=drop)

    @property
    def title(self) -> str:
        return self.value.label

    @property
    def width(self) -> int:
        return len(self.edges) + 1 + self.has_blanks - self.drops_first

    def sources(self) -> list[str]:
        return self.value.sources()

    def level_names(self) -> list[str]:
        return self._ranges()[self.drops_first :]

    def cells(self) -> dict[str, Any]:
        cells = np.array([*self.edges, self.edges[-1] + 1] if self.edges else [1.0])
        cells -= SLACK * np.abs(cells)
        for name in reversed(self.value.functions):
            cells = INVERSES[name](cells)
        return dict(zip(self._ranges(), [*cells, np.nan], strict=False))

    def baseline(self) -> tuple[str, int]:
        return self._ranges()[0], REFERENCE if self.drops_first else 0

    def codes(self, frame: Frame) -> Integers:
        column = as_numbers(frame[self.value.column])
        codes = np.searchsorted(self.edges, self.value.numbers(column)).astype(np.int32)
        if self.has_blanks:
            codes[np.isnan(column)] = len(self.edges) + 1
        return codes - self.drops_first

    def keys(self) -> tuple[tuple[Key, ...], Integers]:
        ranges, codes = (
            Ranges(self.value.primitive(), tuple(self.edges)),
            np.arange(len(self.edges) + 1) - self.drops_first,
        )
        if not self.has_blanks:
            return (ranges,), codes
        return (Blank(self.value.column), ranges), np.array(
            [codes, np.full(len(codes), self.width - 1)]
        )

    def _ranges(self) -> list[str]:
        digits = next(
            n for n in range(6, 18) if len({f"{e:.{n}g}" for e in self.edges}) == len(self.edges)
        )
        ends = ["-inf", *(f"{edge:.{digits}g}" for edge in self.edges), "inf"]
        return [f"({low}, {high}]" for low, high in pairwise(ends)] + [BLANK] * self.has_blanks
