"""From raw cells to a typed DataFrame: inferring roles once, and applying them ever after."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from logreg.config.schema import Data, Features
from logreg.data.tables.cells import CellReader
from logreg.data.tables.numbers import is_typed_number
from logreg.data.tables.raw import RawTable
from logreg.data.tables.reading import training_request
from logreg.data.tables.roles import Column, infer
from logreg.data.tables.schema import FEATURE_ROLES, Role, TableSchema
from logreg.data.tables.stored import Frame, StoredFrame, by_column, stored
from logreg.errors import DataError
from logreg.memory import STREAM_ADVICE, require_memory
from logreg.spill import is_spilling, spilled


def infer_columns(raw: RawTable, data: Data, features: Features) -> tuple[TableSchema, Frame]:
    reader = CellReader(raw, training_request(data).layout)
    special = _special_columns(reader, data)
    stated = _stated_roles(raw, features, special)
    chosen = (
        None if features.use is None else {raw.resolve(n, "features.use") for n in features.use}
    )
    names = [name for name in raw.names if name != special["target"]]
    candidates = [name for name in names if name not in special.values()]
    if not is_spilling():
        used = (name for name in chosen or candidates if stated.get(name, "numeric") == "numeric")
        count = sum(is_typed_number(raw.cells[name]) for name in used)
        require_memory(8 * count * len(raw.numbers), f"{raw.place}: its numbers", STREAM_ADVICE)

    def column(name: str) -> Column:
        role = stated.get(name)
        if name == special.get("time"):
            time = infer(reader, name, may_identify=False)
            return (
                time
                if time.role in ("numeric", "date")
                else Column("date", reader.read(name, "date"))
            )
        if role == "ignored":
            return Column(role)
        if role:
            return Column(role, reader.read(name, role))
        if chosen is None or name in chosen:
            return infer(reader, name, may_identify=chosen is None and len(candidates) > 1)
        try:
            unused = infer(reader, name, may_identify=True)
        except DataError:
            return Column("ignored")
        return unused if unused.role == "identifier" else Column("ignored")

    def kept(name: str) -> Column:
        found = column(name)
        return replace(found, values=_kept(found.values, reader, name))

    columns = by_column(kept, names, len(raw.numbers))
    roles = {name: column.role for name, column in columns.items()}
    for setting, name in special.items():
        if setting != "target" and name not in (chosen or ()):
            roles[name] = "identifier" if setting == "group" else "ignored"
    if not set(roles.values()) & set(FEATURE_ROLES):
        raise DataError(
            f'{raw.place}: no column is left to predict "{special["target"]}" from. '
            "Check data.separator, features.use and features.ignore."
        )
    orders = [column.day_first for column in columns.values() if column.day_first is not None]
    schema = TableSchema(
        layout=reader.layout,
        names=tuple(raw.names),
        roles=roles,
        decimal=reader.decimal,
        day_first=orders[0] if orders else None,
        **special,
    )
    values = {name: column.values for name, column in columns.items() if column.values is not None}
    return schema, _frame(values, raw)


def typed_frame(raw: RawTable, schema: TableSchema) -> Frame:
    """The columns that the model needs, and those identifiers and weights that are present."""
    reader = CellReader(raw, schema.layout, schema.decimal, schema.day_first)
    optional: dict[str, Role] = dict.fromkeys(schema.having("identifier"), "identifier")
    optional |= {schema.group: "categorical"} if schema.group else {}
    optional |= {schema.weight: "numeric"} if schema.weight and raw.find(schema.target) else {}
    roles = {name: role for name, role in optional.items() if raw.find(name)}
    roles |= {name: schema.roles[name] for name in schema.having(*FEATURE_ROLES)}

    def values(name: str) -> Any:
        return _kept(reader.read(name, roles[name]), reader, name)

    return _frame(by_column(values, list(roles), len(raw.numbers)), raw)


def _kept(values: Any, reader: CellReader, name: str) -> Any:
    if values is None or not is_spilling():
        return values
    return stored(values, None if reader.layout.missing else reader.raw.column(name))


def _frame(columns: dict[str, Any], raw: RawTable) -> Frame:
    if is_spilling():
        return StoredFrame(columns, spilled(np.arange(len(raw.numbers), dtype=raw.numbers.dtype)))
    return pd.DataFrame(columns, index=pd.RangeIndex(len(raw.numbers)), copy=False)


def _special_columns(reader: CellReader, data: Data) -> dict[str, str]:
    raw, target = reader.raw, data.target
    if target == "-1":  # A separator at the end of each line makes an empty last column.
        filled = [name for name in raw.names if raw.cells[name].null_count < len(raw.numbers)]
        target = filled[-1]
    references = {"target": target, "weight": data.weight, "group": data.group, "time": data.time}
    special: dict[str, str] = {}
    for setting, reference in references.items():
        if reference is not None:
            name = raw.resolve(reference, f"data.{setting}")
            if name in special.values():
                raise DataError(f'{raw.place}: data.{setting} is "{name}", which has another job.')
            reader.column(name)
            special[setting] = name
    return special


def _stated_roles(raw: RawTable, features: Features, special: dict[str, str]) -> dict[str, Role]:
    settings: dict[str, Role] = {
        "numeric": "numeric",
        "categorical": "categorical",
        "text": "text",
        "ignore": "ignored",
    }
    roles = {
        raw.resolve(name, f"features.{setting}"): role
        for setting, role in settings.items()
        for name in getattr(features, setting)
    }
    used = {raw.resolve(name, "features.use") for name in features.use or ()}
    if special["target"] in used:
        raise DataError(f'features.use: it lists the target, "{special["target"]}". Remove it.')
    if features.use is not None:
        roles = {name: role for name, role in roles.items() if name in used}
    jobs: dict[str, Role] = {"weight": "numeric", "group": "categorical"}
    return roles | {special[job]: role for job, role in jobs.items() if job in special}
