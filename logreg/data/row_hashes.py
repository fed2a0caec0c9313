"""64-bit hashes of rows as they were read. Those of several columns add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from logreg.arrays import Array, Inputs, Integers, Values
from logreg.data.tables.frame import Frame
from logreg.parallel import spans

PIECE_ENTRIES = 2**18


@dataclass(frozen=True)
class Shuffle:
    """Another order of the rows for each column."""

    order: Integers

    @classmethod
    def of(cls, count: int) -> Self:
        return cls(np.random.default_rng(0).permutation(count))

    def rows(self, rows: Integers, columns: Any) -> Integers:
        offsets = (_factors(columns) % np.uint64(len(self.order))).astype(np.int64)
        return np.asarray(self.order[(rows + offsets) % len(self.order)])


class RowHashes(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def has_text(self) -> bool:
        """A text is many columns in one, which no shuffle takes apart."""

    def of(self, columns: range, rows: Integers, shuffle: Shuffle | None) -> Array: ...


def row_hashes(parts: Sequence[Inputs], names: Sequence[str]) -> RowHashes:
    if isinstance(parts[0], Frame):
        return _Frames(parts, names)
    return _Dense(parts) if all(isinstance(p, np.ndarray) for p in parts) else _Sparse(parts)


@dataclass(frozen=True)
class _Frames:
    parts: Sequence[Frame]
    names: Sequence[str]

    @property
    def width(self) -> int:
        return len(self.names)

    @property
    def has_text(self) -> bool:
        return any(_is_text(self.parts[0].columns[name]) for name in self.names)

    def of(self, columns: range, rows: Integers, shuffle: Shuffle | None) -> Array:
        total = np.zeros(len(rows), np.uint64)
        for column in columns:
            cells = _joined([_cells(part[self.names[column]]) for part in self.parts])
            if shuffle or len(rows) < len(cells):
                cells = cells[shuffle.rows(rows, [column]) if shuffle else rows]
            cells *= _factors([column])
            total += cells
        return total


@dataclass(frozen=True)
class _Dense:
    parts: Sequence[Array]
    has_text = False

    @property
    def width(self) -> int:
        return int(self.parts[0].shape[1])

    def of(self, columns: range, rows: Integers, shuffle: Shuffle | None) -> Array:
        # Neighbouring columns, such as the corner of an image, are often alike.
        chosen = np.random.default_rng(0).permutation(self.width)[columns.start : columns.stop]
        total, factors = np.empty(len(rows), np.uint64), _factors(chosen)
        for span in spans(len(rows), PIECE_ENTRIES // len(chosen) + 1):
            at = shuffle.rows(rows[span, None], chosen) if shuffle else rows[span, None]
            values, start = np.empty((len(at), len(chosen))), 0
            for part in self.parts:
                if (inside := (at >= start) & (at < start + len(part))).any():
                    np.copyto(values, part[(at - start) * inside, chosen], where=inside)
                start += len(part)
            total[span] = _bits(values) @ factors
        return total


@dataclass(frozen=True)
class _Sparse:
    """All columns at once, as they cannot be read one by one."""

    parts: Sequence[Values]
    width = 1
    has_text = False

    def of(self, columns: range, rows: Integers, shuffle: Shuffle | None) -> Array:
        total, start = np.zeros(len(rows), np.uint64), 0
        for part in map(sparse.csr_array, self.parts):
            for span in spans(part.shape[0], PIECE_ENTRIES * part.shape[0] // (part.nnz + 1) + 1):
                pointers = part.indptr[span.start : span.stop + 1]
                data, indices = (a[pointers[0] : pointers[-1]] for a in (part.data, part.indices))
                at = np.repeat(np.arange(span.start, span.stop) + start, np.diff(pointers))
                at = shuffle.rows(at, indices) if shuffle else at
                np.add.at(total, at, _bits(data) * _factors(indices))
            start += part.shape[0]
        return total


def _is_text(column: Any) -> bool:
    return isinstance(column, pa.ChunkedArray) and column.type == pa.string()


def _cells(column: Any) -> Array:
    if isinstance(column, pd.Categorical):
        levels = pd.util.hash_array(column.categories.to_numpy(object), categorize=False)
        return np.asarray(np.append(levels, np.uint64(0))[column.codes])
    if not _is_text(column):
        return _bits(column.view(np.int64) if column.dtype.kind == "M" else column)
    texts = (column[span].fill_null("").to_numpy() for span in spans(len(column), 2**16))
    return _joined([pd.util.hash_array(piece, categorize=False) for piece in texts])


def _bits(numbers: Array) -> Array:
    """Zero for zero. The high bits are folded down, as multiplying would lose them."""
    bits = np.add(numbers, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> 31
    return bits


def _factors(columns: Any) -> Array:
    """A random odd number for each column."""
    mixed = (np.asarray(columns, np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> 29
    return np.asarray(mixed * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1))


def _joined(pieces: list[Array]) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
