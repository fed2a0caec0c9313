"""`RowSums` over dense rows on an accelerator. The rows are sent once, as far as they fit."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from keras import ops

from logreg.matrices import Matrix
from logreg.matrices.device_blocks import DenseTensors
from logreg.model.objective import one_hot
from logreg.runtime.arrays import Floats, Mask, Tensor
from logreg.strategies import Devices
from logreg.strategies.startup import backend
from logreg.sums.host import HostSums
from logreg.sums.row_terms import RowTerm, block_sums

CHUNK_SHARE = 1 / 64
"""Of the device's memory, for one chunk as float64. The rest is left for work."""
MOST_GPU_CHUNK_BYTES, MOST_CPU_CHUNK_BYTES = 2**31, 2**26


class Chunks:
    """A matrix in chunks of one length, which replicas take in turn."""

    def __init__(self, matrix: Matrix, devices: Devices) -> None:
        replicas = len(devices.replicas.devices) if devices.replicas else 1
        most = MOST_GPU_CHUNK_BYTES if devices.gpu else MOST_CPU_CHUNK_BYTES
        chunk_bytes = min(devices.memory * CHUNK_SHARE, most)
        wanted = replicas * (int(8 * matrix.stored / replicas // chunk_bytes) + 1)
        self._length, self.placed = max(-(-matrix.rows // wanted), 1), devices.placed
        self.indices = range(max(-(-matrix.rows // self._length), 1))
        size = self._length * matrix.width * matrix.values.itemsize
        staying = int(min(replicas * devices.room(matrix.storage) / size, wanted))
        self.resident = [self.sent(matrix.values, index) for index in self.indices[:staying]]

    def sent(self, array: Any, index: int) -> Tensor:
        """Padded with rows of zeros, so that every chunk runs the same compiled code."""
        chunk = array[index * self._length :][: self._length]
        padding = [(0, self._length - len(chunk))] + [(0, 0)] * (chunk.ndim - 1)
        with self.placed(index):
            return _tensor(np.pad(chunk, padding) if padding[0][1] else chunk)


@dataclass(frozen=True, eq=False)
class DeviceSums(HostSums):
    """Passes run on the device, also those of subsets. Curvature and samples stay on the host."""

    chunks: Chunks

    @classmethod
    def of(cls, rows: HostSums, devices: Devices) -> Self:
        chunks = Chunks(rows.matrix, devices)
        return cls(rows.matrix, rows.labels, rows.weights, rows.outputs, chunks)

    @cached_property
    def _by_row(self) -> list[list[Tensor]]:
        arrays = self.labels.astype(np.int32), self.weights
        return [[self.chunks.sent(array, i) for array in arrays] for i in self.chunks.indices]

    def _pass(self, term: RowTerm, stored: Floats, dtype: Any) -> tuple[Any, ...]:
        shift = np.zeros(1) if self.matrix.shift is None else self.matrix.shift
        run, chunks, results = _compiled(term, self.outputs), self.chunks, []
        for index, (labels, weights) in enumerate(self._by_row):
            stays = index < len(chunks.resident)
            values = chunks.resident[index] if stays else chunks.sent(self.matrix.values, index)
            with chunks.placed(index):
                result = run(values, _tensor(shift), _tensor(stored), labels, weights)
            results.append(result if stays else tuple(map(np.asarray, result)))
        return tuple(sum(map(np.asarray, parts)) for parts in zip(*results, strict=True))

    def _is_worth_copying(self, chosen: Mask) -> bool:
        return False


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
