"""The design matrix, (values − shift) · scale, which is never written out as a whole."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from logreg.matrices.blocks import Block, DenseBlock, SparseBlock, logits_of
from logreg.matrices.on_disk import stacked
from logreg.runtime.arrays import Array, Floats, Integers, Values
from logreg.runtime.memory import reuse_freed_blocks
from logreg.runtime.storage import MEMORY, Storage
from logreg.runtime.team import ALONE, Team
from logreg.runtime.threads import in_threads, spans, thread_count

DENSE_BLOCK_BYTES = 2**22
"""Small enough to stay in cache between two products, large enough to hide Python's overhead."""
SPARSE_BLOCK_ENTRIES = 2**22
LEAST_ENTRIES_A_THREAD = 2**18
MOST_BLOCK_LOGITS = 2**17
COPIED_ENTRIES = 2**22
PROBE_ROWS = 63
FAR_FROM_ZERO = 8
"""A column is centred when its median is this many times its spread."""

type Sums = tuple[Any, ...]


@dataclass(frozen=True)
class Matrix:
    """Coefficients for it have shape (outputs, width + 1), with the bias last."""

    values: Values
    shift: Floats | None = None
    """Only dense values have one."""
    scale: Floats | None = None
    storage: Storage = MEMORY
    """Also of all that is made from it."""
    offsets: Floats | None = None
    """By row: what is added to a sigmoid's logit."""

    @cached_property
    def rows(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def stored(self) -> int:
        return int(self.values.size)

    @property
    def arrays(self) -> tuple[Array, ...]:
        values = self.values
        return (values.data, values.indices, values.indptr) if self.is_sparse else (values,)

    @property
    def fits_float32(self) -> bool:
        return bool(np.can_cast(self.values.dtype, np.float32))

    @cached_property
    def largest(self) -> float:
        stored = self.arrays[0]
        return max(float(stored.max(initial=0)), -float(stored.min(initial=0)))

    def entries_by_column(self) -> Integers:
        if self.is_sparse:
            pieces = spans(self.stored, SPARSE_BLOCK_ENTRIES)
            counts = (np.bincount(self.values.indices[p], minlength=self.width) for p in pieces)
            return np.asarray(sum(counts))
        return np.full(self.width, self.rows)

    def take(self, rows: Integers | slice) -> Matrix:
        offsets = None if self.offsets is None else self.offsets[rows]
        if isinstance(rows, slice):
            if not (self.is_sparse and self.storage.on_disk):
                return replace(self, values=self.values[rows], offsets=offsets)
            rows = np.arange(*rows.indices(self.rows))
        values = self._copy(len(rows), lambda span: self.values[rows[span]])
        return replace(self, values=values, offsets=offsets)

    def sample(self, count: int) -> Matrix:
        """The same rows each time, from all over the matrix."""
        return self if self.rows <= count else self.take(evenly_drawn(self.rows, count))

    def logits(self, rows: slice, block: Block, stored: Floats) -> Floats:
        offsets = None if self.offsets is None else self.offsets[rows]
        return np.asarray(logits_of(block, stored, offsets))

    def as_inputs(self) -> Values:
        """What the Keras model takes: the stored values, and then any offsets."""
        if self.offsets is None:
            return self.values
        if self.is_sparse:
            return sparse.hstack([self.values, self.offsets[:, None]], "csr")
        return np.column_stack([self.values, self.offsets])

    def columns(self, chosen: Integers) -> Matrix:
        def narrowed(span: slice) -> Values:
            if self.is_sparse:
                return self._sparse_block(span).values[:, chosen]
            return self.values[span].take(chosen, axis=1)

        shift, scale = (None if v is None else v[chosen] for v in (self.shift, self.scale))
        return Matrix(self._copy(self.rows, narrowed), shift, scale, self.storage, self.offsets)

    def _copy(self, rows: int, piece: Callable[[slice], Values]) -> Values:
        """All the `piece`s together: on disk if they are many, and the matrix is there."""
        pieces = spans(rows, max(COPIED_ENTRIES * self.rows // max(self.stored, 1), 1))
        if self.storage.on_disk and len(pieces) > 4:
            return stacked(piece, pieces, self.storage)
        if self.is_sparse and len(pieces) > 1 and thread_count() > 1:
            shares = spans(rows, -(-rows // thread_count()))
            return sparse.vstack(in_threads(piece, shares), "csr")
        return piece(slice(0, rows))

    def scaled(self, array: Floats) -> Floats:
        """Convert coefficients to, or sums from, the stored values' units."""
        if self.scale is None:
            return array
        return np.asarray(array * np.append(self.scale, 1.0))

    def add_up(
        self, function: Callable[[slice, Block], Sums], outputs: int = 1, dtype: Any = np.float64
    ) -> Sums:
        """The float64 sum of `function` over blocks of `values − shift`, in a fixed order."""

        def share(blocks: list[slice]) -> Sums:
            return _total(function(rows, self.block(rows, dtype)) for rows in blocks)

        work = (self.stored * (4 if self.is_sparse else 1) + 8 * self.rows) * (1 + outputs // 4)
        if work < 2 * LEAST_ENTRIES_A_THREAD:
            return share([slice(0, self.rows)])
        reuse_freed_blocks()
        return _total(iter(in_threads(share, self._shares(outputs, work, dtype))))

    def matmul(
        self,
        coefficients: Floats,
        then: Callable[..., Floats] = np.asarray,
        dtype: Any = np.float64,
    ) -> Floats:
        """The logits, shape (outputs, rows), or what `then` makes of them block by block."""
        stored = np.asfortranarray(self.scaled(coefficients))
        result = self.storage.empty((len(then(stored[:, -1:])), self.rows), dtype)

        def fill(rows: slice, block: Block) -> Sums:
            result[:, rows] = then(self.logits(rows, block, stored))
            return ()

        self.add_up(fill, len(stored))
        return result

    def gram(self, factors: Floats, dtype: Any = np.float64) -> Floats:
        """`Block.gram` over all rows."""
        (gram,) = self.add_up(lambda rows, block: (block.gram(factors[:, rows]),), dtype=dtype)
        return self.scaled_gram(gram)

    def scaled_gram(self, gram: Floats) -> Floats:
        """Convert, in place, a Gram matrix or Hessian from the stored values' units."""
        if self.scale is not None:
            scale = np.resize(np.append(self.scale, 1.0), len(gram))
            gram *= scale[:, None] * scale
        return np.asarray(gram)

    def dense(self, dtype: Any) -> Floats:
        """The matrix written out. For a few rows, or for a device that needs its own copy."""
        result = self.storage.empty(self.values.shape, dtype)

        def fill(rows: slice, block: Any) -> Sums:
            values = block.values.toarray() if self.is_sparse else block.values
            result[rows] = values if self.scale is None else values * self.scale
            return ()

        self.add_up(fill)
        return result

    def moments(self) -> tuple[Floats, Floats]:
        """Each column's mean and population standard deviation."""

        def sums(rows: slice, block: Block) -> Sums:
            ones = np.ones((1, rows.stop - rows.start))
            return block.rmatmul(ones)[0], block.squared().rmatmul(ones)[0]

        near_zero, moved = self.centred()
        mean, mean_square = (total / self.rows for total in near_zero.add_up(sums))
        variance, scale = mean_square - mean**2, 1 if self.scale is None else self.scale
        deviation = np.sqrt(np.where(variance > 1e-13 * mean_square, variance, 0))
        return mean * scale + moved, deviation * scale

    def lengths(self, dtype: Any) -> Floats:
        """Of dense rows."""
        result = self.storage.empty((self.rows,), dtype)

        def fill(rows: slice, block: Any) -> Sums:
            values = block.values if self.scale is None else block.values * self.scale.astype(dtype)
            result[rows] = np.sqrt(np.vecdot(values, values))
            return ()

        self.add_up(fill, dtype=dtype)
        return result

    def centred(self, team: Team = ALONE) -> tuple[Matrix, Floats]:
        """Move columns such as 1e9 ± 1 to zero. Also gives how far each column moved.

        A `team` that divides the rows moves them alike.
        """
        probe = team.joined(self.values[:: -(-self.rows // PROBE_ROWS) or 1])
        candidates: Any = slice(None)
        if self.is_sparse:
            counts = np.bincount(probe.indices, minlength=self.width)
            candidates = np.flatnonzero(counts == probe.shape[0])
        probe = probe[:, candidates]
        probe = np.sort(probe.toarray() if self.is_sparse else probe, axis=0).astype(np.float64)
        median, tail = probe[len(probe) // 2], len(probe) // 8
        spread = probe[-1 - tail] - probe[tail]
        spread = np.where(spread > 0, spread, np.minimum(probe[-1] - probe[0], 1))
        current = 0 if self.shift is None else self.shift[candidates]
        far = np.abs(median - current) > FAR_FROM_ZERO * spread
        move = np.zeros(self.width)
        if not far.any():
            return self, move
        move[candidates] = np.where(far, median - current, 0)
        if self.is_sparse:
            move[team.sum(self.rows - self.entries_by_column())[0] > 0] = 0
            if not move.any():
                return self, move

            def piece(span: slice) -> Values:
                values = self.values[span].astype(np.float64)
                values.data -= move[values.indices]
                return values

            moved = replace(self, values=self._copy(self.rows, piece))
        else:
            moved = replace(self, shift=move if self.shift is None else self.shift + move)
        return moved, move if self.scale is None else move * self.scale

    def block(self, rows: slice, dtype: Any) -> Block:
        if self.is_sparse:
            block = self._sparse_block(rows)
            same = block.values.dtype == dtype
            return block if same else block.with_data(block.values.data.astype(dtype))
        values = self.values[rows] if self.shift is None else self.values[rows] - self.shift
        return DenseBlock(values.astype(dtype, copy=False))

    @cached_property
    def _sparse_blocks(self) -> dict[tuple[int, int], SparseBlock]:
        return {}

    def _sparse_block(self, rows: slice) -> SparseBlock:
        if (key := (rows.start, rows.stop)) not in self._sparse_blocks:
            pointers: Array = self.values.indptr[rows.start : rows.stop + 1]
            entries = slice(pointers[0], pointers[-1])
            parts = self.values.data[entries], self.values.indices[entries], pointers - pointers[0]
            self._sparse_blocks[key] = SparseBlock.of(*parts, self.width)
        return self._sparse_blocks[key]

    def _shares(self, outputs: int, work: int, dtype: Any) -> list[list[slice]]:
        """Each thread's blocks."""
        threads = min(thread_count(), work // LEAST_ENTRIES_A_THREAD, self.rows)
        dense_entries = DENSE_BLOCK_BYTES / np.dtype(dtype).itemsize
        entries = SPARSE_BLOCK_ENTRIES if self.is_sparse else dense_entries
        # Each block also pays for a whole set of coefficients.
        logits = max(MOST_BLOCK_LOGITS, self.width * outputs)
        needed = max(self.stored / entries, self.rows * outputs / logits)
        count = min(threads * (int(needed / threads) + 1), self.rows)
        edges = [self.rows * index // count for index in range(count + 1)]
        blocks = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
        return [blocks[thread::threads] for thread in range(threads)]


def evenly_drawn(rows: int, count: int) -> Integers:
    """One at random from each of `count` stretches, so that no pattern in the order matters."""
    edges = np.linspace(0, rows, min(count, rows) + 1).astype(np.int64)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _total(parts: Iterator[Sums]) -> Sums:
    """Added in place, so the parts must be fresh arrays."""
    totals = [np.asarray(first, np.float64)[()] for first in next(parts)]
    for part in parts:
        for index, addend in enumerate(part):
            totals[index] += addend
    return tuple(totals)
