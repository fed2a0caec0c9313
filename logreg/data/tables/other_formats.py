"""Formats that a library reads whole: JSON Lines, ARFF, and those of Stata, SPSS and SAS."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.json

from logreg.config.sources import format_of
from logreg.data.files import open_bytes
from logreg.data.tables.in_memory import from_table
from logreg.data.tables.raw import RawTable, Request, is_list_of_numbers
from logreg.errors import ConfigError, DataError


def _json_lines(path: Path) -> Any:
    """Arrow is ten times as fast, but only pandas takes nested cells, or numbers among words."""
    with suppress(pa.ArrowException):
        rows = _json_in_arrow(path, [])
        # Arrow would move times to UTC, and it has only one spelling of dates.
        dates = [(f.name, pa.string()) for f in rows.schema if pa.types.is_timestamp(f.type)]
        nested = (t for t in rows.schema.types if t.num_fields and not is_list_of_numbers(t))
        if len(rows) > 1 and not [*nested]:
            return _json_in_arrow(path, dates).select(rows.column_names) if dates else rows
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig")
        rows = pd.read_json(text, lines=True, dtype=False, convert_dates=False, precise_float=True)
    if (
        len(rows) == 1
        and all(isinstance(cell, dict | list) and len(cell) for cell in rows.iloc[0])
        and format_of(path) == ".json"
    ):
        raise ValueError("it is one nested document")
    return rows


def _json_in_arrow(path: Path, fields: list[Any]) -> pa.Table:
    with open_bytes(path) as file:
        rows = pyarrow.json.read_json(file, None, pyarrow.json.ParseOptions(pa.schema(fields)))
    rows.validate(full=True)  # Of its text, that it is UTF-8.
    return rows


def _arff(path: Path) -> Any:
    from scipy.io import arff

    with open_bytes(path) as file:
        records, _ = arff.loadarff(io.TextIOWrapper(file, "utf-8-sig"))
    frame = pd.DataFrame(records)
    for name in frame.select_dtypes(object):
        frame[name] = frame[name].str.decode("utf-8").replace("?", None).astype("category")
    return frame


def _stata(path: Path) -> Any:
    with open_bytes(path) as file:
        return pd.read_stata(file)


def _with_readstat(path: Path) -> Any:
    try:
        import pyreadstat
    except ImportError:
        raise ConfigError(
            f'{path}: SPSS and SAS files need an extra. Run: pip install ".[stats]"'
        ) from None
    if format_of(path) == ".xpt":
        return pyreadstat.read_xport(path)[0]
    if format_of(path) != ".sas7bdat":
        return pyreadstat.read_sav(path, apply_value_formats=True)[0]
    catalog = path.with_suffix(".sas7bcat")  # SAS keeps value labels apart.
    return pyreadstat.read_sas7bdat(path, catalog_file=catalog if catalog.exists() else None)[0]


FORMATS: dict[str, tuple[str, Callable[[Path], Any]]] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), ("JSON Lines, one object a line", _json_lines)),
    **dict.fromkeys((".sav", ".zsav"), ("SPSS", _with_readstat)),
    **dict.fromkeys((".sas7bdat", ".xpt"), ("SAS", _with_readstat)),
    ".arff": ("dense ARFF without text attributes", _arff),
    ".dta": ("Stata", _stata),
}


def read_other(path: Path, request: Request) -> Iterator[RawTable]:
    name, read = FORMATS[format_of(path)]
    path.stat()
    try:
        with warnings.catch_warnings(action="ignore"):
            raw = from_table(read(path))
    except ConfigError, DataError, MemoryError:
        raise
    except Exception as error:  # These libraries' errors share no narrower base class.
        raise DataError(
            f"{path}: cannot read it as {name} ({error!s:.100}). Export it again, or as CSV."
        ) from None
    yield replace(raw, place=str(path), numbers=raw.numbers + 1, separator="")
