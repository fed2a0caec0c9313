"""Any table file as raw cells, without the rows that are not data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from logreg.config.schema import Data, Layout
from logreg.config.sources import Paths, format_of
from logreg.data.files import files_of, name_of, only_member, reading
from logreg.data.tables import odd_rows, other_formats, parquet, parts
from logreg.data.tables.delimited import read_delimited
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.schema import FEATURE_ROLES, Heading, TableSchema
from logreg.data.tables.workbook import read_workbook
from logreg.errors import DataError, counted
from logreg.runtime.memory import STREAM_ADVICE, require_memory
from logreg.runtime.storage import MEMORY, Disk, Storage

LEAST_BYTES_A_BYTE = 3
"""Memory that training takes for each byte of a file, at the very least."""
STREAMED_BYTES_A_ROW = 50

READERS: dict[str, Callable[[Path, Request], Iterator[RawTable]]] = {
    **dict.fromkeys(other_formats.FORMATS, other_formats.read_other),
    **dict.fromkeys(parquet.SUFFIXES, parquet.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
}


class NoRows(DataError):
    @classmethod
    def of(cls, source: Paths) -> NoRows:
        return cls(f"{name_of(source)}: it has no rows of data. Export it again.")


def training_request(data: Data) -> Request:
    layout = Layout(**{name: getattr(data, name) for name in Layout.model_fields})
    anchors = () if data.header is False else data.columns or (data.target,)
    namings = (data.columns,) if data.columns else ()
    held_out = (
        file for own in (data.test_path, data.validation_path) if own for file in _files(own)
    )
    storage = Disk() if data.stream else MEMORY
    return Request(layout, anchors, namings, storage=storage, held_out=frozenset(held_out))


def request_for(schema: TableSchema, labelled: bool, storage: Storage = MEMORY) -> Request:
    """How to read another file like the training file. It may be saved in another way."""
    features = tuple(schema.having(*FEATURE_ROLES))
    unlabelled = tuple(name for name in schema.names if name != schema.target)
    layout = schema.layout.model_copy(update={"sheet": None, "skip_rows": ()})
    if layout.separator in ("tab", r"\t", ",", ";", "|"):
        layout = layout.model_copy(update={"separator": None})
    anchors = (schema.target, *features) if labelled else features
    namings = schema.names, unlabelled, features
    return Request(layout, anchors, namings, schema.headings, True, not labelled, storage)


def table_files(source: Paths, request: Request) -> list[Path]:
    files = _files(source)
    return [file for file in files if file not in request.held_out] or files


def read_chunks(source: Paths, request: Request) -> Iterator[RawTable]:
    """Chunks of rows, in order and none empty. The last one's notes cover all the files."""
    files, read = table_files(source, request), partial(_chunks_of_file, request=request)
    is_one = [source] == files == request.among(files)
    chunks = read(files[0]) if is_one else parts.joined(source, files, read, request)
    if (first := next(chunks, None)) is None:
        raise NoRows.of(source)
    yield first
    del first
    yield from chunks


def _files(source: Paths) -> list[Path]:
    if not (files := list(dict.fromkeys(files_of(source)))):
        raise DataError(f"{name_of(source)}: there is no such file of data. Check the path.")
    return files


def _chunks_of_file(path: Path, request: Request) -> Iterator[RawTable]:
    pending: RawTable | None = None
    headings: tuple[Heading, ...] = ()
    notes: tuple[str, ...] = ()
    blanks = 0
    with reading(path):
        name = Path(only_member(path)) if path.suffix.lower() == ".zip" else path
        for chunk in READERS.get(format_of(name), read_delimited)(path, request):
            empty = odd_rows.empty(chunk, chunk.names)
            notes, blanks = chunk.notes, blanks + len(empty)
            chunk = chunk if request.keeps_empty_rows else chunk.without(empty)
            if pending is None:
                chunk, found = odd_rows.without_headings(chunk, request)
                headings += found
            if skipped := request.layout.skip_rows:
                chunk = chunk.without(np.flatnonzero(np.isin(chunk.numbers, skipped)))
            if len(chunk):
                yield from [pending] if pending else []
                pending = chunk
    if pending is None:
        return
    if blanks:
        done = "scored" if request.keeps_empty_rows else "skipped"
        notes += (f"{pending.place}: {done} {counted(blanks, 'empty row')}.",)
    last = replace(pending, notes=notes, headings=headings)
    yield odd_rows.without_footnotes(last, only_after_a_gap=request.keeps_empty_rows)


def read_table(source: Paths, request: Request, advice: str = STREAM_ADVICE) -> RawTable:
    """A file that cannot fit in memory, and does not go to disk, gets the `advice`."""
    storage, streams, numbers, last = request.storage, request.storage.on_disk, [], None
    path = name_of(source)
    if not streams:
        least = sum(_least_memory(file, request) for file in request.among(_files(source)))
        require_memory(least, f"{path}: reading it whole", advice)

    def pieces() -> Iterator[pa.Table]:
        nonlocal last
        size = 0
        for last in read_chunks(source, request):
            numbers.append(last.numbers.astype(np.min_scalar_type(-max(last.numbers[-1], 2**30))))
            if streams:
                size += STREAMED_BYTES_A_ROW * len(last)
                require_memory(size, f"{path}: the labels and scores of its rows")
            else:  # A compressed file shows its size only now.
                size += last.cells.get_total_buffer_size()
                require_memory(size, f"{path}: reading it whole", advice)
            yield last.cells

    cells = storage.joined_tables(pieces())
    assert last
    kept = storage.kept(np.concatenate(numbers))
    return replace(last, cells=cells, numbers=kept, storage=storage)


def _least_memory(path: Path, request: Request) -> float:
    with reading(path):
        size = LEAST_BYTES_A_BYTE * path.stat().st_size
        if path.suffix.lower() not in parquet.SUFFIXES:
            return size
        share = len(request.own[path]) / len(parquet.group_sizes(path)) if request.own else 1
        return share * max(size, parquet.least_bytes(path))
