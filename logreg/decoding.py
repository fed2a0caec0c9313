"""Which encoding a user's text file is in."""

import charset_normalizer

from logreg.errors import DataError


def encoding_of(data: bytes, place: str) -> str:
    match = charset_normalizer.from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise DataError(f"{place}: this is not UTF-8, UTF-16 or cp1252 text. Save it as UTF-8.")
    return match.encoding
