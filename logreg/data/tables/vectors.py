"""Cells that hold vectors: Arrow lists of numbers, or text such as `[0.1, 0.2]`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logreg.data.tables.levels import is_text, trimmed, without
from logreg.data.tables.raw import RawTable, is_list_of_numbers
from logreg.data.tables.spelled import MISSING
from logreg.runtime.arrays import Floats
from logreg.runtime.threads import in_threads, spans

NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
WRITTEN = rf"^\[\s*{NUMBER}([\s,;]+{NUMBER})+[\s,]*\]$"
SAMPLE_ROWS, PIECE_NUMBERS = 200, 2**19


def vector_length(column: pa.ChunkedArray) -> int | None:
    """Text holds vectors if they vary. `[0, 10]` among a few others is a level."""
    if not (is_text(column) or is_list_of_numbers(column.type)):
        return None
    if column.null_count < len(column) and not column[0].is_valid:
        column = column[pc.index(column.is_valid(), True).as_py() :]
    if is_text(column):
        if not (column[0].as_py() or "").lstrip().startswith("["):
            return None
        texts = trimmed(column[:SAMPLE_ROWS]).drop_null()
        written = texts.filter(pc.match_substring_regex(texts, WRITTEN))
        if len(written.unique()) <= len(texts) / 2:
            return None
    lengths = pc.list_value_length(_lists(written if is_text(column) else column[:SAMPLE_ROWS]))
    usual, *_ = pc.mode(lengths.filter(pc.greater(lengths, 0))).to_pylist() or [None]
    is_even = usual and (not is_text(column) or usual["count"] > 0.9 * len(lengths))
    return int(usual["mode"]) if usual and is_even else None


def read_vectors(raw: RawTable, name: str, length: int) -> Floats:
    """Shape (rows, length), in the table's storage. A blank is a row of NaN."""
    column = raw.column(name, lists=True)
    is_narrow = is_list_of_numbers(column.type) and column.type.value_type == pa.float32()
    vectors = raw.storage.empty((len(raw), length), np.float32 if is_narrow else np.float64)

    def refuse(span: slice, is_wrong: Any) -> None:
        if (wrong := np.flatnonzero(is_wrong)).size:
            position = span.start + int(wrong[0])
            raise raw.error(
                position,
                f'column "{name}" holds vectors of {length:,} numbers, but this cell is '
                f'"{column[position].as_py()!s:.50}". Correct it, or leave it empty.',
            )

    def fill(span: slice) -> None:
        cells = column[span]
        if not is_list_of_numbers(cells.type):
            cells = without(texts := trimmed(cells), pc.utf8_lower(texts), (*MISSING, "[]"))
            refuse(span, pc.invert(pc.match_substring_regex(cells, WRITTEN)).fill_null(False))
        lists = _lists(cells)
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        refuse(span, (lengths != 0) & (lengths != length))
        numbers = pc.list_flatten(lists).cast(pa.float64(), safe=False).to_numpy()
        vectors[span] = np.nan
        vectors[span][lengths > 0] = numbers.reshape(-1, length)
        refuse(
            span, ~(np.isfinite(vectors[span]).all(axis=1) | np.isnan(vectors[span]).all(axis=1))
        )

    in_threads(fill, spans(len(raw), PIECE_NUMBERS // length + 1))
    return vectors


def _lists(cells: Any) -> Any:
    if not is_text(cells):
        return cells
    spaced = pc.replace_substring(pc.replace_substring(cells, ",", " "), ";", " ")
    return pc.ascii_split_whitespace(pc.ascii_trim(spaced, "[] \t\r\n"))
