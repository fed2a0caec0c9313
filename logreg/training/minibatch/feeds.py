"""How batches reach compiled code. `arrays` runs on the host, and `block` on the device."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np
from keras import ops

from logreg.matrices import Matrix
from logreg.matrices.device_blocks import DenseTensors, SparseTensors
from logreg.runtime.arrays import Array, Integers, Tensor
from logreg.runtime.memory import aligned, aligned_empty
from logreg.runtime.storage import MEMORY
from logreg.runtime.threads import thread_count
from logreg.strategies import Devices
from logreg.strategies.startup import backend

MOST_ENTRIES_IN_MEMORY = 2**24
SPARE_ROOM = 1.15
"""Sparse buffers are made this much larger than needed, so that they seldom grow and recompile."""

BlockMaker = Callable[[tuple[Tensor, ...], Tensor, tuple[int, int]], Any]


@dataclass(frozen=True)
class Feed:
    fixed: tuple[Tensor, ...]
    """What stays on the device for the whole run."""
    arrays: Callable[[Integers], tuple[Array, ...]]
    """From row numbers, shape (steps, batch), to what one call needs besides."""
    block: BlockMaker
    """From both of those, a step and the batch's shape to the batch."""
    bytes_an_entry: int
    """How much `arrays` copies."""


def feed_for(matrix: Matrix, batch: int, devices: Devices) -> Feed:
    if matrix.is_sparse:
        return Feed((), _SparseEntries(matrix), _sparse_block, 12)
    if batch == matrix.rows and not devices.replicas:
        return Feed((), lambda rows: (_float32(matrix)[None],), _gathered_block, 4)
    # Bytes stay bytes, so that four times as many rows fit in the cache.
    is_compact = matrix.values.itemsize == 1 and matrix.shift is None
    size, send = 1 if is_compact else 4, backend().resident
    factors = matrix.scale if is_compact else None
    scale = () if factors is None else (send(factors.astype(np.float32)),)
    # One is filled while the other is trained on. New ones took longer to map than to fill.
    rooms, turns = cache(lambda _, shape: aligned_empty(shape, matrix.values.dtype)), cycle("ab")

    def gathered(rows: Integers) -> tuple[Array, ...]:
        if not is_compact:
            return (aligned(_float32(matrix.take(rows.ravel())).reshape(*rows.shape, -1)),)
        room = rooms(next(turns), (*rows.shape, matrix.width))
        return (np.take(matrix.values, rows, axis=0, out=room, mode="clip"),)

    # A second core gathers bytes faster than the step trains on them, which saves it a quarter.
    gathers_ahead = is_compact and not devices.gpu and thread_count() > 1
    if gathers_ahead or devices.replicas or matrix.stored * size > devices.room(matrix.storage):
        return Feed(scale, gathered, _gathered_block, size)
    values = send(matrix.values if is_compact else _float32(matrix))
    return Feed((*scale, values), lambda rows: (np.maximum(rows, 0),), _resident_block, 0)


def _float32(matrix: Matrix) -> Array:
    if matrix.shift is None and matrix.scale is None:
        is_large = matrix.stored > MOST_ENTRIES_IN_MEMORY
        return (matrix.storage if is_large else MEMORY).kept(matrix.values, np.float32)
    return matrix.dense(np.float32)


def _resident_block(tensors: tuple[Tensor, ...], step: Tensor, shape: tuple[int, int]) -> Any:
    *scale, values, rows = tensors
    return _scaled(ops.take(values, rows[step], axis=0), scale)


def _gathered_block(tensors: tuple[Tensor, ...], step: Tensor, shape: tuple[int, int]) -> Any:
    *scale, batches = tensors
    return _scaled(batches[step], scale)


def _scaled(batch: Tensor, scale: list[Tensor]) -> DenseTensors:
    batch = ops.cast(batch, "float32")
    return DenseTensors(batch * scale[0] if scale else batch)


class _SparseEntries:
    """The entries of a call's batches, end to end, in buffers whose size stays the same."""

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._window = self._length = 0

    def __call__(self, rows: Integers) -> tuple[Array, ...]:
        taken, scale = self._matrix.values[rows.ravel()], self._matrix.scale
        edges = taken.indptr[:: rows.shape[1]].astype(np.int32)
        if (widest := np.diff(edges).max()) >= self._window:
            self._window = int(widest * SPARE_ROOM) + 1
        if taken.nnz + self._window > self._length:
            self._length = int(taken.nnz * SPARE_ROOM) + self._window
        values = taken.data if scale is None else taken.data * scale[taken.indices]
        places = np.tile(np.arange(rows.shape[1], dtype=np.int32), len(rows))
        own_rows = np.repeat(places, np.diff(taken.indptr))
        entries = values.astype(np.float32), own_rows, taken.indices.astype(np.int32)
        padded = [np.pad(part, (0, self._length - taken.nnz)) for part in entries]
        window = np.arange(self._window, dtype=np.int32)
        return *padded, edges, window


def _sparse_block(tensors: tuple[Tensor, ...], step: Tensor, shape: tuple[int, int]) -> Any:
    *entries, edges, window = tensors
    # Not a slice: TensorFlow would compile its start as a constant, anew in each call.
    places = edges[step] + window
    values, rows, columns = (ops.take(part, places, axis=0) for part in entries)
    return SparseTensors(ops.where(places < edges[step + 1], values, 0.0), rows, columns, shape)
