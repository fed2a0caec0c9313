"""Which role a column's cells suggest."""

import re
import statistics
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logreg.arrays import Floats
from logreg.data.tables.cells import CellReader
from logreg.data.tables.dates import (
    NAMED_MONTH,
    YEAR_FIRST,
    YEAR_LAST,
    are_serials,
    from_serials,
    is_typed_date,
)
from logreg.data.tables.levels import as_levels, as_text
from logreg.data.tables.numbers import Numbers, is_typed_number, without_missing
from logreg.data.tables.schema import Role

ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|key|index|uuid|row_?(names?|number)?|no\.?|#)$)|[a-z](Id|ID)$|^unnamed|^__index"
)
DATE_NAME = re.compile(r"(?i)(\b|_)(date|datum|joined|created|born)(\b|_)|(?-i:[a-z]Date)$|_at$")
STARTS_AS_NUMBER = re.compile(r"^[-+−–($€£¥ ]*[.,]?[\d¼-¾⅐-⅞]|^#.*[!?]$")
ANY_DATE = re.compile("|".join((YEAR_FIRST, YEAR_LAST, NAMED_MONTH)), re.ASCII)
LEAST_ROWS_FOR_A_KEY = 30
"""With fewer rows, distinct values can be chance, and only the name marks an identifier."""
MOST_CODED_NUMBERS = 12
"""`2, 3, 4, 5more` is a set of levels. More distinct numbers than this are measurements."""
LEAST_WORDS_OF_TEXT = 3
MANY_LEVELS = 1000
LONG_COLUMN, FIRST_ROWS = 2**19, 2**14


@dataclass(frozen=True)
class Column:
    role: Role
    values: Any = None
    day_first: bool | None = None


def infer(reader: CellReader, name: str, may_identify: bool) -> Column:
    column = reader.column(name)
    looks = _looks(column, reader)
    if looks == "date":
        dates = reader.dates(column)
        if dates.unreadable.mean() < 0.1:
            return Column("date", reader.checked(name, dates), dates.day_first)
    if looks == "numeric":
        numbers = reader.numbers(column)
        if _is_numeric(numbers, column):
            values = reader.checked(name, numbers)
            if np.isnan(values).all():
                return Column("empty")
            if DATE_NAME.search(name) and are_serials(values):
                return Column("date", from_serials(values))
            if may_identify and _numbers_the_rows(name, values):
                return Column("identifier", reader.read(name, "identifier"))
            return Column("numeric", values)
    if len(column) > LONG_COLUMN and (role := _role_of_many(name, column, reader, may_identify)):
        return Column(role, reader.read(name, role))
    levels = reader.read(name, "categorical")
    role = _role_of_levels(name, levels, may_identify)
    return Column(role, levels if role == "categorical" else reader.read(name, role))


def _looks(column: pa.ChunkedArray, reader: CellReader) -> Role:
    """What most cells of a sample look like."""
    if is_typed_date(column):
        return "date"
    if is_typed_number(column):
        return "numeric"
    sample = as_text(reader.sample(column))
    with suppress(pa.ArrowInvalid):
        sample.cast(pa.float64())
        return "numeric"
    counts = Counter(without_missing(sample, reader.layout.missing).drop_null().to_pylist())

    def mostly(pattern: re.Pattern[str]) -> bool:
        return 2 * sum(n for text, n in counts.items() if pattern.search(text)) >= counts.total()

    if counts and mostly(ANY_DATE):
        return "date"
    return "numeric" if mostly(STARTS_AS_NUMBER) else "categorical"


def _is_numeric(numbers: Numbers, column: pa.ChunkedArray) -> bool:
    """Whether unreadable cells are faults among numbers, and not levels or parts of codes."""
    if not numbers.unreadable.any():
        return True
    good = numbers.values[np.isfinite(numbers.values)]
    bad = as_text(column.filter(numbers.unreadable)).to_pandas().str.strip().value_counts()
    if bad.index.str.fullmatch(r"#[A-Z/0]+[!?]|[-+]?inf(inity)?", case=False).all():
        return True
    coded = len(pd.unique(good)) <= MOST_CODED_NUMBERS and bad.min() >= max(3, len(column) / 100)
    if coded or len(good) < bad.sum():
        return False
    return bool(len(bad) <= 3 or bad.sum() <= 0.1 * len(column))


def _numbers_the_rows(name: str, values: Floats) -> bool:
    if (values[:1000] % 1 > 0).any():
        return False
    values = values[~blank] if 0 < (blank := np.isnan(values)).mean() < 0.05 else values
    first = values[:1000]
    if not (first % 1 == 0).all() or len(pd.unique(first)) < 0.95 * len(first):
        return False
    consecutive = len(values) >= LEAST_ROWS_FOR_A_KEY and np.ptp(values) < 2 * len(values)
    counts_up = len(values) >= LEAST_ROWS_FOR_A_KEY and (np.diff(values) == 1).mean() > 0.9
    named = bool(ID_NAME.search(name))
    if not (named or consecutive or counts_up):
        return False
    ordered = np.sort(values)
    share = (1 + np.count_nonzero(ordered[1:] > ordered[:-1])) / len(values)
    return bool(share == 1 or (named and share > 0.95))


def _role_of_many(
    name: str, column: pa.ChunkedArray, reader: CellReader, may_identify: bool
) -> Role | None:
    """Text or an identifier, told without listing a long column's millions of distinct cells."""
    first = as_levels(column[:FIRST_ROWS], reader.layout.missing)
    if len(first.categories) <= MANY_LEVELS:
        return None
    role = _role_of_levels(name, first, may_identify)
    if role == "identifier":  # Cells that end alike are a sample that keeps repeats together.
        alike = column.filter(pc.ends_with(as_text(column), first.categories[0][-1]))
        role = _role_of_levels(name, as_levels(alike, reader.layout.missing), may_identify)
    return role if role in ("text", "identifier") else None


def _role_of_levels(name: str, levels: pd.Categorical, may_identify: bool) -> Role:
    count, filled = len(levels.categories), np.count_nonzero(levels.codes >= 0)
    if not count:
        return "empty"
    words = (len(level.split()) for level in levels.categories[:MANY_LEVELS])
    varied = count > filled / 2 or count > MANY_LEVELS
    if varied and statistics.fmean(words) >= LEAST_WORDS_OF_TEXT:
        return "text"
    is_key = count > 0.95 * filled and (filled >= LEAST_ROWS_FOR_A_KEY or ID_NAME.search(name))
    return "identifier" if is_key and may_identify else "categorical"
