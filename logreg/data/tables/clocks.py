"""Times of day, in hours, and durations, in seconds: `17:30`, `5:30 PM`, `2 days 00:05:30`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logreg.data.tables.evidence import Evidence, Reading
from logreg.data.tables.numbers import PlainNumbers, is_typed_number
from logreg.data.tables.spelled import Cells, Read, Spelled, flags, floats

GRAMMAR = (
    r"^(?:(?P<days>-?\d+) days?,? \+?)?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?:(?P<half>[AaPp])\.?[Mm]\.?)?$"
)
HOUR, DAY = 3600, 86_400
TIME_OF_DAY = "time of day"
"""The unit of a column that stays within a day."""
MINUTES = "m:ss"
"""That of a column of cells such as 59:30. Other durations have hours, and no unit."""
DIVISORS = {"": 1, MINUTES: 60, TIME_OF_DAY: HOUR}
TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def is_typed_clock(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_duration(column.type) or pa.types.is_time(column.type))


def parse_clocks(column: pa.ChunkedArray, missing: Sequence[str]) -> Cells:
    if pa.types.is_duration(column.type):
        return TypedDurations(floats(column.cast(pa.int64())) / TICKS_A_SECOND[column.type.unit])
    return PlainNumbers(floats(column)) if is_typed_number(column) else Clocks(column, missing)


def unit_of(cells: Cells) -> str:
    """The first that fits best."""
    return min((TIME_OF_DAY, "", MINUTES), key=cells.misfits) if isinstance(cells, Clocks) else ""


class TypedDurations(PlainNumbers):
    def read(self, reading: Reading) -> Read:
        divisor = HOUR if reading.unit == TIME_OF_DAY else 1
        return Read(self.values / divisor, np.isinf(self.values))


class Clocks(Spelled):
    evidence = Evidence()

    def __init__(self, column: pa.ChunkedArray, missing: Sequence[str]) -> None:
        super().__init__(column, missing, GRAMMAR)

    def misfits(self, unit: str) -> int:
        return int(self.read(Reading(kind="clock", unit=unit)).misfits.sum())

    def read(self, reading: Reading) -> Read:
        hours, half = self.number("hours"), pc.utf8_lower(self.part("half"))
        is_late = flags(pc.equal(half, "p"))
        hours = np.where(flags(pc.not_equal(half, "")), hours % 12 + 12 * is_late, hours)
        days, seconds = np.nan_to_num(self.number("days")), self.number("seconds")
        values = days * DAY + hours * HOUR + self.number("minutes") * 60 + np.nan_to_num(seconds)
        fits = np.isnan(seconds) == (reading.unit == MINUTES)
        if reading.unit == TIME_OF_DAY:
            fits = (values >= 0) & (values <= DAY)
        return self.by_cell(np.where(fits, values / DIVISORS[reading.unit or ""], np.nan))
