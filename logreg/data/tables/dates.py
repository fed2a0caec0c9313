"""Dates as people write them: `2024-01-31`, `31/01/2024`, `1/31/24 9:30 PM`, `31 Jan 2024`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logreg.arrays import Array, Mask
from logreg.data.tables.levels import distinct
from logreg.data.tables.numbers import without_missing

_TIME = r"([T ,]+\d{1,2}:\d\d.*)?$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
YEAR_FIRST = rf"^\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}"
YEAR_LAST = rf"^(\d{{1,2}})[-/.](\d{{1,2}})[-/.](\d{{4}}|\d\d){_TIME}"
NAMED_MONTH = rf"^(\w+, )?(\d{{1,2}}[-. ]+{_MONTH}|{_MONTH} \d{{1,2}})[-, ]+(\d{{4}}|\d\d){_TIME}"


ISO_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
"""Arrow reads a column that is all ISO 8601 many times faster than the general way."""
PROBE_ROWS = 100


@dataclass(frozen=True)
class Dates:
    values: Array
    """`datetime64`, in UTC where cells have an offset. NaT where missing or unreadable."""
    unreadable: Mask
    day_first: bool | None = None
    """The order, if these cells prove which it is."""
    ambiguous: int | None = None
    """The position of a cell with two readings that nothing settles."""


def is_typed_date(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def from_serials(days: Array) -> Array:
    """Spreadsheets count days from the end of 1899."""
    return np.asarray(pd.to_datetime(days, unit="D", origin="1899-12-30").as_unit("us"))


def are_serials(numbers: Array) -> bool:
    """Whether all could be dates from 1954 to 2091 that lost their format."""
    return bool((np.isnan(numbers) | ((numbers > 20_000) & (numbers < 70_000))).all())


def read_dates(
    column: pa.ChunkedArray, missing: Sequence[str], stated: bool | None, likely: bool | None
) -> Dates:
    if is_typed_date(column):
        values = column.cast(pa.timestamp("us"), safe=False).to_numpy()
        return Dates(values, pd.isna(values) & column.is_valid().to_numpy())
    for kind in ISO_TYPES if pa.types.is_string(column.type) and not missing else ():
        with suppress(pa.ArrowInvalid):
            column[:PROBE_ROWS].cast(kind)
            return read_dates(column.cast(kind), missing, stated, likely)
    codes, texts = distinct(column)
    texts = without_missing(texts, missing)
    year_last = pc.if_else(pc.match_substring_regex(texts, YEAR_LAST), texts, None)
    by_order = {order: _read_year_last(year_last, order) for order in (True, False)}
    fitting = {order: parsed.count() for order, parsed in by_order.items()}
    proven = None if fitting[True] == fitting[False] else fitting[True] > fitting[False]
    order = next((order for order in (stated, proven, likely) if order is not None), None)
    differs = (by_order[True].notna() & (by_order[True] != by_order[False])).to_numpy()
    ambiguous = int(differs[codes].argmax()) if order is None and differs.any() else None
    others = pc.or_(*(pc.match_substring_regex(texts, p) for p in (YEAR_FIRST, NAMED_MONTH)))
    parsed = _parse(pc.if_else(others, texts, None)).fillna(by_order[bool(order)])
    unreadable = parsed.isna().to_numpy() & texts.is_valid().to_numpy(False)
    return Dates(parsed.to_numpy()[codes], unreadable[codes], proven, ambiguous)


def _read_year_last(texts: pa.Array, day_first: bool) -> pd.Series:
    order = r"\3-\2-\1\4" if day_first else r"\3-\1-\2\4"
    texts = pc.replace_substring_regex(texts, YEAR_LAST, order)
    texts = pc.replace_substring_regex(texts, r"^([0-6]\d)-", r"20\1-")
    texts = pc.replace_substring_regex(texts, r"^(\d\d)-", r"19\1-")
    return _parse(texts)


def _parse(texts: pa.Array) -> pd.Series:
    # Free-form parsing would take 2024-31-01 for January, so it never sees such a text.
    swapped = pc.match_substring_regex(texts, r"^\d{4}[-/.](1[3-9]|[2-9]\d)")
    series = pc.if_else(swapped, None, texts).to_pandas()
    parsed = pd.to_datetime(series, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if (rest := series[parsed.isna()].dropna()).size:
        parsed = parsed.fillna(pd.to_datetime(rest, format="mixed", utc=True, errors="coerce"))
    return parsed.dt.tz_localize(None)
