"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from logreg.data.tables.header import PREVIEW_ROWS, Grid, anchored_row, find_header, without_skipped
from logreg.data.tables.in_memory import from_objects
from logreg.data.tables.raw import RawTable, Request
from logreg.errors import DataError, listed, suggestion


def read_workbook(path: Path, request: Request) -> Iterator[RawTable]:
    from python_calamine import CalamineError, CalamineWorkbook  # Only workbooks need it.

    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        name, notes = _sheet(workbook, request, str(path))
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except CalamineError as error:
        raise DataError(f"{path}: cannot read the workbook ({error}). Save it again.") from None
    place = f'{path}, sheet "{name}"'
    header = find_header(without_skipped(_preview(rows[:PREVIEW_ROWS]), request), request, place)
    columns = list(zip(*rows[header.first_row :], strict=True)) or [()] * len(header.names)
    cells = pa.table([_cells(column) for column in columns], header.names)
    numbers = np.arange(header.first_row, len(rows)) + 1
    yield RawTable(place, cells, numbers, "", notes + header.notes)


def _sheet(workbook: Any, request: Request, place: str) -> tuple[str, tuple[str, ...]]:
    names: list[str] = workbook.sheet_names
    if (stated := request.layout.sheet) is not None:
        if stated in names or (stated.isdigit() and int(stated) < len(names)):
            return stated if stated in names else names[int(stated)], ()
        raise DataError(f'{place}: it has no sheet "{stated}". {suggestion(stated, names)}')
    shown = (sheet.name for sheet in workbook.sheets_metadata if "Hidden" not in str(sheet.visible))
    if len(names := list(shown) or names) == 1:
        return names[0], ()
    sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    grids = {name: _preview(sheet.to_python(nrows=PREVIEW_ROWS)) for name, sheet in sheets.items()}
    filled = [name for name in names if grids[name]] or names[:1]
    anchored = [name for name in filled if anchored_row(grids[name], request) is not None]
    chosen = max(anchored or filled, key=lambda name: sum(map(len, grids[name])))
    if len(filled) == 1:
        return chosen, ()
    others = listed(name for name in filled if name != chosen)
    return chosen, (f'{place}: read the sheet "{chosen}", not {others}. data.sheet picks another.',)


def _preview(rows: list[list[Any]]) -> Grid:
    def text(cell: Any) -> str:
        return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()

    return [list(map(text, row)) for row in rows]


def _cells(column: tuple[Any, ...]) -> pa.Array:
    return from_objects([None if c == "" else c for c in column] if "" in column else column)
