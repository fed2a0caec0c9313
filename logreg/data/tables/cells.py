"""One table's columns as values: applying a reading, and refusing the cells that disagree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from logreg.data.tables import odd_rows
from logreg.data.tables.clocks import TIME_OF_DAY, parse_clocks
from logreg.data.tables.dates import parse_dates
from logreg.data.tables.evidence import DAY_FIRST, MONTH_FIRST, Kind, Reading
from logreg.data.tables.frame import kept
from logreg.data.tables.levels import as_levels, as_text
from logreg.data.tables.numbers import parse_numbers
from logreg.data.tables.raw import RawTable
from logreg.data.tables.schema import Role
from logreg.data.tables.spelled import Cells, Read
from logreg.errors import DataError, listed
from logreg.runtime.arrays import Array, Mask

PARSERS: dict[Kind, Callable[[pa.ChunkedArray, Sequence[str]], Cells]] = {
    "number": parse_numbers,
    "date": parse_dates,
    "clock": parse_clocks,
}


@dataclass(frozen=True)
class CellReader:
    raw: RawTable
    missing: Sequence[str]
    is_later: bool = False
    """Whether the model is already trained, so that no setting can mend a cell."""

    def parse(self, name: str, kind: Kind) -> Cells:
        return PARSERS[kind](self.raw.column(name), self.missing)

    def as_written(self, name: str, role: Role) -> Any:
        """A column that needs no reading: levels, text or an identifier."""
        column = self.raw.column(name)
        return as_levels(column, self.missing) if role == "categorical" else as_text(column)

    def values(self, name: str, cells: Cells, reading: Reading) -> Array:
        if reading.way is None and cells.evidence.doubts:
            raise self.ambiguous(name, cells, reading)
        return self.checked(name, cells.read(reading), reading)

    def stored(self, name: str, values: Any) -> Any:
        """This worker's, in the table's storage. Cells may serve, if `missing` changes none."""
        values, raw = self.raw.share.own(values), self.raw.own
        if not raw.storage.on_disk or getattr(values, "ndim", 1) > 1:
            return values
        return kept(values, None if self.missing else raw.column(name), raw.storage)

    def checked(self, name: str, read: Read, reading: Reading) -> Array:
        if not np.count_nonzero(read.misfits):
            return read.values
        position = int(read.misfits.argmax())
        raise self.raw.error(
            position,
            f'column "{name}" holds {describe(reading)}, but this cell is '
            f'"{self._cell(name, position)}". {self._advice(name, read.misfits)}',
        )

    def _advice(self, name: str, misfits: Mask) -> str:
        if self.is_later:
            return "Write it as the training file did, or leave it empty."
        count = int(np.count_nonzero(misfits))
        if count <= odd_rows.MOST_HEADINGS and misfits[:count].all():
            return odd_rows.heading_advice(self.raw, count)
        texts = dict.fromkeys(self._cell(name, int(at)) for at in np.flatnonzero(misfits)[:200])
        others = f" ({listed(texts, 6)})" if len(texts) > 1 else ""
        return (
            f"Correct such cells{others}, add them to data.missing, or list the column in "
            "features.categorical."
        )

    def ambiguous(self, name: str, cells: Cells, reading: Reading) -> DataError:
        is_date = reading.kind == "date"
        ways = (DAY_FIRST, MONTH_FIRST) if is_date else ".,"
        one, other = (cells.read(reading.model_copy(update={"way": way})).values for way in ways)
        position = int(((one < other) | (one > other)).argmax())
        advice = 'Set data.decimal to "." or ",", whichever is the decimal mark.'
        if is_date:
            advice = "Set data.day_first to true if the day comes before the month, else to false."
        if self.is_later:
            setting = "data.day_first" if is_date else "data.decimal"
            advice = f"Save the rows as the training file was saved, or train with {setting} set."
        cell = self._cell(name, position)
        problem = f'"{cell}" in column "{name}" is ambiguous: it has two readings. {advice}'
        return self.raw.error(position, problem)

    def _cell(self, name: str, position: int) -> str:
        return f"{self.raw.column(name)[position].as_py()!s:.60}".strip()


def describe(reading: Reading) -> str:
    if reading.kind == "clock":
        return "times of day" if reading.unit == TIME_OF_DAY else "durations, in seconds"
    if reading.kind == "date":
        way = f", {way}" if (way := reading.unit or reading.way) else ""
        first = reading.first_year
        return f"dates{way}{f', short years from {first}' if first and reading.way else ''}"
    unit = f' in "{reading.unit}"' if reading.unit else ""
    return f"numbers{unit}{' with a decimal comma' if reading.way == ',' else ''}"
