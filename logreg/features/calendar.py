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


def years(dates: pd.Series) -> Floats:
    days: Floats = ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy(np.float64)
    return 1970 + days / 365.2425


def part(dates: pd.Series, name: str) -> pd.Categorical:
    codes = getattr(dates.dt, name.replace("weekday", "day_of_week")) - (name == "month")
    return pd.Categorical.from_codes(codes.fillna(-1).astype(np.int8), PARTS[name])
