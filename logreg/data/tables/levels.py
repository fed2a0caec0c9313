"""Cells as text and as categories, and when two spellings are the same category."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, lru_cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logreg.runtime.arrays import Integers

FEW_LEVELS = 200
NO_LEVEL = ("na", "n/a", "#n/a", "<na>", "nan", "null", "?", "missing", "(missing)")
"""In lower case: levels that stand for a missing value."""
SHORT_WORDS = frozenset(("y", "n", "no", "m", "f", "t", "ok"))
WHOLE_NUMBER = r"^\+?(-?\d+)(\.0*)?$"
_TEXT = pa.string().id


def is_text(column: Any) -> bool:
    return bool(column.type.id == _TEXT)


def as_text(column: Any) -> Any:
    """Whole numbers keep all their digits, whatever type holds them."""
    if is_text(column):
        return column
    if pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
        digits = pc.if_else(whole, numbers, None).cast(pa.int64()).cast(pa.string())
        return pc.coalesce(digits, pc.if_else(pc.is_nan(numbers), None, column.cast(pa.string())))
    return column.cast(pa.string())


def trimmed(column: Any, missing: Sequence[str] = ()) -> Any:
    """Text without outer spaces, and null where it is empty or listed as missing."""
    text = pc.utf8_trim_whitespace(as_text(column))
    return without(text, text, ("", *missing))


def without(cells: Any, keys: Any, unwanted: tuple[str, ...]) -> Any:
    """Null where a cell's key is one of the `unwanted`."""
    absent = pc.is_in(keys, options=_one_of(unwanted))
    return pc.if_else(absent, None, cells) if pc.any(absent).as_py() else cells


@cache
def _one_of(texts: tuple[str, ...]) -> Any:
    return pc.SetLookupOptions(pa.array(texts))


def holds_byte(column: pa.ChunkedArray, character: str) -> bool:
    """A quick look at the raw bytes of a column of text."""
    for chunk in column.iterchunks():
        _, offsets, data = chunk.buffers()
        if data and (count := len(chunk)):
            ends, first = memoryview(offsets).cast("i"), chunk.offset
            if character.encode() in bytes(memoryview(data)[ends[first] : ends[first + count]]):
                return True
    return False


def distinct(column: pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    """Each cell's position among the distinct texts, where null is a text too."""
    cells = column if pa.types.is_integer(column.type) else as_text(column)
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), as_text(encoded.dictionary)


def as_levels(column: pa.ChunkedArray, missing: Sequence[str]) -> pd.Categorical:
    if len(column) == 1 and is_text(column):
        return _of_one_cell(column[0].as_py(), tuple(missing))
    return _as_levels(column, missing)


@lru_cache(maxsize=4096)
def _of_one_cell(text: str | None, missing: tuple[str, ...]) -> pd.Categorical:
    """Making these took half the time of scoring one row, and the same few come again and again."""
    return _as_levels(pa.chunked_array([[text]], pa.string()), missing)


def _as_levels(column: pa.ChunkedArray, missing: Sequence[str]) -> pd.Categorical:
    if pa.types.is_boolean(column.type):
        column = pc.if_else(column, "True", "False")
    codes, texts = distinct(column)
    levels = trimmed(texts, missing)
    if levels.null_count or not levels.equals(texts):
        merged = pc.dictionary_encode(levels)
        codes, levels = merged.indices.fill_null(-1).to_numpy()[codes], merged.dictionary
    few = len(levels) <= FEW_LEVELS  # pandas takes a tenth of a millisecond to wrap Arrow's text.
    index = pd.Index(levels.to_pylist(), object) if few else pd.Index(levels.to_pandas())
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(index), validate=False)


class Folding(IntEnum):
    """How much two texts may differ. Each includes those before it."""

    SPELLING = 0
    """Letter case, spacing, and how accents are encoded."""
    WHOLE = 1
    """7, +7 and 7.0."""
    VALUE = 2
    """Any way to write one number: 042 and 42, 1.10 and 1,1."""


@dataclass(frozen=True)
class Folder:
    """Tells which texts are one level. Spellings fold, and codes do not."""

    exact_case: bool = False
    drops_full_stop: bool = False

    def keys(self, texts: Any, folding: Folding) -> Any:
        keys = pa.array(texts, pa.string())
        keys = keys if pc.all(pc.string_is_ascii(keys)).as_py() else pc.utf8_normalize(keys, "NFKD")
        keys = pc.replace_substring_regex(keys, r"\s\s+|[^\S ]", " ")
        keys = pc.utf8_rtrim(keys, ".") if self.drops_full_stop else keys
        if folding == Folding.VALUE:
            keys = pc.replace_substring_regex(keys, r"^(\+?-?\d+)[.,](\d*?)0*$", r"\1.\2")
            keys = pc.replace_substring_regex(keys, r"^\+?(-?)0*(\d+(\.\d*)?)$", r"\1\2")
        if folding >= Folding.WHOLE:
            keys = pc.replace_substring_regex(keys, WHOLE_NUMBER, r"\1")
        return keys if self.exact_case else pc.utf8_lower(keys)

    def levels(self, texts: list[str]) -> list[str]:
        """For each of a column's distinct texts, the first one that is the same level."""
        keys, first = self.keys(texts, Folding.SPELLING), dict[str, str]()
        if not pc.any(pc.match_substring_regex(keys, r"^[-+]?\d*\.\d*[1-9]\d*$")).as_py():
            keys = pc.replace_substring_regex(keys, WHOLE_NUMBER, r"\1")
        return [first.setdefault(*pair) for pair in zip(keys.to_pylist(), texts, strict=True)]


@dataclass(frozen=True)
class Lookup:
    """Finds a new text's level: the one that it spells, else the only one that it could be."""

    positions: dict[str, int]
    folder: Folder
    _tables: dict[Folding, dict[str, int | None]] = field(default_factory=dict, compare=False)

    def find(self, texts: Iterable[str]) -> list[int | None]:
        texts = list(texts)
        found = [self.positions.get(text) for text in texts]
        for folding in Folding:
            if not (open_ := [index for index, known in enumerate(found) if known is None]):
                break
            keys = self.folder.keys([texts[index] for index in open_], folding)
            table = self._by_key(folding)
            for index, key in zip(open_, keys.to_pylist(), strict=True):
                found[index] = table.get(key)
        return found

    def _by_key(self, folding: Folding) -> dict[str, int | None]:
        """None where two levels share a key. Beyond spelling, only numbers fold."""
        if folding not in self._tables:
            levels = [x for x in self.positions if not folding or x[:1] in "+-0123456789"]
            table = dict[str, int | None]()
            for key, level in zip(
                self.folder.keys(levels, folding).to_pylist(), levels, strict=True
            ):
                position = self.positions[level]
                table[key] = position if table.get(key, position) == position else None
            self._tables[folding] = table
        return self._tables[folding]


def case_matters(levels: Sequence[str], are_ids: bool = False) -> bool:
    """`Aa` beside `AA` is another code, whereas `Yes` beside `YES` is another spelling."""
    if len({level.lower() for level in levels}) == len(levels):
        return False
    jumbled = sum(bool(re.search(r"[a-z]\d*[A-Z]", level)) and level.isalnum() for level in levels)
    if are_ids or (jumbled > len(levels) / 2 and re.search(r"\d", "".join(levels))):
        return True
    codes = {level for level in levels if len(level) <= 2 and level.lower() not in SHORT_WORDS}
    return len({code.lower() for code in codes}) < len(codes)


def in_order(levels: list[str]) -> list[str]:
    """Numerically if all are numbers, else as text."""
    try:
        return sorted(sorted(levels), key=float)
    except ValueError:
        return sorted(levels)
