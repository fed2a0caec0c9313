"""One column of the training file: its role, its reading and its values."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logreg.config.schema import Layout
from logreg.data.tables import clocks, dates, names, roles
from logreg.data.tables.cells import CellReader
from logreg.data.tables.evidence import ORDERS, Evidence, Kind, Reading, decimal_mark, reading_of
from logreg.data.tables.numbers import is_currency
from logreg.data.tables.schema import Role
from logreg.data.tables.spelled import Cells, Read
from logreg.data.tables.vectors import read_vectors, vector_length


@dataclass(frozen=True, slots=True)
class Column:
    role: Role
    values: Any = None
    """None for numbers whose decimal mark only the other columns can tell."""
    reading: Reading | None = None
    evidence: Evidence = Evidence()  # noqa: RUF009


@dataclass(frozen=True)
class Examiner:
    reader: CellReader
    layout: Layout

    def inferred(self, name: str, may_identify: bool) -> Column:
        cells, missing = self.reader.raw.column(name, lists=True), self.layout.missing
        if cells.null_count == len(cells):
            return Column("empty")
        if length := vector_length(cells):
            return Column("vector", read_vectors(self.reader.raw, name, length))
        kind = roles.likely_kind(cells, missing)
        if found := kind and self.measured(name, kind):
            role: Role | None = found.role
            if (
                found.values is not None
                and np.isnan(found.values[0])
                and np.isnan(found.values).all()
            ):
                return Column("empty")
            if found.values is not None and found.reading and found.reading.is_bare_number:
                role = roles.role_of_whole_numbers(name, found.values, cells, may_identify)
            if role:
                return found if role == found.role else self.stated(name, role)
        if role := roles.role_of_many(name, cells, missing, may_identify):
            return self.stated(name, role)
        levels = self.stated(name, "categorical")
        role = roles.role_of_column(name, levels.values, may_identify)
        return levels if role == "categorical" else self.stated(name, role)

    def stated(self, name: str, role: Role) -> Column:
        if role in ("ignored", "empty"):
            return Column(role)
        if role != "numeric":
            return Column(role, self.reader.as_written(name, role))
        is_clock = roles.likely_kind(self.reader.raw.column(name), self.layout.missing) == "clock"
        return replace(self.forced(name, "clock" if is_clock else "number"), role=role)

    def moments(self, name: str, otherwise: Kind = "date") -> Column:
        """A column that must have an order: of numbers, dates or times."""
        kind = roles.likely_kind(self.reader.raw.column(name), self.layout.missing)
        column = self.forced(name, kind or otherwise)
        return self._as_day_numbers(name, column) or column

    def measured(self, name: str, kind: Kind) -> Column | None:
        """None if its cells turn out to be levels."""
        cells = self.reader.parse(name, kind)
        reading, read = self._first_reading(kind, cells)
        if not roles.is_measured(name, cells, read, reading):
            return None
        column = self._checked(name, cells, reading, read)
        return self._as_day_numbers(name, column) or column

    def forced(self, name: str, kind: Kind) -> Column:
        cells = self.reader.parse(name, kind)
        return self._checked(name, cells, *self._first_reading(kind, cells))

    def with_mark(self, name: str, column: Column, mark: str | None) -> Column:
        """Numbers, read again with the decimal mark of the other columns."""
        cells = self.reader.parse(name, "number")
        reading, _ = _with_unit(cells, mark)
        return replace(column, values=self.reader.values(name, cells, reading), reading=reading)

    def _first_reading(self, kind: Kind, cells: Cells) -> tuple[Reading, Read]:
        """By the user's settings, else by the column's own cells."""
        evidence, layout = cells.evidence, self.layout
        if kind == "number":
            dots_are_usual = self.reader.raw.separator != ";"
            return _with_unit(cells, layout.decimal or decimal_mark(evidence, (), dots_are_usual))
        if kind == "clock":
            reading = Reading(kind=kind, unit=clocks.unit_of(cells))
            return reading, cells.read(reading)
        stated = ORDERS[layout.day_first]
        marks, century = "".join(sorted(evidence.marks)), dates.century_of_digits(evidence.years)
        reading = Reading(kind=kind, way=stated or evidence.way, marks=marks, first_year=century)
        read = cells.read(reading)
        first_year = reading.first_year or dates.century_of_dates(read.values)
        return reading.model_copy(update={"first_year": first_year}), read

    def _checked(self, name: str, cells: Cells, reading: Reading, read: Read) -> Column:
        role: Role = "date" if reading.kind == "date" else "numeric"
        role = "time of day" if reading.unit == clocks.TIME_OF_DAY else role
        if reading.way is not None or not cells.evidence.doubts:
            return Column(role, self.reader.checked(name, read, reading), reading, cells.evidence)
        if reading.kind == "date":
            raise self.reader.ambiguous(name, cells, reading)
        return Column(role, None, reading, cells.evidence)

    def _as_day_numbers(self, name: str, column: Column) -> Column | None:
        is_bare = column.values is not None and column.reading and column.reading.is_bare_number
        if not (is_bare and dates.could_be_day_numbers(column.values) and names.says_date(name)):
            return None
        reading = Reading(kind="date", unit=dates.DAY_NUMBERS)
        values = self.reader.values(name, self.reader.parse(name, "date"), reading)
        first_year = dates.century_of_dates(values)
        return Column("date", values, reading.model_copy(update={"first_year": first_year}))


def _with_unit(cells: Cells, mark: str | None) -> tuple[Reading, Read]:
    """The commonest unit. A currency counts even if only the first row has it."""
    units, marks = cells.evidence.units, "".join(sorted(cells.evidence.marks))
    reading = reading_of(mark, marks, "")
    if any(units):
        unit = max(sorted(units), key=lambda unit: (is_currency(unit), units[unit]))
        values = cells.read(reading := reading_of(mark, marks, unit)).values
        largest = float(np.fmax.reduce(np.abs(values), initial=0))
        reading = reading.model_copy(update={"largest": largest})
    return reading, cells.read(reading)
