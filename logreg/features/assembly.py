"""The entries of a table's terms as one matrix, which is sparse where that is smaller."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from logreg.data.tables.frame import Frame, by_column, index_type
from logreg.features.terms import TableTerm
from logreg.matrices import Matrix, stacked
from logreg.runtime.arrays import Floats, Values
from logreg.runtime.memory import STREAM_ADVICE, require_memory
from logreg.runtime.threads import in_threads, spans

CHUNK_ENTRIES = 2**19
PIECE_ENTRIES = 2**22
"""Of a table on disk, encoded at a time by each thread."""
ENTRIES_WITHOUT_SLOTS = 100
"""A guess for each row of a term such as text."""
SPARSE_BYTES, DENSE_BYTES = 12, 8


def assembled(terms: Sequence[TableTerm], frame: Frame, dtype: Any = np.float64) -> Matrix:
    """In the frame's storage."""
    slots, width = sum(term.slots for term in terms), sum(term.width for term in terms)
    loose = ENTRIES_WITHOUT_SLOTS * sum(term.width > term.slots == 0 for term in terms)
    is_sparse = bool(loose) or slots * SPARSE_BYTES < width * DENSE_BYTES
    length, storage = slots if is_sparse else width, frame.storage

    def piece(rows: slice, data: Floats | None = None) -> Values:
        data = np.empty((rows.stop - rows.start, length), dtype) if data is None else data
        return _encoded(terms, frame.take(rows) if storage.on_disk else frame, data, is_sparse)

    if not storage.on_disk:
        size = len(frame) * length * (SPARSE_BYTES if is_sparse else DENSE_BYTES)
        require_memory(size, "The encoded rows", STREAM_ADVICE)
        return Matrix(piece(slice(0, len(frame))))
    pieces = spans(len(frame), PIECE_ENTRIES // (length + loose) + 1)
    if is_sparse:
        return Matrix(stacked(piece, pieces, storage), storage=storage)
    values = storage.empty((len(frame), width), dtype)
    in_threads(lambda rows: piece(rows, values[rows]), pieces)
    return Matrix(values, storage=storage)


def _encoded(terms: Sequence[TableTerm], frame: Frame, data: Floats, is_sparse: bool) -> Values:
    """`data` is filled with the rows if they are dense, else with their slots."""
    rows, length = data.shape
    starts = np.cumsum([0, *(term.width for term in terms)]).tolist()
    entries = by_column(lambda i: terms[i].entries(frame), range(len(terms)), rows, frame.storage)
    indices = np.empty((rows if is_sparse else 0, length), index_type(rows * length))

    def fill(chunk: slice) -> None:
        """Slots are first laid out one below the other, as columns are."""
        count, slot = chunk.stop - chunk.start, 0
        values = np.zeros((length, count), data.dtype)
        columns = np.empty((length if is_sparse else 0, count), np.int32)
        for term, own, start in zip(terms, entries.values(), starts, strict=False):
            if not (term.slots and own.values):
                continue
            local = own.columns(chunk) if own.columns else np.arange(term.slots)[:, None]
            span = slice(slot, slot := slot + term.slots)
            if is_sparse:
                values[span], columns[span] = own.values(chunk), local + start
            elif own.columns:
                for places, numbers in zip(local + start, own.values(chunk), strict=True):
                    values[places, np.arange(count)] += numbers
            else:
                values[start : start + term.slots] = own.values(chunk)
        data[chunk] = values.T
        indices[chunk] = columns.T if is_sparse else 0

    in_threads(fill, spans(rows, max(CHUNK_ENTRIES // max(length, 1), 256)))
    result: Values = data
    if is_sparse:
        pointers = np.arange(rows + 1, dtype=indices.dtype) * length
        result = sparse.csr_array((data.ravel(), indices.ravel(), pointers), (rows, starts[-1]))
        result.eliminate_zeros()
    for own, start in zip(entries.values(), starts, strict=False):
        if (others := own.others) is None:
            continue
        if is_sparse:
            parts = (
                others.data.astype(data.dtype, copy=False),
                others.indices + start,
                others.indptr,
            )
            moved = sparse.csr_array(parts, result.shape)
            result = result + moved if result.nnz else moved
        else:
            found = others.tocoo()
            result[found.row, found.col + start] += found.data
    return result
