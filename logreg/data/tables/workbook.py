"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.data.tables.header import Grid, anchored_row, find_header
from logreg.data.tables.raw import RawTable, Request
from logreg.errors import DataError, listed, suggestion
from logreg.memory import require_memory

PREVIEW_ROWS = 300
BYTES_A_BYTE = 4
"""Memory for each byte of the unzipped workbook."""


def read_workbook(path: Path, request: Request) -> Iterator[RawTable]:
    from python_calamine import CalamineError, CalamineWorkbook  # Only workbooks need it.

    try:
        workbook = CalamineWorkbook.from_filelike(_with_errors_as_text(path))
        name, notes = _sheet(workbook, request, str(path))
        rows = workbook.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"{path}: cannot read the workbook ({error}). Save it again.") from None
    place = f'{path}, sheet "{name}"'
    header = find_header(_preview(rows[:PREVIEW_ROWS]), request, place)
    body = pd.DataFrame(rows[header.first_row :], columns=range(len(header.names)), dtype=object)
    cells = pa.table([_cells(body[column]) for column in body], header.names)
    numbers = np.arange(header.first_row, len(rows)) + 1
    yield RawTable(place, cells, numbers, None, notes + header.notes)


def _with_errors_as_text(path: Path) -> io.BytesIO:
    """Calamine reads a cell such as #DIV/0! as empty, and it would be imputed in silence."""
    original, marked = io.BytesIO(path.read_bytes()), io.BytesIO()
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return original
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(marked, "w") as target:
        require_memory(BYTES_A_BYTE * sum(part.file_size for part in source.infolist()), str(path))
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b' t="e"', b' t="str"'))
    marked.seek(0)
    return marked


def _sheet(workbook: Any, request: Request, place: str) -> tuple[str, tuple[str, ...]]:
    names: list[str] = workbook.sheet_names
    if (stated := request.layout.sheet) is not None:
        if stated in names or (stated.isdigit() and int(stated) < len(names)):
            return stated if stated in names else names[int(stated)], ()
        raise DataError(f'{place}: it has no sheet "{stated}". {suggestion(stated, names)}')
    grids = {
        n: _preview(workbook.get_sheet_by_name(n).to_python(nrows=PREVIEW_ROWS)) for n in names
    }
    filled = [name for name in names if grids[name]] or names[:1]
    anchored = [name for name in filled if anchored_row(grids[name], request) is not None]
    chosen = max(anchored or filled, key=lambda name: sum(map(len, grids[name])))
    if len(filled) == 1:
        return chosen, ()
    others = listed(name for name in filled if name != chosen)
    return chosen, (f'{place}: read the sheet "{chosen}", not {others}. data.sheet picks another.',)


def _preview(rows: list[list[Any]]) -> Grid:
    return [
        [
            str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
            for cell in row
        ]
        for row in rows
    ]


def _cells(column: pd.Series) -> pa.Array:
    """Numbers if that is all the column holds, else text, as a CSV file would have it."""
    column = column.mask(column == "")
    if pd.api.types.infer_dtype(column) in ("floating", "integer", "mixed-integer-float"):
        return pa.array(column.astype(float), from_pandas=True)
    return pa.array(column.astype("str"), pa.string(), from_pandas=True)
