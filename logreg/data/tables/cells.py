"""Reading one table's columns as numbers, dates, levels or text, and refusing what misfits."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.config.schema import Layout
from logreg.data.tables.dates import Dates, are_serials, from_serials, is_typed_date, read_dates
from logreg.data.tables.levels import as_levels, as_text, holds_byte
from logreg.data.tables.numbers import Numbers, read_numbers, read_spelled
from logreg.data.tables.raw import RawTable
from logreg.data.tables.schema import Role
from logreg.errors import DataError

SAMPLE_ROWS = 500
MOST_WITNESSES = 40
"""Columns that are asked for the file's decimal mark."""


@dataclass(frozen=True)
class CellReader:
    raw: RawTable
    layout: Layout
    earlier_decimal: str | None = None
    earlier_day_first: bool | None = None

    def column(self, name: str) -> pa.ChunkedArray:
        column = self.raw.column(name)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
            raise DataError(
                f'{self.raw.place}: column "{name}" holds {kind}, which cannot be a feature. '
                "Add it to features.ignore."
            )
        if pa.types.is_duration(kind):
            return column.cast(pa.duration("s"), safe=False).cast(pa.int64())
        is_text = pa.types.is_large_string(kind) or pa.types.is_dictionary(column.type)
        return as_text(column) if is_text else column

    def sample(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Cells from all over the column."""
        column = column.drop_null() if column.null_count > len(column) / 2 else column
        if len(column) <= 4 * SAMPLE_ROWS:
            return column
        # Slices, because `take` would first join the column's chunks.
        starts = np.linspace(0, len(column) - SAMPLE_ROWS // 20, 20).astype(int)
        pieces = [column[start : start + SAMPLE_ROWS // 20].combine_chunks() for start in starts]
        return pa.chunked_array([pa.concat_arrays(pieces)])

    @cached_property
    def decimal(self) -> str | None:
        """The mark that the file's columns prove, if any does."""
        samples = [self.sample(c) for c in self.raw.cells.columns if pa.types.is_string(c.type)]
        marked = [s for s in samples if holds_byte(s, ",")]
        if not marked and self.raw.separator != ";":
            return None
        marked += [s for s in samples if holds_byte(s, ".") and not holds_byte(s, ",")]
        readings = [read_spelled(s, (), None, None) for s in marked[:MOST_WITNESSES]]
        votes = Counter(r.decimal for r in readings if r.decimal and r.unreadable.mean() < 0.1)
        return votes.most_common(1)[0][0] if votes else None

    def numbers(self, column: pa.ChunkedArray) -> Numbers:
        likely = self.decimal or self.earlier_decimal
        if likely is None and self.raw.separator != ";":
            has_commas = pa.types.is_string(column.type) and holds_byte(column, ",")
            likely = None if has_commas else "."
        return read_numbers(column, self.layout.missing, self.layout.decimal, likely)

    def dates(self, column: pa.ChunkedArray) -> Dates:
        return read_dates(
            column, self.layout.missing, self.layout.day_first, self.earlier_day_first
        )

    def read(self, name: str, role: Role) -> Any:
        """The column as a DataFrame holds it for this role."""
        column = self.column(name)
        if role == "numeric":
            is_boolean = pa.types.is_boolean(column.type)
            return self.checked(
                name, self.numbers(column.cast(pa.int8()) if is_boolean else column)
            )
        if role == "date":
            if not is_typed_date(column) and not self.numbers(self.sample(column)).unreadable.any():
                days = self.numbers(column)
                if not days.unreadable.any() and are_serials(days.values):
                    return from_serials(days.values)
            return self.checked(name, self.dates(column))
        if role == "categorical":
            return as_levels(column, self.layout.missing)
        return pd.array(as_text(column), dtype="str")

    def checked(self, name: str, reading: Numbers | Dates) -> Any:
        is_number = isinstance(reading, Numbers)
        if reading.unreadable.any():
            position = int(reading.unreadable.argmax())
            raise self.raw.error(
                position,
                f'column "{name}" holds {"numbers" if is_number else "dates"}, but this cell is '
                f'"{self._cell(name, position)}". Correct it, add it to data.missing, or list the '
                "column in features.categorical.",
            )
        if reading.ambiguous is not None:
            advice = (
                'Set data.decimal to "." or ",", whichever is the decimal mark.'
                if is_number
                else "Set data.day_first to true if the day comes before the month, else to false."
            )
            cell = self._cell(name, reading.ambiguous)
            problem = f'"{cell}" in column "{name}" is ambiguous: it has two readings. {advice}'
            raise self.raw.error(reading.ambiguous, problem)
        return reading.values

    def _cell(self, name: str, position: int) -> str:
        return f"{self.raw.column(name)[position].as_py()!s:.60}".strip()
