"""Any table file or DataFrame as raw cells, without the rows that are not data."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from logreg import spill
from logreg.arrays import Integers
from logreg.config.schema import Data, Layout
from logreg.data.files import reading
from logreg.data.tables.delimited import read_delimited
from logreg.data.tables.levels import as_text
from logreg.data.tables.raw import RawTable, Request, checked_names
from logreg.data.tables.schema import FEATURE_ROLES, TableSchema
from logreg.data.tables.workbook import read_workbook
from logreg.errors import DataError, counted
from logreg.memory import STREAM_ADVICE, require_memory

LEAST_BYTES_A_BYTE = 3
"""Memory that training takes for each byte of a file, at the very least."""
STREAMED_BYTES_A_ROW = 50
PARQUET_CHUNK_CELLS = 2**23
PARQUET_BUFFER_BYTES = 2**18
"""Of each column. Without a buffer, Arrow reads a whole row group, which can be the whole file."""
TOTALS = re.compile(r"(grand |sub)?totals?\b|sum(me)?$|average$|mean$|gesamt$", re.IGNORECASE)


def read_parquet(path: Path, request: Request) -> Iterator[RawTable]:
    with _parquet(path) as file:
        names, done = checked_names(file.schema_arrow.names, str(path)), 0
        for batch in file.iter_batches(min(PARQUET_CHUNK_CELLS // max(len(names), 1), 2**18)):
            numbers = np.arange(done, done := done + len(batch)) + 1
            yield RawTable(str(path), pa.table(batch.columns, names), numbers, hand_made=False)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    try:
        with pa.OSFile(str(path)) as handle:
            yield pyarrow.parquet.ParquetFile(
                handle, buffer_size=PARQUET_BUFFER_BYTES, pre_buffer=False
            )
    except MemoryError:
        raise
    except pa.ArrowException as error:
        raise DataError(f"{path}: cannot read it as Parquet ({error}). Export it again.") from None


READERS: dict[str, Callable[[Path, Request], Iterator[RawTable]]] = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
}


def training_request(data: Data) -> Request:
    layout = Layout(**{name: getattr(data, name) for name in Layout.model_fields})
    anchors = () if data.header is False else data.columns or (data.target,)
    return Request(layout, anchors, (data.columns,) if data.columns else ())


def request_for(schema: TableSchema, labelled: bool) -> Request:
    """How to read another file like the training file. It may be saved in another way."""
    features = tuple(schema.having(*FEATURE_ROLES))
    unlabelled = tuple(name for name in schema.names if name != schema.target)
    layout = schema.layout.model_copy(update={"sheet": None})
    if layout.separator in ("tab", r"\t", ",", ";", "|"):
        layout = layout.model_copy(update={"separator": None})
    anchors = (schema.target, *features) if labelled else features
    return Request(layout, anchors, (schema.names, unlabelled, features))


def read_chunks(path: Path, request: Request) -> Iterator[RawTable]:
    """Chunks of rows, in order and none empty. The last one's notes cover the whole file."""
    reader = READERS.get(path.suffix.lower(), read_delimited)
    pending: RawTable | None = None
    notes: tuple[str, ...] = ()
    blanks = 0
    with reading(path):
        for chunk in reader(path, request):
            empty = _empty_rows(chunk, chunk.names)
            notes, blanks = chunk.notes, blanks + len(empty)
            if len(empty) < len(chunk.numbers):
                yield from [pending] if pending else []
                pending = chunk.without(empty)
    if pending is None:
        raise DataError(f"{path}: it has no rows of data. Export it again.")
    skipped = [f"{pending.place}: skipped {counted(blanks, 'empty row')}."] if blanks else []
    pending = replace(pending, notes=(*notes, *skipped))
    yield _without_footer(pending) if pending.hand_made else pending


def read_table(path: Path, request: Request, advice: str = STREAM_ADVICE) -> RawTable:
    """The cells go to disk while a run streams. Else a file that cannot fit gets the `advice`."""
    streams, numbers, last = spill.is_spilling(), [], None
    if not streams:
        require_memory(_least_memory(path), f"{path}: reading it whole", advice)

    def pieces() -> Iterator[pa.Table]:
        nonlocal last
        size = 0
        for last in read_chunks(path, request):
            numbers.append(last.numbers.astype(np.min_scalar_type(-max(last.numbers[-1], 2**30))))
            if streams:
                size += STREAMED_BYTES_A_ROW * len(last.numbers)
                require_memory(size, f"{path}: the labels and scores of its rows")
            else:  # A compressed file shows its size only now.
                size += last.cells.nbytes
                require_memory(size, f"{path}: reading it whole", advice)
            yield last.cells

    cells = spill.joined_tables(pieces()) if streams else pa.concat_tables(pieces())
    assert last
    return replace(last, cells=cells, numbers=spill.spilled(np.concatenate(numbers)))


def _least_memory(path: Path) -> int:
    with reading(path):
        size = LEAST_BYTES_A_BYTE * path.stat().st_size
        if READERS.get(path.suffix.lower()) is not read_parquet:
            return size
        with _parquet(path) as file:
            kinds = filter(pa.types.is_primitive, file.schema_arrow.types)
            bits = sum(kind.bit_width for kind in kinds if not pa.types.is_null(kind))
            return max(size, int(file.metadata.num_rows * bits // 8))


def from_frame(frame: pd.DataFrame) -> RawTable:
    def cells(column: pd.Series) -> pa.Array:
        return pa.array(
            column.astype("str") if column.dtype == object else column, from_pandas=True
        )

    names = checked_names([str(name) for name in frame.columns], "the rows")
    table = pa.table([cells(column) for _, column in frame.items()], names)
    return RawTable("the rows", table, np.arange(len(frame)), hand_made=False)


def _empty_rows(table: RawTable, names: list[str]) -> Integers:
    """Positions of the rows that hold nothing, or a dash, in all these columns."""
    positions = np.arange(len(table.numbers) if table.hand_made else 0)
    for name in names:
        if not len(positions):
            break
        column = table.cells[name]
        column = column if len(positions) == len(column) else column.take(positions)
        blank = column.is_null()
        if pa.types.is_string(column.type):
            blank = pc.or_(pc.utf8_is_space(column), pc.equal(column, "-"))
        positions = positions[blank.fill_null(True).to_numpy()]
    return positions


def _without_footer(table: RawTable) -> RawTable:
    """Skip footnotes below the table, and refuse a row of totals, which looks like data."""
    count = len(table.numbers)
    if len(table.names) > 2:
        lone = set(_empty_rows(table, table.names[1:])[-10:].tolist())
        first = as_text(table.cells.column(0)[-10:]).to_pylist()
        # A lone number or code is a row whose other cells are missing.
        while count - 1 in lone and count > 1 and re.search(r"\S \S|`", first.pop()):
            count -= 1
    if count < len(table.numbers):
        note = f"{table.place}: skipped the notes below the table, from row {table.numbers[count]}."
        table = table.without(np.arange(count, len(table.numbers)), note)
    for name in table.names[:3]:
        *above, last = as_text(table.cells[name][max(count - 200, 0) :]).to_pylist()
        short = last and len(last.split()) <= 2
        if short and TOTALS.match(last.strip()) and not any(TOTALS.match(x or "") for x in above):
            raise table.error(count - 1, f'"{last}" starts a row of totals, not data. Delete it.')
    return table
