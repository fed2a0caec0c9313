"""64-bit hashes of rows as they were read, in stages whose hashes add up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from logreg.data.tables.frame import Frame
from logreg.runtime.arrays import Array, Inputs, Integers, Values
from logreg.runtime.threads import spans

FIRST_COLUMNS = 3
PIECE_ENTRIES = 2**18
OPENING_BYTES = 24

Stage = Callable[[Integers], Array]
"""From ascending rows to their hashes in some of the columns."""


@dataclass(frozen=True)
class Shuffle:
    """Another order of the rows for each column."""

    order: Integers

    def rows(self, rows: Integers, columns: Any) -> Integers:
        offsets = (_factors(columns) % np.uint64(len(self.order))).astype(np.int64)
        return np.asarray(self.order[(rows + offsets) % len(self.order)])


def stages(
    parts: Sequence[Inputs], names: Sequence[str], shuffle: Shuffle | None
) -> Sequence[Stage]:
    """Cheap ones first. The rows are those of all `parts`, end to end."""
    if isinstance(parts[0], Frame):
        texts = text_columns(parts[0], names)
        batches = _batches(np.array([i for i, name in enumerate(names) if name not in texts], int))
        cuts = (OPENING_BYTES, None) if texts else ()
        of_columns = partial(_of_shuffled_frames, shuffle) if shuffle else _of_frames
        return [partial(of_columns, parts, names, batch) for batch in batches] + [
            partial(_of_texts, parts, texts, cut) for cut in cuts
        ]
    if not all(isinstance(part, np.ndarray) for part in parts):
        return [partial(_of_shuffled_entries, parts, shuffle) if shuffle else partial(_sums, parts)]
    # Neighbouring columns, such as the corner of an image, are often alike.
    order = np.random.default_rng(0).permutation(parts[0].shape[1])
    return [partial(_of_arrays, parts, batch, shuffle) for batch in _batches(order)]


def text_columns(inputs: Inputs, names: Sequence[str]) -> list[str]:
    return [name for name in names if getattr(inputs.columns[name], "type", None) == "string"]


def _batches(columns: Integers) -> Iterator[Integers]:
    done = 0
    while done < len(columns):
        yield columns[done : (done := max(4 * done, FIRST_COLUMNS))]


def _of_frames(
    parts: Sequence[Frame], names: Sequence[str], columns: Integers, rows: Integers
) -> Array:
    def hashes(frame: Frame, chosen: Integers) -> Array:
        frame = frame.only(names[column] for column in columns)
        own = (frame if len(chosen) == len(frame) else frame.take(chosen)).own
        total = np.zeros(len(own), np.uint64)
        for column, factor in zip(columns, _factors(columns), strict=True):
            total += np.multiply(cells := _cells(own[names[column]]), factor, out=cells)
        return np.asarray(frame.share.joined(total))

    return np.concatenate([hashes(*each) for each in _by_part(parts, rows)])


def _of_shuffled_frames(
    shuffle: Shuffle,
    parts: Sequence[Frame],
    names: Sequence[str],
    columns: Integers,
    rows: Integers,
) -> Array:
    total = np.zeros(len(rows), np.uint64)
    for column, factor in zip(columns, _factors(columns), strict=True):
        cells = np.concatenate([_cells(part[names[column]]) for part in parts])
        total += cells[shuffle.rows(rows, [column])] * factor
    return total


def _by_part(parts: Sequence[Frame], rows: Integers) -> Iterator[tuple[Frame, Integers]]:
    starts = np.cumsum([0, *map(len, parts)])
    for part, start, own in zip(
        parts, starts, np.split(rows, rows.searchsorted(starts[1:-1])), strict=False
    ):
        yield part, own - start if start else own


def _cells(column: Any) -> Array:
    if isinstance(column, pd.Categorical):
        levels = pd.util.hash_array(column.categories.to_numpy(object), categorize=False)
        return np.asarray(np.append(levels, np.uint64(0))[column.codes])
    if column.ndim > 1:
        return np.asarray(_bits(column) @ _factors(np.arange(column.shape[1])))
    return _bits(column.view(np.int64) if column.dtype.kind == "M" else column)


def _of_texts(parts: Sequence[Frame], names: list[str], cut: int | None, rows: Integers) -> Array:
    """Of their first `cut` bytes."""
    total = np.zeros(len(rows), np.uint64)
    factors = _factors(np.arange(len(names)) + (2**40 if cut else 2**41))
    for name, factor in zip(names, factors, strict=True):
        chunks = []
        for part, chosen in _by_part(parts, rows):
            for span in spans(len(chosen), 2**16):
                texts = part.only([name]).take(chosen[span]).own[name].cast(pa.binary())
                chunks += part.share.joined(pc.binary_slice(texts, 0, cut) if cut else texts).chunks
        kinds = pc.dictionary_encode(pa.chunked_array(chunks, pa.binary()), "encode")
        total += _factors(np.concatenate([chunk.indices for chunk in kinds.chunks])) * factor
    return total


def _of_arrays(
    parts: Sequence[Array], columns: Integers, shuffle: Shuffle | None, rows: Integers
) -> Array:
    total, factors = np.empty(len(rows), np.uint64), _factors(columns)
    for span in spans(len(rows), PIECE_ENTRIES // len(columns) + 1):
        at = shuffle.rows(rows[span, None], columns) if shuffle else rows[span, None]
        values, start = np.empty((len(at), len(columns))), 0
        for part in parts:
            if (inside := (at >= start) & (at < start + len(part))).any():
                np.copyto(values, part[(at - start) * inside, columns], where=inside)
            start += len(part)
        total[span] = _bits(values) @ factors
    return total


def _sums(parts: Sequence[Values], rows: Integers) -> Array:
    """SciPy adds up each sparse row by itself, so equal rows get equal sums."""
    direction = np.random.default_rng(0).random(parts[0].shape[1])
    return _bits(np.concatenate([part @ direction for part in parts]))


def _of_shuffled_entries(parts: Sequence[Values], shuffle: Shuffle, rows: Integers) -> Array:
    total, start = np.zeros(len(rows), np.uint64), 0
    for part in parts:
        for span in spans(part.shape[0], PIECE_ENTRIES * part.shape[0] // (part.size + 1) + 1):
            entries = sparse.coo_array(part[span])
            at = shuffle.rows(entries.row + (start + span.start), entries.col)
            np.add.at(total, at, _bits(entries.data) * _factors(entries.col))
        start += part.shape[0]
    return total


def _bits(numbers: Array) -> Array:
    """Zero for zero. The high bits are folded down, as multiplying would lose them."""
    bits: Array = np.add(numbers, 0.0, dtype=np.float64).view(np.uint64)
    bits ^= bits >> 31
    return bits


def _factors(numbers: Any) -> Array:
    """A random odd number for each."""
    mixed = (np.asarray(numbers).astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> 29
    return np.asarray(mixed * np.uint64(0xBF58476D1CE4E5B9) | np.uint64(1))
