"""Dense rows on a device. They are sent once, as far as they fit, and handed out in pieces.

All pieces have one shape, so each kernel is compiled once, for samples and folds too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from keras import ops

from logreg.matrices import Matrix
from logreg.runtime.arrays import Array, Floats, Integers, Tensor
from logreg.runtime.threads import spans
from logreg.strategies import Devices
from logreg.strategies.startup import backend

PIECE_SHARE = 1 / 64
"""Of the device's memory, for a piece's rows and logits in float64. The rest is left for work."""
MOST_GPU_PIECE_BYTES, MOST_CPU_PIECE_BYTES = 2**30, 2**24
LOGIT_COPIES = 6
MOST_HESSIAN_COLUMNS = 3000


@dataclass(frozen=True)
class Piece:
    """Some rows of one chunk. Padding repeats its first row, with a weight of zero."""

    chunk: int
    picks: Tensor
    by_row: tuple[Tensor, ...]


class DeviceRows:
    """A matrix in chunks of one length, which replicas take in turn."""

    def __init__(self, matrix: Matrix, outputs: int, devices: Devices) -> None:
        self.matrix, self.placed = matrix, devices.placed
        self.replicas = len(devices.replicas.devices) if devices.replicas else 1
        most = MOST_GPU_PIECE_BYTES if devices.gpu else MOST_CPU_PIECE_BYTES
        expanded = min(outputs * matrix.width, MOST_HESSIAN_COLUMNS)
        row_bytes = 8 * (max(matrix.width, expanded) + LOGIT_COPIES * outputs)
        longest = max(min(devices.memory * PIECE_SHARE, most) // row_bytes, 1)
        count = self.replicas * (int(matrix.rows / self.replicas // longest) + 1)
        self._length = max(-(-matrix.rows // count), 1)
        chunk_bytes = self._length * matrix.width * matrix.values.itemsize
        staying = min(self.replicas * devices.room(matrix.storage) / max(chunk_bytes, 1), count)
        self._resident = [self._sent(chunk) for chunk in range(int(staying))]

    def pieces(self, rows: Integers, *by_row: Array) -> list[Piece]:
        """For these sorted rows. Without any, one piece of padding."""
        chunks = spans(self.matrix.rows, self._length)
        edges = np.searchsorted(rows, [*(chunk.start for chunk in chunks), self.matrix.rows])
        pieces = []
        for chunk in np.flatnonzero(np.diff(edges)).tolist() or [0]:
            own = slice(edges[chunk], edges[chunk + 1])
            picks = (rows[own] - chunk * self._length).astype(np.int32)
            with self.placed(chunk):
                sent = [to_device(self._padded(a)) for a in (picks, *(a[own] for a in by_row))]
            pieces.append(Piece(chunk, sent[0], tuple(sent[1:])))
        return pieces

    def blocks(self, pieces: list[Piece], dtype: Any) -> Iterator[tuple[Piece, Tensor]]:
        """Each piece with its `values − shift`, on its replica."""
        shift = () if self.matrix.shift is None else (to_device(self.matrix.shift),)
        for piece in pieces:
            stays = piece.chunk < len(self._resident)
            values = self._resident[piece.chunk] if stays else self._sent(piece.chunk)
            with self.placed(piece.chunk):
                block = _gather(np.dtype(dtype).name)(values, piece.picks, *shift)
            yield piece, block

    def _sent(self, chunk: int) -> Tensor:
        with self.placed(chunk):
            rows = self.matrix.values[chunk * self._length :][: self._length]
            return to_device(self._padded(rows))

    def _padded(self, array: Array) -> Array:
        padding = [(0, self._length - len(array))] + [(0, 0)] * (array.ndim - 1)
        return np.pad(array, padding) if padding[0][1] else array


def to_device(array: Array) -> Tensor:
    return ops.convert_to_tensor(array, array.dtype.name)


def to_host(tensor: Tensor) -> Floats:
    return np.array(tensor, np.float64)


@cache
def _gather(dtype: str) -> Any:
    def gather(values: Tensor, picks: Tensor, *shift: Tensor) -> Tensor:
        rows = ops.take(values, picks, axis=0)
        return ops.cast(ops.cast(rows, "float64") - shift[0] if shift else rows, dtype)

    return backend().compiled(gather)
