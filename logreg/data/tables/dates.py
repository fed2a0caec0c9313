"""Dates as people write them: `2024-01-31`, `31/01/2024`, `1/31/24 9:30 PM`, `31 Jan 2024`."""

import datetime
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logreg.data.tables.evidence import DAY_FIRST, MONTH_FIRST, Evidence, Reading
from logreg.data.tables.levels import is_text
from logreg.data.tables.spelled import Cells, Read, Spelled, flags, floats
from logreg.runtime.arrays import Array, Floats

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
GRAMMAR = (
    r"^(?:(?P<ordered>\d{4}[-/.](?:0?\d|1[0-2])[-/.]\d{1,2})|"
    r"(?:(?P<first>\d{1,2})(?P<mark>[-/.])(?P<second>\d{1,2})[-/.]|"
    rf"(?:\w+, )?(?P<named>\d{{1,2}}[-. ]+{_MONTH}|{_MONTH} \d{{1,2}})[-, ]+)"
    r"(?:(?P<year>\d{4})|(?P<short>\d\d)))(?P<time>[T ,]+\d{1,2}:\d\d.*|)$"
)
ISO_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
"""Arrow reads a column that is all ISO 8601 many times faster than the general way."""
PROBE_ROWS = 100
DAY_NUMBERS = "day number"
"""The unit of a spreadsheet's dates that lost their format. They count from the end of 1899."""
LIKELY_DAYS, POSSIBLE_DAYS = (20_000, 70_000), (0, 3_000_000)
YEARS_AHEAD = 5
"""Dates lie mostly in the past: a column's middle is at most this far ahead."""


def is_typed_date(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def parse_dates(column: pa.ChunkedArray, missing: Sequence[str]) -> Cells:
    for kind in ISO_TYPES if is_text(column) and not missing else ():
        with suppress(pa.ArrowInvalid):
            column[:PROBE_ROWS].cast(kind)
            return TypedDates(column.cast(kind))
    return TypedDates(column) if is_typed_date(column) else SpelledDates(column, missing)


@dataclass(frozen=True)
class TypedDates:
    column: pa.ChunkedArray
    evidence: Evidence = Evidence()  # noqa: RUF009

    def read(self, reading: Reading) -> Read:
        values = self.column.cast(pa.timestamp("us"), safe=False).to_numpy()
        return Read(values, np.zeros(len(values), bool))


class SpelledDates(Spelled):
    def __init__(self, column: pa.ChunkedArray, missing: Sequence[str]) -> None:
        super().__init__(column, missing, GRAMMAR)

    @cached_property
    def evidence(self) -> Evidence:
        first, second = self.number("first"), self.number("second")
        fits = {DAY_FIRST: (first <= 31) & (second <= 12)}
        fits[MONTH_FIRST] = (first <= 12) & (second <= 31)
        either, both = np.logical_or(*fits.values()), np.logical_and(*fits.values())
        doubts = self.tally(pc.if_else(both & (first != second), self.part("mark"), None))
        marks = self.tally(pc.if_else(either, self.part("mark"), None))
        years = self.tally(pa.array(self.number("short"), from_pandas=True).cast(pa.int8()))
        return Evidence(self.proofs(fits), doubts, marks=marks, years=years)

    def read(self, reading: Reading) -> Read:
        month, day = ("second", "first") if reading.way == DAY_FIRST else ("first", "second")
        year, time = self._years(reading.first_year or 1970), self.part("time")
        named_year = year if reading.first_year else _joined(self.part("year"), self.part("short"))
        named = _joined(self.part("named"), " ", named_year, time)
        numbered = _joined(year, "-", self.part(month), "-", self.part(day), time)
        forms = [pc.not_equal(self.part(form), "") for form in ("ordered", "named")]
        has_month = self.number(month) <= 12  # Free-form parsing would swap day and month.
        texts = pc.case_when(pc.make_struct(*forms, has_month), self.texts, named, numbered)
        values = _parsed(texts.to_pandas())
        if np.isnat(values).sum() > self.texts.null_count:
            values = np.where(np.isnat(values), self._from_day_numbers(reading), values)
        return self.by_cell(values)

    def _years(self, first_year: int) -> Any:
        short = first_year + (self.number("short") - first_year) % 100
        return pc.coalesce(pa.array(short, from_pandas=True).cast(pa.string()), self.part("year"))

    def _from_day_numbers(self, reading: Reading) -> Array:
        fits = flags(pc.match_substring_regex(self.texts, r"^\d+([.,]\d+)?$"))
        days = floats(pc.replace_substring(pc.if_else(fits, self.texts, None), ",", "."))
        low, high = POSSIBLE_DAYS if reading.unit == DAY_NUMBERS else LIKELY_DAYS
        days = np.where((days > low) & (days < high), days, np.nan)
        return np.asarray(pd.to_datetime(days, unit="D", origin="1899-12-30").as_unit("us"))


def could_be_day_numbers(numbers: Floats) -> bool:
    if numbers[0] <= LIKELY_DAYS[0]:
        return False
    latest = (datetime.date.today().year + 2 * YEARS_AHEAD - 1900) * 365
    return bool(np.fmin.reduce(numbers) > LIKELY_DAYS[0] and np.fmax.reduce(numbers) < latest)


def century_of_digits(years: Counter[int]) -> int | None:
    """The first of the hundred years that keep these closest together, and mostly in the past."""
    if not years:
        return None
    now, seen = datetime.date.today().year, np.array(sorted(years))
    gaps = np.diff(seen, append=seen[0] + 100)
    last = np.lexsort(((now - seen) % 100, -gaps))[0]
    middle = int(seen[last]) - (100 - int(gaps[last])) // 2
    return now + YEARS_AHEAD - (now + YEARS_AHEAD - middle) % 100 - 50


def century_of_dates(dates: Array) -> int | None:
    """The first of the hundred years around these."""
    if np.isnat(low := np.fmin.reduce(dates)):
        return None
    now = datetime.date.today().year
    years = np.array([low, np.fmax.reduce(dates)]).astype("datetime64[Y]").astype(int) + 1970
    return int(min(years.clip(now - 120, now + 50).mean(), now + YEARS_AHEAD)) - 50


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")


def _parsed(texts: pd.Series) -> Array:
    """In UTC where a text has an offset."""
    parsed = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if (rest := texts[parsed.isna()].dropna()).size:
        parsed = parsed.fillna(pd.to_datetime(rest, format="mixed", utc=True, errors="coerce"))
    return np.asarray(parsed.dt.tz_localize(None))
