"""Delimited text, workbooks and Parquet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from logreg.config.schema import Data, Features, Layout
from logreg.config.sources import Paths
from logreg.data.counts import by_frequency, by_trials, may_be_counts
from logreg.data.dataset import Dataset, Rows, Source
from logreg.data.tables import odd_rows
from logreg.data.tables.cells import CellReader
from logreg.data.tables.column import Examiner
from logreg.data.tables.frame import Frame, are_blank
from logreg.data.tables.later import LaterReader
from logreg.data.tables.levels import Folder, Folding, as_levels
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.schema import FEATURE_ROLES, TableSchema
from logreg.data.tables.sources import read_table, request_for, training_request
from logreg.data.tables.subgroups import subgroups_of
from logreg.data.tables.training import infer_columns, special_columns
from logreg.errors import Alert, DataError, counted
from logreg.runtime.arrays import Floats, Integers

JUDGED_COLUMNS = 50
"""Enough to tell a row of headings or totals."""


def load(
    data: Data,
    features: Features,
    by: Sequence[str] = (),
    read: Callable[[Any, Request], RawTable] = read_table,
) -> Dataset:
    raw = read(data.path, request := training_request(data))
    if not (len(raw) and raw.names):
        raise DataError(f"{raw.place}: there are none. Give a table with rows and columns.")
    special = special_columns(raw, data)
    raw = _with_weight(raw, special.get("weight"), request.layout)
    are_counted = data.weight_kind == "frequency" or data.trials is not None
    schema, frame = infer_columns(raw, request.layout, special, features, are_counted)
    schema, notes = schema.model_copy(update={"weight_kind": data.weight_kind}), list(raw.notes)

    def kept(rows: Rows) -> Rows:
        return _complete_rows(rows, schema, notes.append) if features.missing == "drop" else rows

    def held_out(path: Paths | None) -> Rows | None:
        if path is None:
            return None
        other = read(path, request_for(schema, True, raw.storage))
        return kept(labelled_rows(other, schema, notes.append, by))

    train = kept(_rows(raw, schema, frame, by))
    notes += _on_counting(train, schema)
    test, validation = held_out(data.test_path), held_out(data.validation_path)
    return Dataset(train, test, validation, Source(table=schema), notes=tuple(notes))


def labelled_rows(
    raw: RawTable, schema: TableSchema, note: Callable[[str], None], by: Sequence[str] = ()
) -> Rows:
    """Rows of a file other than the training file, read as that one was."""
    refuse_unlabelled(raw, schema)
    raw = _with_weight(raw, schema.weight, schema.layout)
    for sentence in raw.notes:
        note(sentence)
    return _rows(raw, schema, LaterReader(schema).frame(raw, labelled=True), by)


def refuse_unlabelled(raw: RawTable, schema: TableSchema) -> None:
    for name in filter(None, (schema.target, schema.trials)):
        if raw.find(name) is None:
            raise DataError(
                f'{raw.place}: it has no column "{name}" to score against. '
                "For rows without labels, use `logreg predict`."
            )


def _on_counting(rows: Rows, schema: TableSchema) -> Iterator[str]:
    total = f"{rows.observations:,.0f} rows"
    if schema.trials:
        yield f'The trials in "{schema.trials}" make {total}. Class 1 is a success.'
    if schema.weight_kind == "frequency":
        yield f'Weights: "{schema.weight}" holds frequencies, so the data stands for {total}.'
    elif schema.weight:
        sentence = (
            f'Weights: "{schema.weight}" holds sampling weights, of which only the ratios count.'
        )
        advice = "If they are counts, set data.weight_kind: frequency; else set it to sampling."
        is_unclear = not schema.weight_kind and may_be_counts(rows.weights)
        yield Alert(f"{sentence} {advice}") if is_unclear else sentence
    if rows.are_counted:
        yield f"That is too many to write out, so {len(rows):,} weighted rows stand in for them."


def _complete_rows(rows: Rows, schema: TableSchema, note: Callable[[str], None]) -> Rows:
    lacking = np.zeros(len(own := rows.inputs.own), bool)
    for name in schema.having(*FEATURE_ROLES):
        lacking |= are_blank(own[name])
    if (lacking := rows.share.joined(lacking)).all():
        raise DataError(f"{rows.place}: no row is complete. Remove features.missing, or a column.")
    if lacking.any():
        note(f"{rows.place}: left out {counted(int(lacking.sum()), 'row')} with a missing value.")
    return rows.where(~lacking)


def _with_weight(raw: RawTable, weight: str | None, layout: Layout) -> RawTable:
    """Rows of weight 0 go first, so that they cannot even change how a column is read."""
    if weight is None or not raw.find(weight):
        return raw
    weights = _numbers(raw, weight, layout)
    if len(zeros := np.flatnonzero(weights == 0)) == len(raw):
        raise DataError(f'{raw.place}: every weight in column "{weight}" is 0. Check data.weight.')
    return raw.without(zeros, f"{raw.place}: left out {counted(len(zeros), 'row')} of weight 0.")


def _numbers(raw: RawTable, name: str, layout: Layout) -> Floats:
    examiner = Examiner(CellReader(raw, layout.missing), layout)
    column = examiner.forced(name, "number")
    return np.asarray(
        (examiner.with_mark(name, column, ".") if column.values is None else column).values
    )


def _rows(raw: RawTable, schema: TableSchema, frame: Frame, by: Sequence[str]) -> Rows:
    labels = raw.share.joined(as_levels(raw.own.column(schema.target), schema.layout.missing))
    levels, numbers = (schema.having(role)[:JUDGED_COLUMNS] for role in ("categorical", "numeric"))
    judged = (
        pd.Categorical.from_codes(np.zeros(len(raw), np.int8), [""]) if schema.trials else labels
    )
    odd_rows.refuse_headings(raw, judged, (frame[name] for name in levels))
    odd_rows.refuse_totals(raw, judged, frame.only(numbers))
    groups = times = weights = None
    if schema.group and schema.group in frame:
        groups = _groups(frame[schema.group])
    if schema.time and schema.time in frame:
        times = _complete(raw, frame, schema.time, "data.time")
    if schema.weight and schema.weight in frame:
        weights = _complete(raw, frame, schema.weight, "data.weight", lowest=0)
    rows = Rows(frame, labels, raw.place, raw.numbers, weights, groups, times, storage=raw.storage)
    rows = replace(rows, subgroups=subgroups_of(raw, by, schema.layout))
    if weights is not None and not schema.weight_kind and (weights == 1).all():
        rows = replace(rows, weights=None)
    frequencies = weights if schema.weight_kind == "frequency" else None
    if schema.trials:
        outcomes, trials = (
            _numbers(raw, schema.target, schema.layout),
            _complete(raw, frame, schema.trials, "data.trials", 0),
        )
        rows = rows if frequencies is None else replace(rows, weights=None)
        return by_trials(
            rows,
            outcomes,
            trials,
            (schema.target, schema.trials),
            1 if frequencies is None else frequencies,
        )
    return rows if frequencies is None else by_frequency(rows, str(schema.weight))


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
