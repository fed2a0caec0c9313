"""A date column as a number, the year with its fraction, and as categories."""

import numpy as np
import pandas as pd

from logreg.runtime.arrays import Array, Floats

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
PARTS = {
    "month": MONTHS,
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
SECONDS_A_YEAR = 31556952.0
COUNTED_IN = {"month": ("M", 0), "weekday": ("D", 3), "hour": ("h", 0)}
"""NumPy's unit, and the level at which 1970 begins."""


def as_numbers(column: Array) -> Floats:
    """Dates in years. Other columns are numbers already."""
    if column.dtype.kind != "M":
        return column
    days: Floats = (column - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return 1970 + days / (SECONDS_A_YEAR / 86400)


def part(column: Array, name: str) -> pd.Categorical:
    """Of dates, or the hour of times of day."""
    unit, first = COUNTED_IN[name]
    if column.dtype.kind == "M":
        counts = column.astype(f"datetime64[{unit}]").view(np.int64)
    else:
        counts = np.nan_to_num(column).astype(np.int64)
    codes = np.where(np.isnan(column), -1, ((counts + first) % len(PARTS[name])).astype(np.int8))
    return pd.Categorical.from_codes(codes, PARTS[name], validate=False)
