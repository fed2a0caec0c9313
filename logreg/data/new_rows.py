"""Rows to score, from a file or from memory, read as the training rows were."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.config.sources import Paths
from logreg.data.adapters import idx, images, libsvm, npy, npz, table
from logreg.data.array_rows import array_rows, as_values
from logreg.data.dataset import Rows
from logreg.data.tables.frame import Frame
from logreg.data.tables.in_memory import from_table, is_table
from logreg.data.tables.later import LaterReader
from logreg.data.tables.levels import as_levels
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.schema import FEATURE_ROLES, TableSchema
from logreg.data.tables.sources import read_chunks, read_table, request_for
from logreg.data.tables.training import numeric_columns
from logreg.errors import Alert, DataError, listed
from logreg.runtime.arrays import Array, Inputs, Integers, Values

IN_PARTS = "Split the file."

Note = Callable[[str], None]


@dataclass(frozen=True)
class ArrayLayout:
    width: int
    first_index: int | None
    image_shape: tuple[int, ...] | None
    are_bytes: bool


def table_in_memory(rows: Any, schema: TableSchema, note: Note) -> Frame:
    """From a table, a mapping of columns, one record or a list of them, or a bare array."""
    return _frame_in_memory(_raw_in_memory(rows, schema), schema, note)


def _raw_in_memory(rows: Any, schema: TableSchema) -> RawTable:
    if isinstance(rows, pd.Series) or (isinstance(rows, Mapping) and _is_one_row(rows, schema)):
        rows = [dict(rows)]
    if not is_table(rows):  # Without a type, pandas makes floats of whole numbers and None.
        rows = pd.DataFrame(rows, dtype=None if isinstance(rows, np.ndarray) else object)
    names = schema.having(*FEATURE_ROLES)
    is_unnamed = isinstance(rows, pd.DataFrame) and list(rows.columns) == list(range(rows.shape[1]))
    if is_unnamed and not set(names) <= set(map(str, rows)):
        fitting = [n for n in request_for(schema, False).namings if len(n) == rows.shape[1]]
        if not fitting:
            raise DataError(
                f"the rows have {rows.shape[1]} unnamed columns. The model needs {listed(names)}."
            )
        rows = rows.set_axis(fitting[0], axis=1)
    return from_table(rows)


def _frame_in_memory(raw: RawTable, schema: TableSchema, note: Note) -> Frame:
    frame = LaterReader(schema).frame(raw)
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


def table_chunks(path: Paths, schema: TableSchema, note: Note) -> Iterator[Inputs]:
    request = request_for(schema, labelled=False)
    reader = LaterReader(schema, lambda: read_chunks(path, request))
    for raw in read_chunks(path, request):
        yield reader.frame(raw)
    for sentence in raw.notes:
        note(sentence)


def labelled_table(
    source: Any, schema: TableSchema, score: Callable[[Frame], None], note: Note, by: Sequence[str]
) -> tuple[Rows, Integers]:
    """The features go to `score` in chunks. The rows that come back hold only the other columns."""
    if isinstance(source, str | PathLike):
        path, request = Path(source), request_for(schema, labelled=True)
        chunks = read_chunks(path, request)
        read: Any = LaterReader(schema, lambda: read_chunks(path, request)).frame
    else:
        chunks, read = (
            iter([_raw_in_memory(source, schema)]),
            lambda raw: _frame_in_memory(raw, schema, note),
        )
    jobs, kept, numbers = (schema.target, schema.weight, schema.trials, schema.group), [], []
    for raw in chunks:
        names = [*filter(None, (name and raw.find(name) for name in jobs))]
        names += [raw.resolve(name, "--by") for name in by]
        table.refuse_unlabelled(raw, schema)
        score(read(raw))
        kept.append(raw.cells.select([*dict.fromkeys(names)]))
        numbers.append(raw.numbers)
    raw = replace(raw, cells=pa.concat_tables(kept), numbers=np.concatenate(numbers))
    bare = schema.model_copy(update={"roles": {}, "domains": (), "lengths": {}})
    return table.labelled_rows(raw, bare, note, names[len(names) - len(by) :]), raw.numbers


def array_in_memory(rows: Any, layout: ArrayLayout, note: Note, place: str = "the rows") -> Values:
    values, width, image = as_values(rows, place), layout.width, layout.image_shape
    if values.shape[1] != width and values.shape[0] * values.shape[1] == width:
        values = values.reshape(1, width)
    if values.shape[1] != width:
        raise DataError(
            f"{place}: rows have {values.shape[1]:,} values, but the model needs {width:,}."
        )
    given = [size for size in np.shape(rows)[values.shape[0] > 1 :] if size > 1]
    if image and len(given) > 1 and given != [size for size in image if size > 1]:
        note(
            Alert(
                f"{place}: their shape is {tuple(given)}, unlike the training images' {image}, so "
                "their scores may be wrong. Put their axes in that order."
            )
        )
    return values


def array_file(path: Path, layout: ArrayLayout, note: Note) -> tuple[Values, Array | None]:
    """Values and any labels, from images, .npz, .npy, svmlight, IDX, or a table of numbers."""
    values: Any
    labels: Any = None
    width, first_index = layout.width, layout.first_index
    if files := images.image_files(path):
        if not (layout.image_shape and layout.are_bytes):
            raise DataError(
                f"{path}: the model was not trained on images of bytes. "
                "Give it arrays like its training rows."
            )
        values = images.read_images(files, layout.image_shape)
    elif path.suffix.lower() == ".npy":
        values = npy.mapped(path)
    elif path.suffix.lower() == ".npz":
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
    return array_in_memory(values, layout, note, str(path)), labels


def labelled_array(source: Any, layout: ArrayLayout, note: Note) -> Rows:
    """From a path, or from a pair of inputs and labels."""
    if isinstance(source, str | PathLike):
        values, labels = array_file(path := Path(source), layout, note)
        if path.is_dir() and images.image_files(path):
            _, labels = images.labelled_files(path)
        if labels is None:
            raise DataError(f"{source}: it has no labels to score against. Use `logreg predict`.")
        return array_rows(values, labels, str(source))
    if not (isinstance(source, tuple) and len(source) == 2):
        raise DataError("The model takes arrays. Give a file, or a pair of inputs and labels.")
    return array_rows(array_in_memory(source[0], layout, note), source[1], "the rows")
