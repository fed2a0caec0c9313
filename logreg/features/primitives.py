"""The few things that an export must be able to compute. Each term describes itself in these.

The logits are a sum of `Addend`s.
"""

from dataclasses import dataclass

from logreg.runtime.arrays import Floats


@dataclass(frozen=True)
class Value:
    """A column's number, with `fill` for a blank, through the functions, less `centre`."""

    column: str
    fill: float = 0.0
    functions: tuple[str, ...] = ()
    centre: float = 0.0


@dataclass(frozen=True, eq=False)
class Piecewise:
    """A polynomial in (value − start) from each start on. The first also covers all below."""

    value: Value
    starts: Floats
    coefficients: Floats
    """By power, highest first; by piece; by output, or one for all."""


@dataclass(frozen=True)
class Blank:
    """1 for a blank, else 0."""

    column: str


@dataclass(frozen=True)
class Ranges:
    """How many edges lie below the value."""

    value: Value
    edges: tuple[float, ...]


@dataclass(frozen=True)
class Calendar:
    """A date's month, weekday or hour, counted from 0. Any number for a blank."""

    column: str
    part: str


@dataclass(frozen=True, eq=False)
class Levels:
    """The position of a cell's spelling, without its outer spaces. The last is for any other."""

    column: str
    positions: dict[str, int]
    """The empty text stands for a blank."""
    exact_case: bool


type Key = Blank | Ranges | Calendar | Levels


@dataclass(frozen=True, eq=False)
class Addend:
    """table[keys] times the factors. The table has an axis for each key, then the outputs."""

    table: Floats
    keys: tuple[Key, ...] = ()
    factors: tuple[Value | Piecewise, ...] = ()
