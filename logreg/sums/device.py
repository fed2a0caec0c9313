"""`RowSums` over dense rows on an accelerator. Only sums come back, never anything by row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from logreg.runtime.arrays import Array, Floats, Integers, Mask
from logreg.strategies import Devices
from logreg.sums import device_kernels as kernels
from logreg.sums import device_rows, row_terms
from logreg.sums.device_rows import DeviceRows, Piece
from logreg.sums.host import HostSums
from logreg.sums.protocol import Chances, Moments, Size
from logreg.sums.row_terms import RowTerm

LEAST_PADDED = 64
"""Lists of coefficients are padded to this times a power of two, so that few sizes are compiled."""


@dataclass(frozen=True, eq=False)
class DeviceSums:
    """Samples, folds and sets of columns are lists of numbers, so no row is ever copied."""

    source: DeviceRows
    rows: Integers
    kept: Integers
    """The columns, with the bias last."""
    labels: Integers
    weights: Floats
    outputs: int
    fast_type: Any
    luck: Floats | None = None
    sure: float = 0.0
    """Of a sample by curvature: the curvature from which a row is sure to be drawn."""

    @classmethod
    def of(cls, host: HostSums, devices: Devices) -> Self:
        matrix, dtype = host.matrix, host.size.fast_type
        source = DeviceRows(matrix, host.outputs, devices)
        everything = np.arange(matrix.rows), np.arange(matrix.width + 1)
        return cls(source, *everything, host.labels, host.weights, host.outputs, dtype)

    @cached_property
    def size(self) -> Size:
        rows, shape = len(self.rows), (self.outputs, len(self.kept))
        return Size(rows, rows * (shape[1] - 1), shape, self.fast_type, self.by_class(np.asarray))

    def sum(self, term: RowTerm, coefficients: Floats, dtype: Any = np.float64) -> tuple[Any, Any]:
        total, *parts = self._add_up(kernels.sums, term, coefficients, dtype)
        return total[()], self._outward(np.hstack(parts)) if parts else None

    def moments(self, term: RowTerm, coefficients: Floats, keep: bool = False) -> Moments:
        total, *sums = self._add_up(kernels.moments, term, coefficients, np.float64)
        first, second = (self._outward(np.hstack([each, total])) for each in sums)
        return Moments(first, second * self._scale, np.empty((self.outputs, 0)), term, coefficients)

    def hessian(self, coefficients: Floats) -> Floats:
        return self.hessian_among(coefficients, np.ones(coefficients.shape, bool))

    def hessian_among(self, coefficients: Floats, inside: Mask, dtype: Any = np.float64) -> Floats:
        outputs, columns = np.nonzero(inside)
        if self.outputs == 1:
            return self._gram(row_terms.curvatures, coefficients, np.ones(1, dtype), columns)
        return self._square(kernels.hessian, None, coefficients, dtype, columns, _padded(outputs))

    def grams(self, curvatures: Moments, rates: Floats, rng: Any, dtype: Any) -> list[Floats]:
        pairs = zip(rates, np.eye(self.outputs, dtype=dtype), strict=False)
        return [self._drawn(rate, 1 / 4, rng)._mixed_gram(curvatures, mix) for rate, mix in pairs]

    def pooled_gram(self, curvatures: Moments, dtype: Any) -> Floats:
        return self._mixed_gram(curvatures, np.ones(self.outputs, dtype))

    def by_curvature(self, curvatures: Moments, rate: float, rng: Any) -> Self:
        return self._drawn(rate, 1 / 4 if self.outputs == 1 else 1, rng)

    def _drawn(self, rate: float, most_variance: float, rng: Any) -> Self:
        """The rows that may be drawn. The kernels, which know their curvature, drop the rest."""
        luck = rng.random(len(self.rows))
        possible = luck < rate * most_variance * self.weights
        return replace(self.where(possible), luck=luck[possible], sure=1 / rate)

    def sample(self, chances: Chances, rng: Any) -> tuple[Self, Self]:
        own = chances(self.labels, self.weights)
        drawn = self.where(chosen := rng.random(len(self.rows)) < own)
        return drawn, replace(drawn, weights=drawn.weights / np.minimum(own[chosen], 1.0))

    def excess_lengths(self) -> Floats | float:
        return 1.0  # They would save a pass or two, and cost the compiling of a kernel.

    def weighted(self, factor: float, chosen: Mask | None = None) -> Self:
        return replace(self, weights=self.weights * factor * (1 if chosen is None else chosen))

    def where(self, chosen: Mask) -> Self:
        own = self.rows[chosen], self.labels[chosen], self.weights[chosen]
        return replace(self, rows=own[0], labels=own[1], weights=own[2])

    def columns(self, chosen: Integers) -> Self:
        return replace(self, kept=self.kept[np.append(chosen, -1)])

    def entries_by_column(self) -> Integers:
        return np.full(len(self.kept) - 1, len(self.rows))

    def by_class(self, of_weights: Callable[[Floats], Array], chosen: Mask | None = None) -> Floats:
        return row_terms.by_class(of_weights(self.weights), self.labels, self.outputs, chosen)

    def agreed(self, array: Floats) -> Floats:
        return array

    @cached_property
    def _pieces(self) -> list[Piece]:
        luck = np.zeros(len(self.rows)) if self.luck is None else self.luck
        offsets = [] if (all_ := self.source.matrix.offsets) is None else [all_[self.rows]]
        by_row = self.labels.astype(np.int32), self.weights, luck, *offsets
        return self.source.pieces(self.rows, *by_row)

    @cached_property
    def _scale(self) -> Floats:
        matrix = self.source.matrix
        return matrix.scaled(np.ones(matrix.width + 1))[self.kept]

    def _outward(self, sums: Floats) -> Floats:
        return np.ascontiguousarray(sums[:, self.kept] * self._scale)

    def _mixed_gram(self, curvatures: Moments, mix: Floats) -> Floats:
        return self._gram(curvatures.term, curvatures.coefficients, mix, np.arange(len(self.kept)))

    def _gram(self, term: RowTerm, coefficients: Floats, mix: Floats, columns: Integers) -> Floats:
        return self._square(kernels.gram, term, coefficients, mix.dtype, columns, mix)

    def _square(
        self,
        kernel: Any,
        term: RowTerm | None,
        coefficients: Floats,
        dtype: Any,
        columns: Integers,
        extra: Array,
    ) -> Floats:
        stored, scale = _padded(self.kept[columns]), self._scale[columns]
        sure = np.array(self.sure, dtype)
        (square,) = self._add_up(kernel, term, coefficients, dtype, sure, stored, extra)
        return np.asarray(square[: len(scale), : len(scale)] * scale * scale[:, None], dtype)

    def _add_up(
        self, kernel: Any, term: RowTerm | None, coefficients: Floats, dtype: Any, *extras: Array
    ) -> list[Floats]:
        """Each replica keeps its own totals, so the host waits only once."""
        stored = np.zeros((len(coefficients), self.source.matrix.width + 1), dtype)
        stored[:, self.kept] = coefficients * self._scale
        arguments = [device_rows.to_device(array) for array in (stored, *extras)]
        run, totals = kernels.compiled(kernel, term, self.outputs), dict[int, Any]()
        for piece, block in self.source.blocks(self._pieces, dtype):
            with self.source.placed(replica := piece.chunk % self.source.replicas):
                sums = run(block, piece.by_row, *arguments)
                totals[replica] = (
                    kernels.added()(totals[replica], sums) if replica in totals else sums
                )
        by_part = zip(*totals.values(), strict=True)
        return [np.asarray(sum(map(device_rows.to_host, parts))) for parts in by_part]


def _padded(numbers: Integers) -> Integers:
    length = max(1 << (len(numbers) - 1).bit_length(), LEAST_PADDED)
    return np.pad(numbers, (0, length - len(numbers))).astype(np.int32)
