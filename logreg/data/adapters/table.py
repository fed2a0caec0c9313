"""Delimited text, workbooks and Parquet."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from logreg.config.schema import Data, Features, Layout
from logreg.data.dataset import Dataset, Rows, Source
from logreg.data.tables import odd_rows
from logreg.data.tables.cells import CellReader
from logreg.data.tables.column import Examiner
from logreg.data.tables.frame import Frame
from logreg.data.tables.later import LaterReader
from logreg.data.tables.levels import Folder, Folding, as_levels
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.schema import TableSchema
from logreg.data.tables.sources import read_table, request_for, training_request
from logreg.data.tables.training import infer_columns, special_columns
from logreg.errors import DataError, counted
from logreg.runtime.arrays import Floats, Integers

JUDGED_COLUMNS = 50
"""Enough to tell a row of headings or totals."""


def load(
    data: Data, features: Features, read: Callable[[Path, Request], RawTable] = read_table
) -> Dataset:
    assert data.path
    raw = read(data.path, request := training_request(data))
    special = special_columns(raw, data)
    raw = _with_weight(raw, special.get("weight"), request.layout)
    schema, frame = infer_columns(raw, request.layout, special, features)
    notes = list(raw.notes)

    def held_out(path: Path | None) -> Rows | None:
        if path is None:
            return None
        other = read(path, request_for(schema, True, raw.storage))
        return labelled_rows(other, schema, notes.append)

    train = _rows(raw, schema, frame)
    test, validation = held_out(data.test_path), held_out(data.validation_path)
    return Dataset(train, test, validation, Source(table=schema), notes=tuple(notes))


def labelled_rows(raw: RawTable, schema: TableSchema, note: Callable[[str], None]) -> Rows:
    """Rows of a file other than the training file, read as that one was."""
    if raw.find(schema.target) is None:
        raise DataError(
            f'{raw.place}: it has no column "{schema.target}" to score against. '
            "For rows without labels, use `logreg predict`."
        )
    raw = _with_weight(raw, schema.weight, schema.layout)
    for sentence in raw.notes:
        note(sentence)
    return _rows(raw, schema, LaterReader(schema).frame(raw, labelled=True))


def _with_weight(raw: RawTable, weight: str | None, layout: Layout) -> RawTable:
    """Rows of weight 0 go first, so that they cannot even change how a column is read."""
    if weight is None or not raw.find(weight):
        return raw
    examiner = Examiner(CellReader(raw, layout.missing), layout)
    column = examiner.forced(weight, "number")
    weights = (examiner.with_mark(weight, column, ".") if column.values is None else column).values
    if len(zeros := np.flatnonzero(weights == 0)) == len(raw):
        raise DataError(f'{raw.place}: every weight in column "{weight}" is 0. Check data.weight.')
    return raw.without(zeros, f"{raw.place}: left out {counted(len(zeros), 'row')} of weight 0.")


def _rows(raw: RawTable, schema: TableSchema, frame: Frame) -> Rows:
    labels = as_levels(raw.column(schema.target), schema.layout.missing)
    levels, numbers = (schema.having(role)[:JUDGED_COLUMNS] for role in ("categorical", "numeric"))
    odd_rows.refuse_headings(raw, labels, (frame[name] for name in levels))
    odd_rows.refuse_totals(raw, labels, (frame[name] for name in numbers))
    groups = times = weights = None
    if schema.group and schema.group in frame:
        groups = _groups(frame[schema.group])
    if schema.time and schema.time in frame:
        times = _complete(raw, frame, schema.time, "data.time")
    if schema.weight and schema.weight in frame:
        weights = _complete(raw, frame, schema.weight, "data.weight", lowest=0)
    return Rows(frame, labels, raw.place, raw.numbers, weights, groups, times, storage=raw.storage)


def _groups(keys: pd.Categorical) -> Integers:
    """Keys fold in every way, since merging groups cannot leak. A blank is a group of its own."""
    folded = Folder(drops_full_stop=True).keys(keys.categories, Folding.VALUE).dictionary_encode()
    groups: Integers = np.append(folded.indices.to_numpy(), -1)[keys.codes]
    return np.where(groups < 0, groups.max() + 1 + np.arange(len(groups)), groups)


def _complete(
    raw: RawTable, frame: Frame, name: str, setting: str, lowest: float = -np.inf
) -> Floats:
    """The column's numbers, which no row may lack."""
    values: Floats = frame[name]
    if values.dtype.kind == "M":
        values = (frame[name] - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if not (usable := values >= lowest).all():
        raise raw.error(
            int(usable.argmin()),
            f'column "{name}" is {setting}, but this cell is empty'
            f"{' or negative' if lowest == 0 else ''}. Fill it in, or remove the row.",
        )
    return values
