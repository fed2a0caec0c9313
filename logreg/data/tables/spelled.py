"""What the readers of numbers, dates and clock times have in common."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logreg.data.tables.evidence import Evidence, Reading
from logreg.data.tables.levels import distinct, trimmed, without
from logreg.runtime.arrays import Array, Floats, Integers, Mask

MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".")
"""In lower case. These mean "missing" among numbers and dates, but are levels among text."""
_CAST, _TO_FLOATS = pc.get_function("cast"), pc.CastOptions.unsafe(pa.float64())
"""Finding these anew takes longer than converting a short column."""


@dataclass(frozen=True, slots=True)
class Read:
    values: Array
    """NaN or NaT where a cell is missing or does not fit."""
    misfits: Mask


class Cells(Protocol):
    """A column's cells, taken apart once so that any reading can be applied to them."""

    @property
    def evidence(self) -> Evidence: ...

    def read(self, reading: Reading) -> Read: ...


class Spelled:
    """The distinct texts of a column, each matched against a grammar."""

    def __init__(self, column: pa.ChunkedArray, missing: Sequence[str], grammar: str) -> None:
        self.codes, texts = distinct(column)
        self.texts = without_missing(texts, missing)
        if not pc.all(pc.string_is_ascii(self.texts)).as_py():
            plain = pc.utf8_normalize(self.texts, "NFKC")
            self.texts = pc.replace_substring_regex(plain, "[−–]", "-")
        self.counts: Integers = np.bincount(self.codes, minlength=len(texts))
        self._parts = pc.extract_regex(self.texts, grammar)
        self.matches = flags(self._parts.is_valid())

    def part(self, name: str) -> Any:
        """Null for a text that does not match."""
        return pc.struct_field(self._parts, name)

    def number(self, name: str) -> Floats:
        """NaN where the part is empty."""
        return floats(without(self.part(name), self.part(name), ("",)))

    def tally(self, keys: Any) -> Counter[Any]:
        """The cells under each key, which is given for each text and may be null."""
        encoded = pc.dictionary_encode(keys)
        totals = np.bincount(encoded.indices.fill_null(-1).to_numpy() + 1, self.counts)[1:]
        pairs = zip(encoded.dictionary.to_pylist(), totals.astype(int).tolist(), strict=True)
        return Counter(dict(pairs))

    def proofs(self, fits: dict[str, Mask]) -> Counter[str]:
        """`fits` tells, for each of two ways, which texts it reads."""
        both = np.logical_and(*fits.values())
        return +Counter({way: int(self.counts[fit & ~both].sum()) for way, fit in fits.items()})

    def by_cell(self, values: Array) -> Read:
        misfits = flags(self.texts.is_valid()) & ~np.isfinite(values)
        return Read(values[self.codes], misfits[self.codes])


def without_missing(texts: Any, missing: Sequence[str]) -> Any:
    texts = trimmed(texts, missing)
    return without(texts, pc.utf8_lower(texts), MISSING)


def floats(cells: Any) -> Floats:
    values: Floats = _CAST.call([cells], _TO_FLOATS).to_numpy(zero_copy_only=False)
    return values


def flags(truths: Any) -> Mask:
    mask: Mask = truths.fill_null(False).to_numpy(zero_copy_only=False)
    return mask
