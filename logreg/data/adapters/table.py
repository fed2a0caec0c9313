"""Delimited text, workbooks and Parquet."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from logreg.arrays import Floats
from logreg.config.schema import Data, Features
from logreg.data.dataset import Dataset, Rows, Source
from logreg.data.tables.columns import infer_columns, typed_frame
from logreg.data.tables.levels import as_levels
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.reading import read_table, request_for, training_request
from logreg.data.tables.schema import TableSchema
from logreg.data.tables.stored import Frame
from logreg.errors import DataError


def load(
    data: Data, features: Features, read: Callable[[Path, Request], RawTable] = read_table
) -> Dataset:
    assert data.path
    raw = read(data.path, training_request(data))
    schema, frame = infer_columns(raw, data, features)
    notes = list(raw.notes)

    def held_out(path: Path | None) -> Rows | None:
        if path is None:
            return None
        other = read(path, request_for(schema, labelled=True))
        notes.extend(other.notes)
        return labelled_rows(other, schema)

    train = _rows(raw, schema, frame)
    test, validation = held_out(data.test_path), held_out(data.validation_path)
    return Dataset(train, test, validation, Source(table=schema), notes=tuple(notes))


def labelled_rows(raw: RawTable, schema: TableSchema) -> Rows:
    """Rows of a file other than the training file, read as that one was."""
    if raw.find(schema.target) is None:
        raise DataError(
            f'{raw.place}: it has no column "{schema.target}" to score against. '
            "For rows without labels, use `logreg predict`."
        )
    return _rows(raw, schema, typed_frame(raw, schema))


def _rows(raw: RawTable, schema: TableSchema, frame: Frame) -> Rows:
    labels = as_levels(raw.column(schema.target), schema.layout.missing)
    groups = times = weights = None
    if schema.group in frame:
        codes = frame[schema.group].cat.codes.to_numpy(np.int64)
        groups = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
    if schema.time in frame:
        times = _complete(raw, frame, schema.time, "data.time")
    if schema.weight in frame:
        weights = _complete(raw, frame, schema.weight, "data.weight", lowest=0)
    return Rows(frame, labels, raw.place, raw.numbers, weights, groups, times)


def _complete(
    raw: RawTable, frame: Frame, name: str | None, setting: str, lowest: float = -np.inf
) -> Floats:
    """The column's numbers, which no row may lack."""
    column = frame[name]
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp(0)).dt.total_seconds()
    values: Floats = column.to_numpy(np.float64)
    if not (usable := values >= lowest).all():
        raise raw.error(
            int(usable.argmin()),
            f'column "{name}" is {setting}, but this cell is empty'
            f"{' or negative' if lowest == 0 else ''}. Fill it in, or remove the row.",
        )
    return values
