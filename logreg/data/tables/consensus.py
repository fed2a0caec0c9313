"""The columns of a divided table that each worker can read alone, as one would read the whole.

That takes agreement, and a verdict that more rows could not overturn. Any other column is fetched
whole, and examined by all.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Self

import numpy as np
import pandas as pd

from logreg.data.tables import dates, roles
from logreg.data.tables.column import Column
from logreg.data.tables.evidence import Reading
from logreg.data.tables.frame import by_column
from logreg.data.tables.levels import as_levels
from logreg.data.tables.raw import RawTable
from logreg.errors import DataError
from logreg.runtime.team import detached

LEAST_ROWS = 1000
"""Roles are judged more leniently in fewer."""


@dataclass(frozen=True)
class Verdict:
    """One worker's, with what shows whether it holds for the whole."""

    column: Column
    """With values for no rows. Levels keep their categories."""
    filled: int = 0
    levels: Any = None
    ends: Any = None
    """Of dates, the first and the last."""

    @classmethod
    def of(cls, raw: RawTable, name: str, column: Column, is_stated: bool) -> Self | None:
        """None for what other rows could change: a key may repeat, and codes may be measures."""
        if column.role in ("empty", "ignored"):
            return cls(column)
        if column.values is None or (column.role == "identifier" and not is_stated):
            return None
        values, is_number = column.values, column.role in ("numeric", "time of day")
        bare = replace(column, values=np.zeros(0) if is_number else detached(values[:0]))
        if column.role == "date":
            return cls(bare, ends=np.array([np.fmin.reduce(values), np.fmax.reduce(values)]))
        if is_stated or column.role in ("vector", "time of day"):
            return cls(bare)
        if column.role == "numeric":
            first = np.asarray(values[:LEAST_ROWS], float)
            may_be_key = not (first % 1 > 0).any() and len(np.unique(first)) > 0.9 * len(first)
            return None if may_be_key else cls(bare)
        if column.role == "text":
            first_levels = as_levels(values[: roles.FIRST_ROWS], ()).categories
            return cls(bare, len(values) - values.null_count, first_levels)
        if roles.likely_kind(raw.column(name), ()):
            return None
        return cls(bare, int(np.count_nonzero(values.codes >= 0)), values.categories)


def agreed_columns(
    raw: RawTable, names: Sequence[str], stated: Container[str], examine: Callable[[str], Column]
) -> dict[str, Column]:
    """`examine` looks at this worker's rows alone."""
    own = raw.own

    def judged(name: str) -> tuple[Column | None, Verdict | None]:
        try:
            column = examine(name) if len(own) >= LEAST_ROWS else None
        except DataError:
            return None, None
        return column, Verdict.of(own, name, column, name in stated) if column else None

    found = by_column(judged, names, len(own), own.storage)
    votes = raw.share.team.gathered([verdict for _, verdict in found.values()] if len(own) else [])
    agreed = {}
    for name, verdicts in zip(names, zip(*filter(None, votes), strict=True), strict=False):
        if all(verdicts) and (merged := _merged(name, verdicts)):
            column = found[name][0] or merged
            agreed[name] = replace(merged, values=column.values)
    return agreed


def _merged(name: str, verdicts: Sequence[Verdict]) -> Column | None:
    first, columns = verdicts[0].column, [verdict.column for verdict in verdicts]
    if (
        len({(c.role, getattr(c.values, "shape", ())[1:], _spelling(c.reading)) for c in columns})
        > 1
    ):
        return None
    if verdicts[0].levels is not None:
        levels = reduce(pd.Index.append, (verdict.levels for verdict in verdicts)).unique()
        filled = sum(verdict.filled for verdict in verdicts)
        return first if roles.role_of_levels(name, levels, filled, False) == first.role else None
    if not (reading := first.reading):
        return first
    evidence, readings = reduce(add, (c.evidence for c in columns)), [c.reading for c in columns]
    century = dates.century_of_digits(evidence.years)
    if evidence.way not in (None, reading.way) or (
        century and any(each and each.first_year != century for each in readings)
    ):
        return None
    if first.role == "date":
        century = century or dates.century_of_dates(np.concatenate([v.ends for v in verdicts]))
    largest = max(each.largest for each in readings if each)
    reading = reading.model_copy(update={"first_year": century, "largest": largest})
    return replace(first, reading=reading, evidence=evidence)


def _spelling(reading: Reading | None) -> Any:
    return reading and (reading.kind, reading.way, reading.marks, reading.unit)
