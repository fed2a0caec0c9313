"""How batches reach compiled code. `tensors` runs on the host, and `block` on the device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from logreg.arrays import Array, Integers, Tensor
from logreg.matrices import Matrix
from logreg.matrices.device_blocks import DenseTensors, SparseTensors
from logreg.strategies.startup import backend

RESIDENT_SHARE = 0.6
"""Of the device's memory. Larger data stays on the host, and batches are sent as needed."""
SPARE_ROOM = 1.15
"""Sparse buffers are made this much larger than needed, so that they seldom grow and recompile."""

BlockMaker = Callable[[tuple[Tensor, ...], Tensor, tuple[int, int]], Any]


@dataclass(frozen=True)
class Feed:
    tensors: Callable[[Integers], tuple[Tensor, ...]]
    """From row numbers, shape (steps, batch), to the arguments of a call."""
    block: BlockMaker
    """From those arguments, a step and the batch's shape to the batch."""
    copies_rows: bool


def feed_for(matrix: Matrix, batch: int, device_memory: float) -> Feed:
    if matrix.is_sparse:
        return Feed(_SparseEntries(matrix), _sparse_block, copies_rows=True)
    is_compact = matrix.values.dtype.itemsize == 1 and matrix.shift is None
    size = matrix.stored * (1 if is_compact else 4)
    too_large = size > RESIDENT_SHARE * device_memory or isinstance(matrix.values, np.memmap)
    if too_large or batch == matrix.rows:

        def gathered(rows: Integers) -> tuple[Tensor, ...]:
            part = matrix if batch == matrix.rows else matrix.take(rows.ravel())
            return (backend().resident(_float32(part).reshape(*rows.shape, -1)),)

        return Feed(gathered, _gathered_block, copies_rows=True)
    # Bytes stay bytes, so that four times as many rows fit in the cache.
    values = backend().resident(matrix.values if is_compact else _float32(matrix))
    scale = (
        [ops.convert_to_tensor(matrix.scale, "float32")]
        if is_compact and matrix.scale is not None
        else []
    )
    return Feed(
        lambda rows: (values, ops.convert_to_tensor(np.maximum(rows, 0)), *scale),
        _resident_block,
        copies_rows=False,
    )


def _float32(matrix: Matrix) -> Array:
    if matrix.shift is None and matrix.scale is None:
        return np.asarray(matrix.values, np.float32)
    return matrix.dense(np.float32)


def _resident_block(tensors: tuple[Tensor, ...], step: Tensor, shape: tuple[int, int]) -> Any:
    values, rows, *scale = tensors
    batch = ops.cast(ops.take(values, rows[step], axis=0), "float32")
    return DenseTensors(batch * scale[0] if scale else batch)


def _gathered_block(tensors: tuple[Tensor, ...], step: Tensor, shape: tuple[int, int]) -> Any:
    return DenseTensors(tensors[0][step])


class _SparseEntries:
    """The entries of a call's batches, end to end, in buffers whose size stays the same."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._window = self._length = 0

    def __call__(self, rows: Integers) -> tuple[Tensor, ...]:
        taken, scale = self._matrix.values[rows.ravel()], self._matrix.scale
        edges = taken.indptr[:: rows.shape[1]].astype(np.int32)
        if (widest := np.diff(edges).max()) >= self._window:
            self._window = int(widest * SPARE_ROOM) + 1
        if taken.nnz + self._window > self._length:
            self._length = int(taken.nnz * SPARE_ROOM) + self._window
        values = taken.data if scale is None else taken.data * scale[taken.indices]
        places = np.tile(np.arange(rows.shape[1], dtype=np.int32), len(rows))
        entries = (
            values.astype(np.float32),
            np.repeat(places, np.diff(taken.indptr)),
            taken.indices.astype(np.int32),
        )
        padded = [np.pad(part, (0, self._length - taken.nnz)) for part in entries]
        window = np.arange(self._window, dtype=np.int32)
        return tuple(map(ops.convert_to_tensor, (*padded, edges, window)))


def _sparse_block(tensors: tuple[Tensor, ...], step: Tensor, shape: tuple[int, int]) -> Any:
    *entries, edges, window = tensors
    values, rows, columns = (ops.slice(part, [edges[step]], window.shape) for part in entries)
    own = window < edges[step + 1] - edges[step]
    return SparseTensors(ops.where(own, values, 0.0), rows, columns, shape)
