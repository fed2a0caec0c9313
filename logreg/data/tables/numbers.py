"""Numbers as people write them: `1787.5`, `1.787,50`, `(1,787.50)`, `$12`, `12 kg`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logreg.arrays import Floats, Mask
from logreg.data.tables.levels import distinct, holds_byte, trimmed, without

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "."))
"""In lower case. These mean "missing" among numbers and dates, but are levels among text."""
OTHER_MARK = {".": ",", ",": "."}
REWRITES = (
    (r"[−–]", "-"),
    (r"^([-+(]?)\s*[$€£¥]\s*|\s*[$€£¥]$", r"\1"),
    (r"^\((.*)\)$|^([^-].*\d)-$", r"-\1\2"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    (r"(\d)[ '’](\d{3})\b", r"\1\2"),
    (r"^\+|\s*%$", ""),
)


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN where a cell is missing or unreadable."""
    unreadable: Mask
    decimal: str | None = None
    """The mark, if these cells prove which it is."""
    ambiguous: int | None = None
    """The position of a cell with two readings that nothing settles."""


def is_typed_number(column: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(is_kind(column.type) for is_kind in kinds)


def without_missing(texts: Any, missing: Sequence[str]) -> Any:
    texts = trimmed(texts, missing)
    return without(texts, pc.utf8_lower(texts), tuple(MISSING))


def read_numbers(
    column: pa.ChunkedArray, missing: Sequence[str], stated: str | None, likely: str | None
) -> Numbers:
    """`stated` is the user's decimal mark. `likely` settles only what the cells leave open."""
    if is_typed_number(column):
        values = column.cast(pa.float64(), safe=False).to_numpy()
        codes = [float(code) for code in missing if code.lstrip("-").replace(".", "", 1).isdigit()]
        return _finite(np.where(np.isin(values, codes), np.nan, values) if codes else values)
    mark = stated or likely
    if mark and pa.types.is_string(column.type) and not holds_byte(column, OTHER_MARK[mark]):
        plain = column if mark == "." else pc.replace_substring(column, ",", ".")
        for tidy in (False, True)[bool(missing) :]:
            try:
                cells = without_missing(plain, missing) if tidy else plain
                return _finite(cells.cast(pa.float64()).to_numpy())
            except pa.ArrowInvalid:
                continue
    return read_spelled(column, missing, stated, likely)


def read_spelled(
    column: pa.ChunkedArray, missing: Sequence[str], stated: str | None, likely: str | None
) -> Numbers:
    """The slower way, which knows every spelling and looks at each distinct text once."""
    codes, texts = distinct(column)
    texts = pc.utf8_normalize(without_missing(texts, missing), "NFKC")
    present = texts.is_valid().to_numpy(False)
    percent = pc.ends_with(texts, "%").fill_null(False).to_numpy(False)
    units = pc.extract_regex(texts, r"\d(?P<unit> [\pL°/]+)$").drop_null().field("unit").unique()
    if len(units) == 1 and pc.all(pc.ends_with(texts, units[0].as_py())).as_py():
        texts = pc.replace_substring(texts, units[0].as_py(), "")
    for pattern, replacement in REWRITES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    readings = {mark: _read_with(texts, mark) for mark in ((stated,) if stated else OTHER_MARK)}
    fitting = {mark: np.isfinite(values).sum() for mark, values in readings.items()}
    best = [mark for mark in fitting if fitting[mark] == max(fitting.values())]
    values = readings[likely if likely in best else best[0]] / np.where(percent, 100, 1)
    ambiguous = None
    if len(best) == 2 and likely is None:
        differs = np.isfinite(values) & (readings["."] != readings[","])
        ambiguous = int(differs[codes].argmax()) if differs.any() else None
    unreadable = present & ~np.isfinite(values)
    return Numbers(values[codes], unreadable[codes], best[0] if len(best) == 1 else None, ambiguous)


def _read_with(texts: pa.Array, mark: str) -> Floats:
    group = OTHER_MARK[mark]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}})"
    pattern = rf"^-?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    valid = pc.if_else(pc.match_substring_regex(texts, pattern), texts, None)
    plain = pc.replace_substring(pc.replace_substring(valid, group, ""), mark, ".")
    values: Floats = plain.cast(pa.float64()).to_numpy(False)
    return values


def _finite(values: Floats) -> Numbers:
    return Numbers(values, np.isinf(values))
