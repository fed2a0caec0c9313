"""Numbers as people write them, `[prefix] number [suffix]`: `1.787,50`, `($12)`, `95kg`, `7%`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logreg.data.tables.evidence import ENOUGH_PROOFS, OTHER_MARK, Evidence, Reading
from logreg.data.tables.levels import holds_byte, is_text
from logreg.data.tables.spelled import Cells, Read, Spelled, flags, floats, without_missing
from logreg.runtime.arrays import Floats, Mask

_WORD = r"""[^\d\s.,+()'"<>=~:;_#*\[\]-]+"""
GRAMMAR = (
    rf"^(?P<lead>[-+(]?) ?(?P<prefix>[A-Za-z]+\.|{_WORD}|) ?(?P<sign>[-+(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?)(?P<stop>[.,]?)(?P<close>[-)]?) ?"
    rf"(?P<suffix>(?:{_WORD})?m[23]|(?:{_WORD}\.? )?{_WORD}\.?|)(?P<trail>[-)]?)$"
)
NEGATIVE, POSITIVE = ("-", "()", "-."), ("", "+", ".", ",")
"""What may stand around the digits, apart from the unit."""
CURRENCY = re.compile(
    "usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|hkd|sgd|sek|nok|dkk|pln|czk|huf|rub|brl|mxn|zar|"
    "krw|aed|idr|rs|kr|rp|zł"
).fullmatch
TWO_READINGS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
has_two_readings = re.compile(TWO_READINGS).match
PROBE_ROWS = 8
_PROVEN = {mark: Evidence(Counter(mark * ENOUGH_PROOFS), marks=Counter(mark)) for mark in ".,"}
BARE_UP_TO = 2
"""A number without its column's unit is trusted up to this many times the largest in training."""


def is_typed_number(column: Any) -> bool:
    kind, types = column.type, pa.types
    is_real = types.is_floating(kind) or types.is_decimal(kind)
    return bool(is_real or types.is_integer(kind) or types.is_null(kind))


def is_currency(unit: str) -> bool:
    return bool(CURRENCY(unit)) or any(unicodedata.category(letter) == "Sc" for letter in unit)


def parse_numbers(column: pa.ChunkedArray, missing: Sequence[str]) -> Cells:
    if is_text(column):
        return _plain(column, missing) or SpelledNumbers(column, missing)
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("s"), safe=False).cast(pa.int64())
    if not (is_typed_number(column) or pa.types.is_boolean(column.type)):
        return SpelledNumbers(column, missing)
    values = floats(column)
    codes = [float(code) for code in missing if code.lstrip("-").replace(".", "", 1).isdigit()]
    return PlainNumbers(np.where(np.isin(values, codes), np.nan, values) if codes else values)


@dataclass(frozen=True, slots=True)
class PlainNumbers:
    """Typed numbers, or text that Arrow converts at once: nearly every column."""

    values: Floats
    evidence: Evidence = Evidence()  # noqa: RUF009
    text: tuple[pa.ChunkedArray, Sequence[str]] | None = None
    """What `values` came from, if another decimal mark would change them."""

    def read(self, reading: Reading) -> Read:
        if self.text and (reading.way or ".") not in self.evidence.marks:
            return SpelledNumbers(*self.text).read(reading)
        misfits = np.isinf(self.values)
        misfits = misfits | _lacks_unit(self.values, reading) if reading.unit else misfits
        return Read(self.values, misfits)


def _plain(column: pa.ChunkedArray, missing: Sequence[str]) -> PlainNumbers | None:
    head = column.slice(0, PROBE_ROWS + min(len(column) // 100, 200))
    probe = [text for text in head.to_pylist() if text]
    mark = "," if "," in "".join(probe) else "."
    if mark == "," and holds_byte(column, "."):
        return None
    cells = column if mark == "." else pc.replace_substring(column, ",", ".")
    values = None if missing else _converted(cells)
    if values is None and (values := _converted(cells := without_missing(cells, missing))) is None:
        return None
    marked = [text.strip() for text in probe if mark in text[:-1] and text not in missing]
    proofs = len(marked) - sum(map(bool, map(has_two_readings, marked)))
    if proofs >= ENOUGH_PROOFS:
        return PlainNumbers(values, _PROVEN[mark], (column, missing))
    if not holds_byte(column, mark):
        return PlainNumbers(values)
    has_mark = flags(pc.match_substring(cells, "."))
    doubts = int(np.count_nonzero(flags(pc.match_substring_regex(cells, TWO_READINGS))))
    proofs = int(np.count_nonzero(has_mark)) - doubts
    hundreds = Counter[int]() if proofs else _hundreds(values[~has_mark])
    evidence = Evidence(+Counter({mark: proofs}), +Counter({mark: doubts}), hundreds, Counter(mark))
    return PlainNumbers(values, evidence, (column, missing))


def _converted(cells: pa.ChunkedArray) -> Floats | None:
    with suppress(pa.ArrowInvalid):
        if len(cells) > 200 * PROBE_ROWS:  # Arrow goes on after a cell fails, and slowly.
            floats(cells.slice(0, 20 * PROBE_ROWS))
        return floats(cells)
    return None


class SpelledNumbers(Spelled):
    def __init__(self, column: pa.ChunkedArray, missing: Sequence[str]) -> None:
        super().__init__(column, missing, GRAMMAR)
        around = self._joined("lead", "sign", "stop", "close", "trail")
        negative, positive = (flags(pc.is_in(around, pa.array(s))) for s in (NEGATIVE, POSITIVE))
        signs = np.select([negative, positive], [-1, 1], np.nan)
        self._by_mark = {mark: signs * _read_with(self.part("digits"), mark) for mark in OTHER_MARK}
        self.is_number = np.logical_or(*map(np.isfinite, self._by_mark.values()))
        units = pc.utf8_lower(self._joined("prefix", "suffix"))
        units = pc.replace_substring_regex(units, r"\.|(\w\w)s\.?$", r"\1")  # days is day
        self.units = pc.if_else(self.is_number, units, None)

    @cached_property
    def evidence(self) -> Evidence:
        dot, comma = self._by_mark["."], self._by_mark[","]
        holds = {mark: flags(pc.match_substring(self.part("digits"), mark)) for mark in OTHER_MARK}
        differs = np.isfinite(dot) & np.isfinite(comma) & (dot != comma)
        return Evidence(
            self.proofs({mark: np.isfinite(values) for mark, values in self._by_mark.items()}),
            +Counter({mark: int(self.counts[differs & has].sum()) for mark, has in holds.items()}),
            _hundreds(dot[dot == comma]),
            Counter(mark for mark, has in holds.items() if (has & self.is_number).any()),
            self.tally(self.units),
        )

    def read(self, reading: Reading) -> Read:
        values = self._by_mark[reading.way or "."]
        values = values / np.where(flags(pc.equal(self.units, "%")), 100, 1)
        if reading.unit is None:
            return self.by_cell(values)
        fits = flags(pc.equal(self.units, reading.unit))
        fits |= flags(pc.equal(self.units, "")) & ~_lacks_unit(values, reading)
        return self.by_cell(np.where(fits, values, np.nan))

    def _joined(self, *names: str) -> Any:
        return pc.binary_join_element_wise(*map(self.part, names), "")


def _read_with(digits: pa.Array, mark: str) -> Floats:
    group = f"[{OTHER_MARK[mark]}'’ ]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})"
    pattern = rf"^({whole}([{mark}]\d+)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    valid = pc.if_else(pc.match_substring_regex(digits, pattern), digits, None)
    return floats(pc.replace_substring(pc.replace_substring_regex(valid, group, ""), mark, "."))


def _lacks_unit(bare: Floats, reading: Reading) -> Mask:
    """Spreadsheets store 70% as 0.7, and programs pass 60 for 60 kg. But 70 is not 70%."""
    if not reading.unit or is_currency(reading.unit):
        return np.zeros(len(bare), bool)
    return np.abs(bare) > BARE_UP_TO * reading.largest


def _hundreds(bare: Floats) -> Counter[int]:
    sizes = np.abs(bare)
    return Counter(np.unique(sizes[(sizes >= 100) & (sizes < 1000)]).astype(int).tolist())
