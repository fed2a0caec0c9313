"""Delimited text, plain or compressed, in chunks."""

import csv
import io
import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logreg.config.decoding import encoding_of
from logreg.data.files import kind_of, open_bytes
from logreg.data.tables import odd_rows
from logreg.data.tables.header import (
    NUMBER,
    PREVIEW_ROWS,
    Grid,
    Header,
    anchored_row,
    find_header,
    usual_width,
    without_skipped,
)
from logreg.data.tables.levels import holds_byte
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.spelled import MISSING, flags
from logreg.errors import Alert, DataError
from logreg.runtime.host import borrowed

SEPARATORS = "\t;|, "
"""In order of preference: `1,5;2,5` splits as evenly at its commas as at its semicolon."""
PREVIEW_BYTES = 2**22
BLOCK_BYTES = 2**24
COLUMNS_A_BLOCK = 2500
"""Each column costs the same in every block, so wider tables get longer blocks."""
MOST_REMARKS = 10
"""Lines of one cell among wider rows are comments or footnotes, unless there are many."""


class _NotText(DataError):
    """In the encoding that was tried."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    grid: Grid


def read_delimited(path: Path, request: Request) -> Iterator[RawTable]:
    with open_bytes(path) as file:
        start = file.read(PREVIEW_BYTES)
    is_wide_text = (
        start[:2] in (b"\xff\xfe", b"\xfe\xff") or "utf" in (request.layout.encoding or "").lower()
    )
    if start.startswith(b"%PDF") or (
        re.search(rb"\0\0|[\1-\7].*\0|\0.*[\1-\7]", start[:2048], re.S) and not is_wide_text
    ):
        raise DataError(
            f"{path}: this is not a table in text, but {kind_of(start[: 2**16])}. If logreg reads "
            "that format, give the file its usual ending. Else export it as CSV or Parquet."
        )
    done = 0
    if start.isascii() and len(start) == PREVIEW_BYTES and not request.layout.encoding:
        # Looking ahead for the first other byte would unpack a large file twice.
        with suppress(_NotText):
            for chunk in _decoded(path, request, start, "ascii", ()):
                done = chunk.numbers[-1] if len(chunk) else done
                yield chunk
            return
    for chunk in _decoded(path, request, start, *_encoding(path, request)):
        yield chunk.without(np.flatnonzero(chunk.numbers <= done))


def _decoded(
    path: Path, request: Request, start: bytes, encoding: str, guess: tuple[str, ...]
) -> Iterator[RawTable]:
    place = str(path)
    preview = start.decode(encoding, errors="replace").removeprefix("\ufeff")
    dialect = _dialect(preview, len(start) == PREVIEW_BYTES, request)
    header = find_header(dialect.grid, request, place)
    header = replace(header, notes=(*guess, *header.notes))
    blank_lines = cache(lambda: _blank_lines(path, encoding, dialect))
    try:
        with ExitStack() as stack:
            file, own = stack.enter_context(open_bytes(path)), encoding
            if dialect.separator == " " or (dialect.quoted and f'{dialect.separator} "' in preview):
                plain = stack.enter_context(tempfile.TemporaryFile())
                _write_unpadded(io.TextIOWrapper(file, encoding, newline=""), plain, dialect)
                file, own = plain, "utf_8"
            for chunk in _chunks(file, own, dialect, header, place, request):
                is_wide = len(chunk.names) > 1
                if request.keeps_empty_rows and is_wide and len(odd_rows.empty(chunk, chunk.names)):
                    chunk = chunk.without(np.flatnonzero(np.isin(chunk.numbers, blank_lines())))
                yield chunk
    except (pa.ArrowInvalid, UnicodeError, csv.Error) as error:
        raise _NotText(
            f"{place}: cannot read it as delimited {encoding} text ({error!s:.100}). Check its "
            "quotes, or set data.encoding and data.separator."
        ) from None


def _encoding(path: Path, request: Request) -> tuple[str, tuple[str, ...]]:
    """And a note if it is a guess. A later file may be Unicode where the training file was not."""
    stated = request.layout.encoding
    if stated and not request.is_later:
        return stated, ()
    found = encoding_of(telling := _telling_bytes(path))
    if stated and (found in (None, "cp1252") or telling.isascii()):
        return stated, ()
    if found is None:
        raise DataError(
            f"{path}: this is not UTF-8, UTF-16 or cp1252 text. Save it as UTF-8, or name its "
            "encoding in data.encoding, such as gbk, shift_jis or cp1250."
        )
    if found != "cp1252":
        return found, ()
    garbled = re.search(r"[^\x00-\x7f]{3,20}", telling.decode(found))
    note = (
        f"{path}: it is not UTF-8, so it was read as cp1252 (Western European)"
        f"{f', which gives {garbled[0]}' if garbled else ''}. For another encoding, such as gbk, "
        "shift_jis or cp1251, set data.encoding."
    )
    return found, (Alert(note) if garbled else note,)


def _telling_bytes(path: Path) -> bytes:
    """Whole lines that show the encoding: the first block that is not plain ASCII."""
    with open_bytes(path) as file:
        while block := file.read(2**18):
            if block[:2] in (b"\xff\xfe", b"\xfe\xff"):
                return block
            if not (block := block + file.readline(2**18)).isascii():
                return block
    return b"ASCII"


@borrowed
def _long_cells() -> Iterator[None]:
    usual = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _blank_lines(path: Path, encoding: str, dialect: Dialect) -> list[int]:
    """Their row numbers. Arrow does not tell them from rows whose cells are all empty."""
    with open_bytes(path) as file, _long_cells():
        text = io.TextIOWrapper(file, encoding, newline="")
        lines = (line if dialect.quoted and '"' in line else line[:1].strip('"') for line in text)
        rows = csv.reader(lines, delimiter=dialect.separator, skipinitialspace=True)
        return [number for number, row in enumerate(rows, 1) if not row]


def _dialect(preview: str, cut_short: bool, request: Request) -> Dialect:
    lines = list(itertools.islice(io.StringIO(preview, newline=""), PREVIEW_ROWS + 1))
    if (cut_short or len(lines) > PREVIEW_ROWS) and len(lines) > 1:
        lines.pop()
    stated = request.layout.separator
    named = {"tab": "\t", r"\t": "\t", "space": " "}
    separators = named.get(stated, stated) if stated else SEPARATORS

    def parsed(separator: str) -> Dialect:
        with _long_cells():
            dialect = _parsed(lines, separator)
        return replace(dialect, grid=without_skipped(dialect.grid, request))

    def merit(dialect: Dialect) -> tuple[float, ...]:
        width, share = usual_width(dialect.grid)
        start = anchored_row(dialect.grid, request)
        # Under a header of one name, `1,5` is one cell.
        is_cut = start is not None and len(dialect.grid[start]) == 1 < width
        top = sum(len(row) == width for row in dialect.grid[:5])
        splits = width > 1, dialect.separator != " "
        return start is not None, not is_cut, *splits, round(share, 1), top

    # Separators that do not occur all give one column, which cannot beat a table with its header.
    absent = [separator for separator in separators if separator not in preview]
    judged = {each: (merit(own := parsed(each)), own) for each in separators if each not in absent}
    if absent and not any(all(own[:3]) for own, _ in judged.values()):
        judged[absent[0]] = merit(own := parsed(absent[0])), own
    return max((judged[each] for each in separators if each in judged), key=lambda pair: pair[0])[1]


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
    with _long_cells():
        csv.writer(text, delimiter=dialect.separator).writerows(rows)
    text.detach().seek(0)


def _chunks(
    file: IO[bytes], encoding: str, dialect: Dialect, header: Header, place: str, request: Request
) -> Iterator[RawTable]:
    width, misfits = len(header.names), dict[int, Any]()

    def set_aside(row: Any) -> str:
        misfits[row.number] = row
        return "skip"

    reader = pyarrow.csv.open_csv(
        file,
        pyarrow.csv.ReadOptions(
            column_names=header.names,
            encoding=encoding,
            block_size=BLOCK_BYTES * min(width // COLUMNS_A_BLOCK + 1, 8),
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
        following = int(numbers[-1]) + 1 if len(batch) else following
        for number in [n for n in aside if n < following or not len(batch)]:
            row = misfits.pop(number)
            is_wanted = number > header.first_row and number not in request.layout.skip_rows
            if is_wanted and row.text.strip(dialect.separator + ' \t"'):
                notes.append(_remark(row, width, len(notes), place))
        above = int(np.searchsorted(numbers, header.first_row, "right"))
        cells = pa.Table.from_batches([batch])[above:]
        chunk = RawTable(place, cells, numbers[above:], dialect.separator, tuple(notes))
        yield (
            _quotes_checked(chunk, dialect.separator) if dialect.quoted else _quotes_removed(chunk)
        )


def _remark(row: Any, width: int, earlier: int, place: str) -> str:
    is_data = any(row.text.count(separator) == width - 1 > 1 for separator in SEPARATORS.strip(" "))
    if row.actual_columns > 1 or is_data or earlier > MOST_REMARKS or "\n" in row.text.strip():
        raise DataError(
            f"{place}, row {row.number}: it has {row.actual_columns} cells, but the table has "
            f'{width} columns: "{row.text:.60}". Check its separators and quotes.'
        )
    return f'{place}, row {row.number}: skipped a line that is not a row, "{row.text:.60}".'


def _quotes_checked(chunk: RawTable, separator: str) -> RawTable:
    """A quote that is never closed swallows the following rows into one cell."""
    escaped, width = re.escape(separator), len(chunk.names)
    whole_row = rf"\n([^\n{escaped}]*{escaped}){{{min(width - 1, 100)}}}"
    pattern = whole_row if width > 3 else rf"(?s){whole_row}.*\n$"
    for name, column in chunk.columns.items():
        if not holds_byte(column, "\n"):
            continue
        for position in np.flatnonzero(flags(pc.match_substring_regex(column, pattern)))[:20]:
            line = column[position].as_py().split("\n")[1].split(separator)
            others = zip(line, chunk.columns.items(), strict=False)
            if all(_fits(cell.strip(), cells) for cell, (own, cells) in others if own != name):
                raise chunk.error(
                    int(position),
                    f'a quote in column "{name}" is not closed, so the next rows would be lost. '
                    "Close it, or remove it.",
                )
    return chunk


def _fits(cell: str, column: pa.ChunkedArray) -> bool:
    known = [text.strip() for text in column[:PREVIEW_ROWS].to_pylist() if text]
    if cell.lower() in MISSING or not known:
        return True
    if sum(map(bool, map(NUMBER.fullmatch, known))) > len(known) / 2:
        return bool(NUMBER.fullmatch(cell))
    return cell in known or len(set(known)) > len(known) / 10


def _quotes_removed(chunk: RawTable) -> RawTable:
    def unquoted(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not holds_byte(column, '"'):
            return column
        enclosed = pc.match_substring_regex(column, r'^ *"([^"]|"")*" *$')
        inner = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(column), 1, -1)
        return pc.if_else(enclosed, pc.replace_substring(inner, '""', '"'), column)

    cells = pa.table([unquoted(column) for column in chunk.cells.columns], chunk.names)
    return replace(chunk, cells=cells)
