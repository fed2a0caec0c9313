"""Cells as text and as categories, and when two spellings are the same category."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logreg.arrays import Integers

FEW_LEVELS = 200
SHORT_WORDS = frozenset(("y", "n", "no", "m", "f", "t", "ok"))


def as_text(column: Any) -> Any:
    return column if pa.types.is_string(column.type) else column.cast(pa.string())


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
    """A quick look at the column's raw bytes, which may say yes for a neighbouring slice."""
    buffers = (chunk.buffers()[2] for chunk in column.chunks)
    return any((np.frombuffer(b, np.uint8) == ord(character)).any() for b in buffers if b)


def distinct(column: pa.ChunkedArray) -> tuple[Integers, pa.Array]:
    """Each cell's position among the distinct texts, where null is a text too."""
    cells = column if pa.types.is_integer(column.type) else as_text(column)
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    return encoded.indices.to_numpy(), as_text(encoded.dictionary)


def as_levels(column: pa.ChunkedArray, missing: Sequence[str]) -> pd.Categorical:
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


def level_keys(levels: Any, exact_case: bool) -> list[str]:
    """Equal for levels that differ in accents' encoding, spacing, case, or as 1, 01 and 1.0 do."""
    keys = pc.utf8_normalize(pa.array(levels, pa.string()), "NFKD")
    keys = pc.replace_substring_regex(keys, r"\s+", " ")
    keys = pc.replace_substring_regex(keys, r"^\+?(-?)0*(\d+)(\.0*)?$", r"\1\2")
    return list((keys if exact_case else pc.utf8_lower(keys)).to_pylist())


def case_matters(levels: Sequence[str]) -> bool:
    """`Aa` beside `AA` is another code, whereas `Yes` beside `YES` is another spelling."""
    codes = {level for level in levels if len(level) <= 2 and level.lower() not in SHORT_WORDS}
    return len({code.lower() for code in codes}) < len(codes)


def in_order(levels: list[str]) -> list[str]:
    """Numerically if all are numbers, else as text."""
    try:
        return sorted(levels, key=float)
    except ValueError:
        return sorted(levels)
