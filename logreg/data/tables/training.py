"""The training file as typed columns, and the schema by which later files are read."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from logreg.config.schema import Data, Features, Layout
from logreg.data.tables.cells import CellReader
from logreg.data.tables.column import Column, Examiner
from logreg.data.tables.consensus import agreed_columns
from logreg.data.tables.evidence import Reading, decimal_mark, reading_of
from logreg.data.tables.formula_columns import (
    domains_of,
    formula_for,
    named_in,
    refuse_undefined,
    roles_in,
)
from logreg.data.tables.frame import Frame, by_column
from logreg.data.tables.names import is_unnamed, says_numbering
from logreg.data.tables.numbers import is_typed_number
from logreg.data.tables.raw import RawTable
from logreg.data.tables.schema import FEATURE_ROLES, Role, TableSchema
from logreg.errors import DataError
from logreg.runtime.arrays import Floats
from logreg.runtime.memory import STREAM_ADVICE, require_memory
from logreg.runtime.share import Share

FEW_CHOICES = 24
"""A column of this few values such as `2,3` may list the boxes that were ticked."""
BLANK_IN_PANDAS = frozenset(
    ("#N/A", "#NA", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null")
)


def special_columns(raw: RawTable, data: Data) -> dict[str, str]:
    """By setting: the target, and any weight, trials, group and time."""
    target = data.target
    if target == "-1":  # A separator at the end of each line makes an empty last column.
        names = (n for n in reversed(raw.names) if raw.declared.get(n) != "identifier")
        target = next((name for name in names if _has_cells(raw, name)), target)
    references = {"target": target, "weight": data.weight, "group": data.group, "time": data.time}
    references["trials"] = data.trials
    special: dict[str, str] = {}
    for setting, reference in references.items():
        if reference is not None:
            name = raw.resolve(reference, f"data.{setting}")
            if name in special.values():
                raise DataError(f'{raw.place}: data.{setting} is "{name}", which has another job.')
            special[setting] = name
    return special


def _has_cells(raw: RawTable, name: str) -> bool:
    return any(raw.share.team.gathered(raw.columns[name].null_count < len(raw.own)))


def infer_columns(
    raw: RawTable, layout: Layout, special: dict[str, str], features: Features, are_counted: bool
) -> tuple[TableSchema, Frame]:
    """Where rows `are_counted`, a value that occurs in only one of them is no identifier."""
    whole, own = (Examiner(CellReader(each, layout.missing), layout) for each in (raw, raw.own))
    used = None if features.use is None else {raw.resolve(n, "features.use") for n in features.use}
    stated = _stated_roles(raw, features, special, used)
    named, functions = set[str](), set[str]()
    if formula := formula_for(raw, features, special["target"]):
        named, functions = (
            named_in(formula),
            {v.column for v in formula.variables if not v.is_plain},
        )
        used, stated = None if formula.has_dot else named, stated | roles_in(formula, stated)
        stated = {
            n: r
            for n, r in stated.items()
            if n in special.values() or _applies(n, r, used or named, used is None)
        }
    names = [name for name in raw.names if name != special["target"]]
    candidates = [name for name in names if name not in special.values()]
    if not raw.storage.on_disk:
        numeric = (name for name in used or candidates if stated.get(name, "numeric") == "numeric")
        count = sum(is_typed_number(raw.columns[name]) for name in numeric)
        require_memory(8 * count * len(raw.own), f"{raw.place}: its numbers", STREAM_ADVICE)

    def examined(examiner: Examiner, name: str) -> Column:
        if name == special.get("time"):
            return examiner.moments(name)
        if name in stated:
            return examiner.stated(name, stated[name])
        if name in functions:
            return examiner.moments(name, "number")
        if used is None or name in used:
            may_identify = used is None and name not in named and len(candidates) > 1
            is_named = says_numbering(name) or is_unnamed(name)
            return examiner.inferred(name, may_identify and (is_named or not are_counted))
        try:
            unused = examiner.inferred(name, may_identify=True)
        except DataError:
            return Column("ignored")
        return unused if unused.role == "identifier" else Column("ignored")

    def kept(examiner: Examiner, name: str) -> Column:
        return _kept(examiner, name, examined(examiner, name))

    agreed = {} if raw.share.is_whole else agreed_columns(raw, names, stated, partial(kept, own))
    with raw.share.team.in_step():
        columns = by_column(lambda n: agreed.get(n) or kept(whole, n), names, len(raw), raw.storage)
    if not layout.decimal:
        columns |= _with_the_files_mark(whole, columns, {*stated, *special.values()})
    roles = {name: column.role for name, column in columns.items()}
    for setting, name in special.items():
        if setting != "target" and name not in (used or named):
            roles[name] = "identifier" if setting == "group" else "ignored"
    if not set(roles.values()) & set(FEATURE_ROLES):
        raise DataError(
            f'{raw.place}: no column is left to predict "{special["target"]}" from. '
            "Check data.separator, features.use and features.ignore."
        )
    values = {name: column.values for name, column in columns.items() if column.values is not None}
    frame = raw.framed(Frame.of(values, len(raw.own), raw.storage))
    schema = TableSchema(
        layout=layout,
        names=tuple(raw.names),
        roles=roles,
        readings={name: column.reading for name, column in columns.items() if column.reading},
        declared=tuple(raw.declared),
        separator=raw.separator,
        headings=raw.headings,
        lost_in_pandas=_lost_in_pandas(frame) if raw.separator else {},
        lengths={name: values[name].shape[1] for name, role in roles.items() if role == "vector"},
        domains=domains_of(formula) if formula else (),
        **cast(Any, special),
    )
    if formula and (expanded := schema.formula(features)):
        for name in (name for name in named if roles[name] not in FEATURE_ROLES):
            raise DataError(
                f'{raw.place}: features.formula uses "{name}", which is empty. Remove it.'
            )
        removed = set(schema.having(*FEATURE_ROLES)) - named_in(expanded)
        schema = schema.model_copy(update={"roles": roles | dict.fromkeys(removed, "ignored")})
    refuse_undefined(raw, schema, frame)
    return schema, frame


def _applies(name: str, role: Role, used: set[str], uses_others: bool = False) -> bool:
    """A column that is asked for is no identifier. Of the others, only identifiers are kept."""
    return role != "identifier" if name in used else uses_others or role == "identifier"


def numeric_columns(raw: RawTable, names: list[str]) -> list[Floats]:
    """For a table that stands for an array."""
    examiner = Examiner(CellReader(raw, ()), Layout())
    columns = {name: examiner.forced(name, "number") for name in names}
    columns |= _with_the_files_mark(examiner, columns, {*names})
    return [column.values for column in columns.values()]


def _with_the_files_mark(
    examiner: Examiner, columns: dict[str, Column], stated: set[str]
) -> dict[str, Column]:
    """The columns that do not show their own decimal mark, and those that only seem to."""
    dots_are_usual = examiner.reader.raw.separator != ";"
    numbers = {n: c for n, c in columns.items() if c.reading and c.reading.kind == "number"}
    shown = {name: column.evidence.way for name, column in numbers.items()}
    doubtful = [n for n, way in shown.items() if way == "," and dots_are_usual and n not in stated]
    lists = {name for name in doubtful if _has_few(numbers[name].values, examiner.reader.raw.share)}
    witnesses = {way: numbers[n].evidence for n, way in shown.items() if way and n not in lists}
    marks = "".join(sorted({mark for column in numbers.values() for mark in column.evidence.marks}))
    ticked = sorted(lists) if "." in witnesses else ()
    changed = {n: _kept(examiner, n, examiner.stated(n, "categorical")) for n in ticked}
    for name in (name for name, way in shown.items() if not way):
        column = numbers[name]
        assert column.reading
        mark = decimal_mark(column.evidence, witnesses.values(), dots_are_usual)
        if column.evidence.doubts and (mark is None or mark != column.reading.way):
            column = _kept(examiner, name, examiner.with_mark(name, column, mark))
        changed[name] = replace(column, reading=_spelled_as(column.reading, mark, marks))
    return changed


def _has_few(values: Any, share: Share) -> bool:
    return len(pd.unique(share.joined(np.asarray(values[: 2**16]))[: 2**16])) <= FEW_CHOICES


def _spelled_as(reading: Reading | None, mark: str | None, marks: str) -> Reading:
    if reading and reading.unit:
        return reading.model_copy(update={"way": mark, "marks": marks})
    return reading_of(mark, marks, "")


def _kept(examiner: Examiner, name: str, column: Column) -> Column:
    if column.values is None:
        return column
    return replace(column, values=examiner.reader.stored(name, column.values))


def _lost_in_pandas(frame: Frame) -> dict[str, tuple[str, ...]]:
    own = {
        name: {*values.categories[values.categories.isin(BLANK_IN_PANDAS)]}
        for name, values in frame.columns.items()
        if isinstance(values, pd.Categorical)
    }
    found = frame.share.team.gathered(own)
    return {
        name: (*words, *[""] * bool(frame[name].codes.min() < 0))
        for name in own
        if (words := sorted({word for each in found for word in each[name]}))
    }


def _stated_roles(
    raw: RawTable, features: Features, special: dict[str, str], used: set[str] | None
) -> dict[str, Role]:
    """The config's, else the file's own."""
    settings: dict[str, Role] = {"numeric": "numeric", "categorical": "categorical", "text": "text"}
    settings["ignore"] = "ignored"
    roles = dict(raw.declared) | {
        raw.resolve(name, f"features.{setting}"): role
        for setting, role in settings.items()
        for name in getattr(features, setting)
    }
    if used is not None:
        if special["target"] in used:
            raise DataError(f'features.use: it lists the target, "{special["target"]}". Remove it.')
        roles = {n: role for n, role in roles.items() if _applies(n, role, used)}
    jobs: dict[str, Role] = {"weight": "numeric", "trials": "numeric", "group": "categorical"}
    return roles | {special[job]: role for job, role in jobs.items() if job in special}
