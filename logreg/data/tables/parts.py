"""Several files as one table. Columns are matched by name, and partition folders become columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from logreg.config.sources import Paths, format_of
from logreg.data.files import Place, name_of, reading
from logreg.data.tables import parquet
from logreg.data.tables.levels import as_text
from logreg.data.tables.raw import RawTable, Request, is_list_of_numbers
from logreg.errors import DataError, listed
from logreg.runtime.threads import ahead

MOST_BYTES_AHEAD = 2**26
"""Where rows are not all kept in memory, only parts up to this size are read ahead."""
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def joined(
    source: Paths, files: list[Path], read: Callable[[Path], Iterator[RawTable]], request: Request
) -> Iterator[RawTable]:
    """Row numbers run on from part to part, and the `Place` tells them apart again."""

    def begun(file: Path) -> Iterable[RawTable]:
        with reading(file):
            return (
                list(read(file))
                if keeps_all or file.stat().st_size < MOST_BYTES_AHEAD
                else read(file)
            )

    place, types = Place(name_of(source)), _common_types(files)
    first: RawTable | None = None
    done, notes = 0, dict[str, None]()
    keeps_all, files = not (request.storage.on_disk or request.is_later), request.among(files)
    for file, chunks in zip(files, ahead(begun, files), strict=True):
        place.parts.append((start := done, file))
        for chunk in chunks:
            chunk = _with_partitions(chunk, file, source)
            cells, done = (
                matched(chunk, first := first or chunk, types),
                start + int(chunk.numbers[-1]),
            )
            notes |= dict.fromkeys(chunk.notes)
            yield replace(
                first,
                place=place,
                cells=cells,
                numbers=chunk.numbers.astype(np.int64) + start,
                notes=tuple(notes),
            )


def _common_types(files: list[Path]) -> dict[str, pa.DataType]:
    """Parquet's parts keep their types, widened to hold them all. Any others are read as text."""
    if not all(format_of(file) in parquet.SUFFIXES for file in files):
        return {}
    common = pa.schema([])
    for file in files:
        try:
            common = pa.unify_schemas(
                [common, parquet.plain_schema(file)], promote_options="permissive"
            )
        except pa.ArrowException as error:
            raise DataError(
                f"{file}: its types do not fit the earlier parts ({error}). Export it again."
            ) from None
    return {field.name: field.type for field in common}


def _with_partitions(chunk: RawTable, file: Path, source: Paths) -> RawTable:
    """Folders such as `year=2024`, below a named folder, or anywhere in a pattern's matches."""
    named, steps = source.parts if isinstance(source, Path) else (), file.parts
    folders, cells = steps[len(named) if steps[: len(named)] == named else 0 : -1], chunk.cells
    for name, equals, value in (unquote(folder).partition("=") for folder in folders):
        if name and equals and not chunk.find(name):
            cell = pa.scalar(None if value in ("", NO_PARTITION) else value, pa.string())
            cells = cells.add_column(0, name, pa.repeat(cell, len(chunk)))
    return chunk if cells is chunk.cells else replace(chunk, cells=cells)


def matched(chunk: RawTable, first: RawTable, types: dict[str, pa.DataType]) -> pa.Table:
    own = [chunk.find(name) for name in first.names]
    lacking = [name for name, found in zip(first.names, own, strict=True) if found is None]
    matches = set(own)
    if extra := [name for name in chunk.names if name not in matches] or lacking:
        problem = f"it lacks {listed(lacking, 5)}" if lacking else f"it also has {listed(extra, 5)}"
        raise DataError(
            f"{chunk.place}: {problem}, unlike {first.place}. "
            "Give all parts the same columns, or move it away."
        )
    if chunk.separator and first.separator and chunk.separator != first.separator:
        raise DataError(
            f'{chunk.place}: its separator is "{chunk.separator}", unlike that of {first.place}, '
            "so its numbers may be written differently too. Save all parts alike."
        )

    def cells(name: str, found: str) -> pa.ChunkedArray:
        column = chunk.columns[found]
        if column.type == types.get(name):
            return column
        try:
            if name in types or is_list_of_numbers(column.type):
                return column.cast(types.get(name, pa.list_(pa.float64())))
            return as_text(chunk.column(found))
        except pa.ArrowException as error:
            raise DataError(
                f'{chunk.place}: column "{found}" does not fit the other parts ({error}). '
                "Export it again."
            ) from None

    return pa.table(
        [cells(name, str(found)) for name, found in zip(first.names, own, strict=True)], first.names
    )
