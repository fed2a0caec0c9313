"""Which encoding a user's text file is in."""

import math

import charset_normalizer

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference: almost any bytes are valid cp1252, so it can only come last."""


def encoding_of(data: bytes) -> str | None:
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    return min((match.encoding for match in matches), key=ENCODINGS.index, default=None)
