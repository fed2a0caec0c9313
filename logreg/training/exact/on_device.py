"""Passes over dense rows on an accelerator. The rows are sent once, as far as they fit."""

from functools import cache
from typing import Any

import numpy as np
from keras import ops

from logreg.arrays import Floats, Tensor
from logreg.matrices import Matrix
from logreg.matrices.device_blocks import DenseTensors
from logreg.model.objective import one_hot
from logreg.strategies.devices import RESIDENT_SHARE
from logreg.strategies.startup import backend
from logreg.training.exact.problem import WeightedRows, block_sums
from logreg.training.exact.row_terms import RowTerm

CHUNK_SHARE = 1 / 64
"""Of the device's memory, for one chunk as float64. The rest is left for work."""
MOST_CHUNK_BYTES = 2**31


class DeviceSummer:
    """A `Summer` for one matrix, under any weights."""

    def __init__(self, matrix: Matrix, memory: float) -> None:
        chunk_bytes = min(memory * CHUNK_SHARE, MOST_CHUNK_BYTES)
        chunks = int(8 * matrix.stored // chunk_bytes) + 1
        self._length = -(-matrix.rows // chunks)
        self._starts = range(0, matrix.rows, self._length)
        room = RESIDENT_SHARE * memory // (self._length * matrix.width * matrix.values.itemsize)
        self._resident = {
            start: _sent(self._chunk(matrix.values, start))
            for start in self._starts[: int(min(room, chunks))]
        }
        self._latest: tuple[WeightedRows, list[tuple[Tensor, Tensor]]] | None = None

    def __call__(self, term: RowTerm, coefficients: Floats, rows: WeightedRows) -> tuple[Any, ...]:
        if self._latest is None or self._latest[0] is not rows:
            by_row = rows.labels.astype(np.int32), rows.weights
            pairs = [
                [_sent(self._chunk(array, start)) for array in by_row] for start in self._starts
            ]
            self._latest = rows, [(labels, weights) for labels, weights in pairs]
        shift = _sent(np.zeros(1) if rows.matrix.shift is None else rows.matrix.shift)
        run, sent, results = _compiled(term, rows.outputs), _sent(coefficients), []
        for start, (labels, weights) in zip(self._starts, self._latest[1], strict=True):
            values = self._resident.get(start)
            values = _sent(self._chunk(rows.matrix.values, start)) if values is None else values
            result = run(values, shift, sent, labels, weights)
            results.append(result if start in self._resident else tuple(map(np.asarray, result)))
        return tuple(sum(map(np.asarray, parts)) for parts in zip(*results, strict=True))

    def _chunk(self, array: Any, start: int) -> Any:
        """Padded with rows of zeros, so that every chunk runs the same compiled code."""
        chunk = array[start : start + self._length]
        short = self._length - len(chunk)
        return np.pad(chunk, [(0, short)] + [(0, 0)] * (chunk.ndim - 1)) if short else chunk


def _sent(array: Any) -> Tensor:
    return ops.convert_to_tensor(array, array.dtype.name)


@cache
def _compiled(term: RowTerm, outputs: int) -> Any:
    def sums(
        values: Tensor, shift: Tensor, coefficients: Tensor, labels: Tensor, weights: Tensor
    ) -> Any:
        block = DenseTensors(ops.cast(values, "float64") - shift)
        targets = one_hot(ops, labels, outputs, "float64")
        return block_sums(ops, term, block, coefficients, targets, weights)

    return backend().compiled(sums)
