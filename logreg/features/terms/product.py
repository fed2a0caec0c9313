"""Products of numeric features and of levels: a formula's terms, polynomials, and pairs."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy import sparse

from logreg.data.tables.frame import Frame
from logreg.errors import ConfigError, DataError
from logreg.features.primitives import Addend
from logreg.features.spread import Spread
from logreg.features.terms import UNSEEN, Entries, LevelsTerm, TableTerm
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.value import ValueTerm
from logreg.runtime.arrays import Array, Floats, Integers, Values
from logreg.runtime.threads import spans

MOST_NUMERIC_FEATURES, MOST_CELLS, MOST_EXPORTED_CELLS = 5000, 2**62, 4_000_000
FEW_CELLS = 1000
"""Of more, only those that repeat get a feature, and an unseen level gets none."""
PIECE_ENTRIES = 2**20

Factor = Annotated[ValueTerm | CategoricalTerm | BinsTerm, Field(discriminator="kind")]


class ProductTerm(TableTerm):
    """A feature for each combination of the numeric factors' features, in each cell of levels."""

    kind: Literal["product"] = "product"
    label: str
    factors: list[Factor]
    cells: list[int]
    """The combinations of levels that training had, by their position in the table of all."""
    centres: list[float]
    spreads: list[float]
    """For each combination of numeric features."""
    is_pair: bool = False
    """Whether `features.pairs` chose it."""

    @classmethod
    def fit(
        cls,
        label: str,
        factors: Sequence[Factor],
        frame: Frame,
        scale: bool,
        most_cells: int | None,
    ) -> Self:
        """Without `most_cells`, a cell with a single row is kept too."""
        term = cls(label=label, factors=[*factors], cells=[0], centres=[0], spreads=[1])
        count, possible = (math.prod(f.width for f in own) for own in (term.numeric, term.levels))
        if count > MOST_NUMERIC_FEATURES or possible > MOST_CELLS:
            raise DataError(
                f"features.formula: {label} makes {count * possible:,} features. The limit is "
                f"{MOST_NUMERIC_FEATURES:,} for each combination of levels. Cross fewer columns."
            )
        cells, spreads = np.zeros(1, int), np.ones(count)
        centres: Floats = np.zeros(count)
        if term.levels:
            cells, sizes = np.unique(
                frame.share.joined(term._cell_of(term._codes(frame.own))), return_counts=True
            )
            least = 2 if most_cells and possible > FEW_CELLS else 1
            cells, sizes = (each[(cells >= 0) & (sizes >= least)] for each in (cells, sizes))
            cells = np.sort(cells[np.argsort(-sizes, kind="stable")[:most_cells]])
        if term.numeric:
            pieces = map(term._numbers(frame.own), spans(len(frame.own), PIECE_ENTRIES // count))
            _, means, squares = Spread.of(pieces, count).of_all(frame.share, [label] * count)
            deviations = np.sqrt(squares / len(frame))
            spreads = np.where(deviations > 0, deviations, 1) if scale else spreads
            centres = means if scale and not term.levels else centres  # It would fill other cells.
        fitted: Any = {
            "cells": cells.tolist(),
            "centres": centres.tolist(),
            "spreads": spreads.tolist(),
        }
        return cls(label=label, factors=term.factors, **fitted)

    @cached_property
    def numeric(self) -> list[ValueTerm]:
        return [factor for factor in self.factors if isinstance(factor, ValueTerm)]

    @cached_property
    def levels(self) -> list[LevelsTerm]:
        return [factor for factor in self.factors if isinstance(factor, LevelsTerm)]

    @property
    def width(self) -> int:
        return len(self.spreads) * len(self.cells)

    @property
    def slots(self) -> int:
        return len(self.spreads) if self.cells else 0

    def sources(self) -> list[str]:
        return list(dict.fromkeys(name for factor in self.factors for name in factor.sources()))

    def labels(self) -> list[str]:
        return [self.label] * self.width

    def names(self) -> list[str]:
        if self.width == 1 and not self.levels:
            return [self.label]
        names, is_numeric = (
            [f.names() for f in self.factors],
            [f in self.numeric for f in self.factors],
        )

        def name(*positions: Sequence[int]) -> str:
            numeric, levels = map(iter, positions)
            pairs = zip(names, is_numeric, strict=True)
            return ":".join(own[next(numeric if kind else levels)] for own, kind in pairs)

        combinations = itertools.product(*(range(factor.width) for factor in self.numeric))
        return [
            *itertools.starmap(name, itertools.product(combinations, self.cell_codes.T.tolist()))
        ]

    def units(self) -> tuple[Floats, Floats]:
        return np.repeat(self.centres, len(self.cells)), np.repeat(self.spreads, len(self.cells))

    def unseen(self, inputs: Frame) -> dict[str, int]:
        return {name: n for factor in self.levels for name, n in factor.unseen(inputs).items()}

    @cached_property
    def cell_codes(self) -> Integers:
        """Shape (factors of levels, cells)."""
        shape = [max(factor.width, 1) for factor in self.levels] or [1]
        return np.array(np.unravel_index(np.array(self.cells, int), shape))

    def entries(self, frame: Frame) -> Entries:
        centres, spreads = np.array(self.centres)[:, None], np.array(self.spreads)[:, None]
        numbers = self._numbers(frame)
        if not self.levels:
            return Entries(lambda span: (numbers(span) - centres) / spreads)
        cells, cell = np.append(self.cells, -2), self._cell_of(codes := self._codes(frame))
        columns = np.minimum(np.searchsorted(cells[:-1], cell), len(self.cells) - 1).astype(
            np.int32
        )
        is_kept, firsts = cells[columns] == cell, np.arange(self.slots)[:, None] * len(self.cells)
        others = None
        if self._mixes(codes):
            mixed, factors = self._mixtures(codes), numbers(slice(0, len(frame))) / spreads
            others = sparse.hstack([mixed.multiply(row[:, None]) for row in factors], "csr")
        return Entries(
            lambda span: numbers(span) / spreads * is_kept[span],
            lambda span: firsts + columns[span],
            others,
        )

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        described = [factor.keys() for factor in self.levels]
        shape = [size for _, codes in described for size in codes.shape]
        if math.prod(shape) > MOST_EXPORTED_CELLS:
            raise ConfigError(
                f"The term {self.label} has {math.prod(shape):,} combinations of levels, and the "
                f"limit for raw columns is {MOST_EXPORTED_CELLS:,}. Use --inputs encoded."
            )
        codes = [
            grid.ravel() for grid in np.meshgrid(*(codes for _, codes in described), indexing="ij")
        ]
        features = self._by_cell(codes) if codes else np.ones((1, 1))
        keys, by_slot = (
            tuple(key for own, _ in described for key in own),
            kernel.reshape(len(kernel), self.slots, -1),
        )
        for slot, factors in enumerate(
            itertools.product(*(f.factors() for f in self.numeric)) if self.cells else ()
        ):
            table = (features @ by_slot[:, slot].T / self.spreads[slot]).reshape(
                *shape, len(kernel)
            )
            yield from (Addend(table, keys, factors), Addend(-table * self.centres[slot], keys))

    def _by_cell(self, codes: list[Integers]) -> Values:
        """Shape (rows, cells), sparse."""
        cell = self._cell_of(codes)
        rows = np.flatnonzero(np.isin(cell, self.cells))
        entries = np.ones(len(rows)), (rows, np.searchsorted(self.cells, cell[rows]))
        known = sparse.csr_array(entries, (len(cell), len(self.cells)))
        return known + self._mixtures(codes) if self._mixes(codes) else known

    def _mixes(self, codes: list[Integers]) -> bool:
        return 0 < len(self.cells) <= FEW_CELLS and any(UNSEEN in own for own in codes)

    def _shares_of_cells(self, codes: Array) -> Floats:
        """From codes, shape (factors, rows), to (rows, cells). An unseen level is a mixture."""
        shares = np.ones((codes.shape[1], len(self.cells)))
        for factor, own, of_cells in zip(self.levels, codes, self.cell_codes, strict=True):
            average = (own == UNSEEN)[:, None] * factor.mixture()[of_cells]
            shares *= (own[:, None] == of_cells) + average
        return shares

    def _mixtures(self, codes: list[Integers]) -> Values:
        rows = np.flatnonzero(reduce(np.logical_or, (own == UNSEEN for own in codes)))
        kinds, kind = np.unique([own[rows] for own in codes], axis=1, return_inverse=True)
        shape = len(codes[0]), kinds.shape[1]
        picks = sparse.csr_array((np.ones(len(rows)), (rows, kind.ravel())), shape)
        return picks @ sparse.csr_array(self._shares_of_cells(kinds))

    def _codes(self, frame: Frame) -> list[Integers]:
        return [factor.codes(frame) for factor in self.levels]

    def _cell_of(self, codes: list[Integers]) -> Integers:
        """−1 for a row with a level that has no feature."""
        cell = np.zeros(len(codes[0]), np.int64)
        for factor, own in zip(self.levels, codes, strict=True):
            cell = np.where((cell < 0) | (own < 0), -1, cell * factor.width + own)
        return cell

    def _numbers(self, frame: Frame) -> Callable[[slice], Floats]:
        readers = [values for factor in self.numeric if (values := factor.entries(frame).values)]

        def numbers(span: slice) -> Floats:
            product = np.ones((1, span.stop - span.start))
            with np.errstate(over="ignore", invalid="ignore"):
                for values in readers:
                    product = np.concatenate(product[:, None] * values(span))
            return product

        return numbers
