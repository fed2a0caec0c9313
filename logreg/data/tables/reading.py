"""Any table file or DataFrame as raw cells, without the rows that are not data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from logreg.arrays import Integers
from logreg.config.schema import Data, Layout
from logreg.data.files import reading
from logreg.data.tables.delimited import read_delimited
from logreg.data.tables.levels import as_text
from logreg.data.tables.raw import RawTable, Request, checked_names
from logreg.data.tables.schema import FEATURE_ROLES, TableSchema
from logreg.data.tables.workbook import read_workbook
from logreg.errors import DataError, counted
from logreg.memory import require_memory

LEAST_BYTES_A_BYTE = 3
"""Memory that training takes for each byte of a file, at the very least."""
PARQUET_CHUNK_ROWS = 2**17
TOTALS = re.compile(r"(grand |sub)?totals?\b|sum(me)?$|average$|mean$|gesamt$", re.IGNORECASE)


def read_parquet(path: Path, request: Request) -> Iterator[RawTable]:
    try:
        with path.open("rb") as handle:
            file = pyarrow.parquet.ParquetFile(handle)
            names = checked_names(file.schema_arrow.names, str(path))
            done = 0
            for batch in file.iter_batches(PARQUET_CHUNK_ROWS):
                numbers = np.arange(done, done := done + len(batch)) + 1
                yield RawTable(str(path), pa.table(batch.columns, names), numbers, hand_made=False)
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


def read_table(path: Path, request: Request) -> RawTable:
    with reading(path):
        require_memory(LEAST_BYTES_A_BYTE * path.stat().st_size, f"{path}: reading it whole")
    chunks = list(read_chunks(path, request))
    cells = pa.concat_tables(chunk.cells for chunk in chunks)
    return replace(chunks[-1], cells=cells, numbers=np.concatenate([c.numbers for c in chunks]))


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
