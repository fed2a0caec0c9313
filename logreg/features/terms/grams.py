"""Texts as counts of their words, runs of words, or runs of characters, all in Arrow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from logreg.data.tables.roles import UNSPACED
from logreg.runtime.arrays import Integers, Values

Found = tuple[Any, Integers]
"""Texts in Arrow, and the position of what each came from."""


@dataclass(frozen=True)
class Counts:
    grams: pa.Array
    values: Values
    """Shape (texts, grams)."""


def of_words(texts: pa.ChunkedArray, longest: int, cuts_unspaced: bool) -> Counts:
    """Words have two or more characters. In a script without spaces, so have pairs of characters,
    and single ones count too."""
    cells, found = _folded(texts), []
    if cuts_unspaced and not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        runs, rows = _split(pc.replace_substring_regex(cells, f"[^{UNSPACED}]+", " "), 1)
        found += [(grams, rows[at]) for length in (1, 2) for grams, at in _runs(runs, length)]
        cells = pc.replace_substring_regex(cells, f"[{UNSPACED}]+", " ")
    words, rows = _split(pc.replace_substring_regex(cells, r"[^\pL\pN\pM_ ]+", " "), 2)
    for length in range(1, min(longest, max(len(words), 1)) + 1):
        parts = [words[first:][: len(words) - length + 1] for first in range(length)]
        within = rows[: len(parts[0])] == rows[length - 1 :]
        joined = pc.binary_join_element_wise(*parts, _large(" ")) if length > 1 else words
        found.append((joined.filter(within), rows[length - 1 :][within]))
    return _counted(found, len(texts))


def of_characters(texts: pa.ChunkedArray, longest: int) -> Counts:
    """Runs of two or more within what spaces enclose, those spaces included."""
    tokens = _counted(
        [_split(pc.replace_substring_regex(_folded(texts), r"\pZ", " "), 1)], len(texts)
    )
    padded = pc.binary_join_element_wise(_large(""), tokens.grams, _large(""), _large(" "))
    found = [each for length in range(2, longest + 1) for each in _runs(padded, length)]
    runs = _counted(found, len(padded))
    return Counts(runs.grams, tokens.values @ runs.values)


def _large(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _folded(texts: pa.ChunkedArray) -> Any:
    cells = texts.cast(pa.large_string()).combine_chunks()
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKD")
    return pc.utf8_lower(cells)


def _split(cells: Any, shortest: int) -> Found:
    lists = pc.ascii_split_whitespace(cells)
    long = pc.greater_equal(pc.utf8_length(lists.flatten()), shortest)
    return lists.flatten().filter(long), pc.list_parent_indices(lists).filter(long).to_numpy()


def _runs(texts: Any, length: int) -> Iterator[Found]:
    """Every run of this many characters. Those that start `length` apart share the texts' bytes."""
    if not len(texts):
        return
    _, offsets, data = texts.buffers()
    first, last = np.frombuffer(offsets, np.int64)[[texts.offset, texts.offset + len(texts)]]
    begins_character = np.frombuffer(data, np.uint8)[first:last] & 0xC0 != 0x80
    starts = np.append(first + np.flatnonzero(begins_character), last)
    owners = np.repeat(np.arange(len(texts)), pc.utf8_length(texts))
    for phase in range(min(length, len(owners) - length + 1)):
        edges = np.ascontiguousarray(starts[phase::length])
        runs = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), data)
        ends = owners[phase + length - 1 :: length]
        within = owners[phase::length][: len(ends)] == ends
        yield runs.filter(within), ends[within]


def _counted(found: list[Found], count: int) -> Counts:
    grams = pa.chunked_array([grams for grams, _ in found], pa.large_string())
    encoded = pc.dictionary_encode(grams.combine_chunks())
    rows = np.concatenate([np.zeros(0, np.int32), *(at for _, at in found)], dtype=np.int32)
    entries = np.ones(len(rows)), (rows, encoded.indices.to_numpy())
    return Counts(encoded.dictionary, sparse.csr_array(entries, (count, len(encoded.dictionary))))
