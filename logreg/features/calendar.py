"""A date column as a number, the year with its fraction, and as categories."""

import numpy as np
import pandas as pd

from logreg.arrays import Floats

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
PARTS = {
    "month": MONTHS,
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(map(str, range(24))),
}
COUNTED_IN = {"month": ("M", 0), "weekday": ("D", 3), "hour": ("h", 0)}
"""NumPy's unit, and the level at which 1970 begins."""


def years(dates: pd.Series) -> Floats:
    days: Floats = ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(np.float64)
    return 1970 + days / 365.2425


def part(dates: pd.Series, name: str) -> pd.Categorical:
    moments = dates.to_numpy()
    unit, first = COUNTED_IN[name]
    codes = (moments.astype(f"datetime64[{unit}]").view(np.int64) + first) % len(PARTS[name])
    codes = np.where(np.isnat(moments), -1, codes.astype(np.int8))
    return pd.Categorical.from_codes(codes, PARTS[name], validate=False)
