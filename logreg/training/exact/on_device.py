"""Passes over dense rows on an accelerator. The rows are sent once, as far as they fit."""

from functools import cache
from typing import Any

import numpy as np
from keras import ops

from logreg.arrays import Floats, Tensor
from logreg.matrices import Matrix
from logreg.matrices.device_blocks import DenseTensors
from logreg.model.objective import one_hot
from logreg.strategies import Devices
from logreg.strategies.startup import backend
from logreg.training.exact.problem import WeightedRows, block_sums
from logreg.training.exact.row_terms import RowTerm

CHUNK_SHARE = 1 / 64
"""Of the device's memory, for one chunk as float64. The rest is left for work."""
MOST_GPU_CHUNK_BYTES, MOST_CPU_CHUNK_BYTES = 2**31, 2**26


class DeviceSummer:
    """A `Summer` for one matrix, under any weights. Replicas take its chunks in turn."""

    def __init__(self, matrix: Matrix, devices: Devices) -> None:
        replicas = len(devices.replicas.devices) if devices.replicas else 1
        most = MOST_GPU_CHUNK_BYTES if devices.gpu else MOST_CPU_CHUNK_BYTES
        chunk_bytes = min(devices.memory * CHUNK_SHARE, most)
        chunks = replicas * (int(8 * matrix.stored / replicas // chunk_bytes) + 1)
        self._length, self._placed = max(-(-matrix.rows // chunks), 1), devices.placed
        self._chunks = range(max(-(-matrix.rows // self._length), 1))
        size = self._length * matrix.width * matrix.values.itemsize
        self._resident = [
            self._sent(matrix.values, index)
            for index in self._chunks[: int(min(replicas * devices.room / size, chunks))]
        ]
        self._latest: tuple[WeightedRows, list[list[Tensor]]] | None = None

    def __call__(self, term: RowTerm, coefficients: Floats, rows: WeightedRows) -> tuple[Any, ...]:
        if self._latest is None or self._latest[0] is not rows:
            by_row = rows.labels.astype(np.int32), rows.weights
            self._latest = rows, [[self._sent(a, index) for a in by_row] for index in self._chunks]
        shift = np.zeros(1) if rows.matrix.shift is None else rows.matrix.shift
        run, results = _compiled(term, rows.outputs), []
        for index, (labels, weights) in enumerate(self._latest[1]):
            stays = index < len(self._resident)
            values = self._resident[index] if stays else self._sent(rows.matrix.values, index)
            with self._placed(index):
                result = run(values, _tensor(shift), _tensor(coefficients), labels, weights)
            results.append(result if stays else tuple(map(np.asarray, result)))
        return tuple(sum(map(np.asarray, parts)) for parts in zip(*results, strict=True))

    def _sent(self, array: Any, index: int) -> Tensor:
        """Padded with rows of zeros, so that every chunk runs the same compiled code."""
        chunk = array[index * self._length :][: self._length]
        padding = [(0, self._length - len(chunk))] + [(0, 0)] * (chunk.ndim - 1)
        with self._placed(index):
            return _tensor(np.pad(chunk, padding) if padding[0][1] else chunk)


def _tensor(array: Any) -> Tensor:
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
