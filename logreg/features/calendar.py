"""A date column as a number, the year with its fraction, and as categories."""

import numpy as np
import pandas as pd

from logreg.arrays import Array, Floats

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
PARTS = {
    "month": MONTHS,
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
COUNTED_IN = {"month": ("M", 0), "weekday": ("D", 3), "hour": ("h", 0)}
"""NumPy's unit, and the level at which 1970 begins."""


def years(dates: Array) -> Floats:
    days: Floats = (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")
    return 1970 + days / 365.2425


def part(dates: Array, name: str) -> pd.Categorical:
    unit, first = COUNTED_IN[name]
    codes = (dates.astype(f"datetime64[{unit}]").view(np.int64) + first) % len(PARTS[name])
    codes = np.where(np.isnat(dates), -1, codes.astype(np.int8))
    return pd.Categorical.from_codes(codes, PARTS[name], validate=False)


def hours(seconds: Floats) -> pd.Categorical:
    """Of times of day."""
    codes = np.nan_to_num(seconds // 3600 % 24, nan=-1).astype(np.int8)
    return pd.Categorical.from_codes(codes, PARTS["hour"], validate=False)
