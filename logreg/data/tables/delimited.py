"""Delimited text, plain or gzipped, in chunks."""

import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logreg.data.files import open_bytes
from logreg.data.tables.header import (
    PREVIEW_ROWS,
    Grid,
    Header,
    anchored_row,
    find_header,
    usual_width,
)
from logreg.data.tables.levels import holds_byte
from logreg.data.tables.raw import RawTable, Request
from logreg.decoding import encoding_of
from logreg.errors import DataError

SEPARATORS = "\t;|, "
"""In order of preference: `1,5;2,5` splits as evenly at its commas as at its semicolon."""
PREVIEW_BYTES = 2**22
BLOCK_BYTES = 2**24
MOST_REMARKS = 10
"""Lines of one cell among wider rows are comments or footnotes, unless there are many."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    grid: Grid


def read_delimited(path: Path, request: Request) -> Iterator[RawTable]:
    place = str(path)
    encoding = request.layout.encoding or encoding_of(_telling_bytes(path), place)
    with open_bytes(path) as file:
        start = file.read(PREVIEW_BYTES)
    preview = start.decode(encoding, errors="replace").removeprefix("\ufeff")
    dialect = _dialect(preview, len(start) == PREVIEW_BYTES, request)
    header = find_header(dialect.grid, request, place)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(open_bytes(path))
            if dialect.separator == " " or (dialect.quoted and f'{dialect.separator} "' in preview):
                plain = stack.enter_context(tempfile.TemporaryFile())
                _write_unpadded(io.TextIOWrapper(file, encoding, newline=""), plain, dialect)
                file, encoding = plain, "utf_8"
            yield from _chunks(file, encoding, dialect, header, place)
    except (pa.ArrowInvalid, UnicodeError, csv.Error) as error:
        raise DataError(
            f"{place}: cannot read it as delimited {encoding} text ({error!s:.100}). Check its "
            "quotes, or set data.encoding and data.separator."
        ) from None


def _telling_bytes(path: Path) -> bytes:
    """Whole lines that show the encoding: the first block that is not plain ASCII."""
    with open_bytes(path) as file:
        while block := file.read(2**18):
            if block[:2] in (b"\xff\xfe", b"\xfe\xff"):
                return block
            if not (block := block + file.readline(2**18)).isascii():
                return block
    return b"ASCII"


def _dialect(preview: str, cut_short: bool, request: Request) -> Dialect:
    csv.field_size_limit(BLOCK_BYTES)
    lines = list(itertools.islice(io.StringIO(preview, newline=""), PREVIEW_ROWS + 1))
    if (cut_short or len(lines) > PREVIEW_ROWS) and len(lines) > 1:
        lines.pop()
    stated = request.layout.separator
    named = {"tab": "\t", r"\t": "\t", "space": " "}
    candidates = [_parsed(lines, s) for s in (named.get(stated, stated) if stated else SEPARATORS)]

    def merit(dialect: Dialect) -> tuple[bool, bool, bool, float]:
        width, share = usual_width(dialect.grid)
        anchored = anchored_row(dialect.grid, request) is not None
        return anchored, width > 1, dialect.separator != " ", round(share, 1)

    return max(candidates, key=merit)


def _parsed(lines: list[str], separator: str) -> Dialect:
    has_quotes = any('"' in line for line in lines)

    def grid(quoting: Any) -> Grid:
        text = map(str.strip, lines) if separator == " " else lines
        rows = csv.reader(text, delimiter=separator, quoting=quoting, skipinitialspace=True)
        cells = (map(str.strip, row) for row in rows)
        return [list(map(_unquoted, row) if has_quotes else row) for row in cells]

    quoted = Dialect(separator, True, grid(csv.QUOTE_MINIMAL))
    if separator != "\t":
        return quoted
    # Tab-separated text often has stray quotes, so they count only where they hold a row together.
    bare = Dialect(separator, False, grid(csv.QUOTE_NONE))
    return quoted if usual_width(quoted.grid)[1] > usual_width(bare.grid)[1] else bare


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _write_unpadded(source: IO[str], target: IO[bytes], dialect: Dialect) -> None:
    """Arrow knows neither runs of spaces nor a space before an opening quote."""
    lines = map(str.strip, source) if dialect.separator == " " else source
    rows = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True)
    text = io.TextIOWrapper(target, "utf_8", newline="")
    csv.writer(text, delimiter=dialect.separator).writerows(rows)
    text.detach().seek(0)


def _chunks(
    file: IO[bytes], encoding: str, dialect: Dialect, header: Header, place: str
) -> Iterator[RawTable]:
    width, misfits = len(header.names), dict[int, Any]()

    def set_aside(row: Any) -> str:
        misfits[row.number] = row
        return "skip"

    reader = pyarrow.csv.open_csv(
        file,
        pyarrow.csv.ReadOptions(
            column_names=header.names,
            encoding=encoding.replace("utf_8", "utf8"),
            block_size=BLOCK_BYTES,
            use_threads=False,  # With threads, Arrow does not number the rows that misfit.
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char='"' if dialect.quoted else False,
            newlines_in_values=dialect.quoted,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(header.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    notes, following = list(header.notes), 1
    for batch in itertools.chain(reader, [pa.RecordBatch.from_pylist([], reader.schema)]):
        aside = misfits.copy()
        numbers = np.arange(following, following + len(batch) + len(aside))
        numbers = numbers[~np.isin(numbers, list(aside))][: len(batch)]
        following = numbers[-1] + 1 if len(batch) else following
        for number in [n for n in aside if n < following or not len(batch)]:
            row = misfits.pop(number)
            if number > header.first_row and row.text.strip(dialect.separator + ' \t"'):
                notes.append(_remark(row, width, len(notes), place))
        above = int(np.searchsorted(numbers, header.first_row, "right"))
        cells = pa.Table.from_batches([batch])[above:]
        chunk = RawTable(place, cells, numbers[above:], dialect.separator, tuple(notes))
        yield _quotes_checked(chunk) if dialect.quoted else _quotes_removed(chunk)


def _remark(row: Any, width: int, earlier: int, place: str) -> str:
    is_data = any(row.text.count(separator) == width - 1 > 1 for separator in SEPARATORS.strip(" "))
    if row.actual_columns > 1 or is_data or earlier > MOST_REMARKS or "\n" in row.text.strip():
        raise DataError(
            f"{place}, row {row.number}: it has {row.actual_columns} cells, but the table has "
            f'{width} columns: "{row.text:.60}". Check its separators and quotes.'
        )
    return f'{place}, row {row.number}: skipped a line that is not a row, "{row.text:.60}".'


def _quotes_checked(chunk: RawTable) -> RawTable:
    """A quote that is never closed swallows the following rows into one cell."""
    separator, width = re.escape(chunk.separator or ","), len(chunk.names)
    whole_row = rf"\n([^\n{separator}]*{separator}){{{min(width - 1, 100)}}}"
    for name, column in zip(chunk.names, chunk.cells.columns, strict=True):
        if holds_byte(column, "\n"):
            pattern = whole_row if width > 3 else rf"(?s){whole_row}.*\n$"
            position = pc.index(pc.match_substring_regex(column, pattern), True).as_py()
            if position >= 0:
                raise chunk.error(
                    position,
                    f'a quote in column "{name}" is not closed, so the next rows would be lost. '
                    "Close it, or remove it.",
                )
    return chunk


def _quotes_removed(chunk: RawTable) -> RawTable:
    def unquoted(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not holds_byte(column, '"'):
            return column
        enclosed = pc.match_substring_regex(column, r'^ *"([^"]|"")*" *$')
        inner = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(column), 1, -1)
        return pc.if_else(enclosed, pc.replace_substring(inner, '""', '"'), column)

    cells = pa.table([unquoted(column) for column in chunk.cells.columns], chunk.names)
    return replace(chunk, cells=cells)
