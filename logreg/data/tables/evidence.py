"""A column's one reading, and the evidence from which it is chosen."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Literal

from logreg.config.schema import Section

type Kind = Literal["number", "date", "clock"]
DAY_FIRST, MONTH_FIRST = "day first", "month first"
ORDERS = {True: DAY_FIRST, False: MONTH_FIRST, None: None}
"""By `data.day_first`."""
OTHER_MARK = {".": ",", ",": "."}
ENOUGH_PROOFS = 3
"""Fewer cells than this may be slips."""


class Reading(Section):
    """How a column's cells become values. It is saved with the model."""

    kind: Kind = "number"
    way: str | None = None
    """The decimal mark, or the order of day and month."""
    marks: str | None = ""
    """The punctuation that training saw, for which `way` is known to hold. None for any."""
    unit: str | None = ""
    """What stands around the numbers. None accepts any."""
    largest: float = 0.0
    """Of a column with a unit: the largest size, by which a bare number is judged."""
    first_year: int | None = None
    """Where the hundred years begin that two digits can mean."""

    @property
    def is_bare_number(self) -> bool:
        return self.kind == "number" and not self.unit


@lru_cache(maxsize=64)
def reading_of(mark: str | None, marks: str, unit: str) -> Reading:
    """Of numbers. The thousands of columns of a wide table share a few."""
    return Reading(way=mark, marks=marks, unit=unit)


@dataclass(frozen=True)
class Evidence:
    """What cells show of their column's spelling. That of two chunks, or files, adds up."""

    proofs: Counter[str] = field(default_factory=Counter)
    """For each way of reading, the cells that no other way reads."""
    doubts: Counter[str] = field(default_factory=Counter)
    """By punctuation, the cells that two ways read differently."""
    hundreds: Counter[int] = field(default_factory=Counter)
    """Numbers of three digits and no mark."""
    marks: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)
    years: Counter[int] = field(default_factory=Counter)
    """Those written with two digits."""

    def __add__(self, other: Evidence) -> Evidence:
        return Evidence(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def way(self) -> str | None:
        """The way that these cells alone settle on."""
        if len(self.proofs) == 1:
            return next(iter(self.proofs))
        if self.proofs:
            return max(sorted(self.proofs), key=self.proofs.__getitem__)
        if len(self.hundreds) >= ENOUGH_PROOFS and len(self.doubts) == 1:
            return OTHER_MARK[next(iter(self.doubts))]  # 681 beside 2,548 would be 681,000.
        return None

    def dissent(self, way: str | None) -> int:
        return self.proofs.total() - self.proofs[way] if way else 0


def decimal_mark(own: Evidence, columns: Iterable[Evidence], dots_are_usual: bool) -> str | None:
    """A column's own, else the one that all the file's columns agree on, else the usual one."""
    if own.way:
        return own.way
    shown = {column.way for column in columns} - {None}
    if len(shown) == 1:
        return shown.pop()
    return "." if dots_are_usual and "," not in own.doubts else None
