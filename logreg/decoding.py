"""Which encoding a user's text file is in."""

import math

import charset_normalizer

from logreg.errors import DataError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference: almost any bytes are valid cp1252, so it can only come last."""


def encoding_of(data: bytes, place: str) -> str:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    if not matches:
        raise DataError(f"{place}: this is not UTF-8, UTF-16 or cp1252 text. Save it as UTF-8.")
    return min((match.encoding for match in matches), key=ENCODINGS.index)
