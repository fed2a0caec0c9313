"""Rows to score, from a file or from memory, read as the training rows were."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from logreg.data.adapters import idx, libsvm, npz, table
from logreg.data.array_rows import array_rows, as_values
from logreg.data.dataset import Rows
from logreg.data.tables.frame import Frame
from logreg.data.tables.in_memory import from_frame
from logreg.data.tables.later import LaterReader
from logreg.data.tables.levels import as_levels
from logreg.data.tables.raw import Request
from logreg.data.tables.schema import FEATURE_ROLES, TableSchema
from logreg.data.tables.sources import read_chunks, read_table, request_for
from logreg.data.tables.training import numeric_columns
from logreg.errors import Alert, DataError, listed
from logreg.runtime.arrays import Array, Inputs, Values

IN_PARTS = "Split the file."

Note = Callable[[str], None]


def table_in_memory(rows: Any, schema: TableSchema, note: Note) -> Frame:
    """From a DataFrame, a mapping of columns, one record or a list of them, or a bare array."""
    if isinstance(rows, pd.Series) or (isinstance(rows, Mapping) and _is_one_row(rows, schema)):
        rows = [dict(rows)]
    if not isinstance(rows, pd.DataFrame):  # Else pandas makes floats of whole numbers and None.
        rows = pd.DataFrame(rows, dtype=None if isinstance(rows, np.ndarray) else object)
    names = schema.having(*FEATURE_ROLES)
    if list(rows.columns) == list(range(rows.shape[1])) and not set(names) <= set(map(str, rows)):
        fitting = [n for n in request_for(schema, False).namings if len(n) == rows.shape[1]]
        if not fitting:
            raise DataError(
                f"the rows have {rows.shape[1]} unnamed columns. The model needs {listed(names)}."
            )
        rows = rows.set_axis(fitting[0], axis=1)
    frame = LaterReader(schema).frame(from_frame(rows))
    return replace(frame, columns={**frame.columns, **dict(_as_in_the_file(frame, schema, note))})


def _is_one_row(cells: Mapping[str, Any], schema: TableSchema) -> bool:
    return all(np.ndim(cell) <= (name in schema.lengths) for name, cell in cells.items())


def _as_in_the_file(frame: Frame, schema: TableSchema, note: Note) -> Iterator[tuple[str, Any]]:
    """`pandas.read_csv` makes a blank of a level such as `None`."""
    for name, (word, *others) in schema.lost_in_pandas.items():
        levels = frame.columns.get(name)
        if not isinstance(levels, pd.Categorical) or word in levels.categories:
            continue
        if not others:
            yield name, levels.add_categories([word]).fillna(word)
        elif levels.isna().any():
            sentence = f'Column "{name}" has blanks, which may be the level "{word}" of training.'
            note(Alert(f"{sentence} Give pandas.read_csv keep_default_na=False."))


def table_chunks(path: Path, schema: TableSchema, note: Note) -> Iterator[Inputs]:
    request = request_for(schema, labelled=False)
    reader = LaterReader(schema, lambda: read_chunks(path, request))
    for raw in read_chunks(path, request):
        yield reader.frame(raw)
    for sentence in raw.notes:
        note(sentence)


def labelled_table(path: Path, schema: TableSchema, note: Note) -> Rows:
    raw = read_table(path, request_for(schema, labelled=True), IN_PARTS)
    return table.labelled_rows(raw, schema, note)


def array_in_memory(rows: Any, width: int, place: str = "the rows") -> Values:
    values = as_values(rows, place)
    if values.shape[1] != width and values.shape[0] * values.shape[1] == width:
        values = values.reshape(1, width)
    if values.shape[1] != width:
        raise DataError(
            f"{place}: rows have {values.shape[1]:,} values, but the model needs {width:,}."
        )
    return values


def array_file(path: Path, width: int, first_index: int | None) -> tuple[Values, Array | None]:
    """Values and any labels, from .npz, svmlight, IDX images, or a table of numbers."""
    values: Any
    labels: Any = None
    if path.suffix.lower() == ".npz":
        arrays = npz.read_arrays(path)
        name = next((name for name in ("x_test", "x", "x_train", *arrays) if name in arrays), "")
        values, labels = arrays.get(name, []), arrays.get(f"y{name[1:]}")
    elif first_index is not None:
        values, labels = libsvm.read_svmlight(path)
        values = libsvm.fitted_to(values, first_index, width)
    elif "ubyte" in path.name or "idx3" in path.name:
        values = idx.read_idx(path)
    else:
        raw = read_table(path, Request(), IN_PARTS)
        names = list(raw.names)
        if len(names) == width + 1:
            target = raw.find("label") or names[-1]
            labels = np.asarray(as_levels(raw.column(target), ()))
            names.remove(target)
        values = np.column_stack(numeric_columns(raw, names))
    return array_in_memory(values, width, str(path)), labels


def labelled_array(path: Path, width: int, first_index: int | None) -> Rows:
    values, labels = array_file(path, width, first_index)
    if labels is None:
        raise DataError(f"{path}: it has no labels to score against. Use `logreg predict`.")
    return array_rows(values, labels, str(path))
