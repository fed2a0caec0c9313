"""Which role a column's cells suggest: measurements of some kind, or else names of things."""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logreg.data.tables import clocks, dates, names, numbers
from logreg.data.tables.evidence import Kind, Reading
from logreg.data.tables.levels import as_levels, as_text, holds_byte, is_text
from logreg.data.tables.schema import Role
from logreg.data.tables.spelled import MISSING, Cells, Read, Spelled, flags
from logreg.runtime.arrays import Floats, Mask

SAMPLE_ROWS = 500
NUMBER, DATE, CLOCK = (re.compile(m.GRAMMAR, re.ASCII).match for m in (numbers, dates, clocks))
FAULT = re.compile(r"#[A-Z/0]+[!?]|[-+]?inf(inity)?", re.IGNORECASE).fullmatch
"""What a failed calculation leaves behind."""
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
"""Thai, Lao, Burmese, Khmer, kana and Han. Two of their characters count as a word."""
TOKENS = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+").findall
WORDS = re.compile(rf"[{UNSPACED}]{{2}}|[^\W\d_]{{2}}[^\s{UNSPACED}]*").findall
STARTS_A_WORD = re.compile(r"\b[^\W\d_]").search
"""A vector such as `[0.1, 2e-05, 3]` has no word."""
CODE = re.compile(r"[\w#+-]+|\S+@\S+|\w+://\S+", re.ASCII).fullmatch
FEW_VALUES = 12
"""`2, 3, 4, 5more` is a set of levels. More distinct values than this vary like measurements."""
MANY_VALUES = 50
MOST_SLIPS = 0.1
"""As a share of the cells."""
LEAST_ROWS_FOR_A_KEY = 30
"""With fewer rows, distinct values can be chance, and only the name marks an identifier."""
LONGEST_MEASUREMENT = 1e15
"""Whole numbers of more digits are codes, and a float would round them."""
WORDS_OF_PROSE, WORDS_OF_PHRASES = 3, 1.5
MANY_LEVELS = 1000
LONG_COLUMN, FIRST_ROWS = 2**19, 2**14


def likely_kind(column: pa.ChunkedArray, missing: Sequence[str]) -> Kind | None:
    """What most cells of a sample, or most of its distinct texts, look like."""
    if not is_text(column):
        typed: dict[Kind, bool] = {
            "number": numbers.is_typed_number(column),
            "date": dates.is_typed_date(column),
            "clock": clocks.is_typed_clock(column),
        }
        return next((kind for kind, is_kind in typed.items() if is_kind), None)
    if _begins_with_plain_numbers(column):
        return "number"
    by_cell, by_text = Counter[Kind | None](), Counter[Kind | None]()
    for cell, count in Counter(_sample(column)).items():
        if (text := (cell or "").strip()).lower() not in MISSING and text not in missing:
            by_cell[kind := _kind_of(text)] += count
            by_text[kind] += 1
    for votes in (by_cell, by_text):
        for kind, count in votes.most_common():
            if kind and 2 * count >= votes.total():
                return kind
    return None if by_cell else "number"


def _begins_with_plain_numbers(column: pa.ChunkedArray) -> bool:
    try:
        return len([float(text) for text in column.slice(0, 8).to_pylist() if text]) > 2
    except ValueError:
        return False


def _sample(column: pa.ChunkedArray) -> list[str | None]:
    """Cells from all over the column."""
    column = column.drop_null() if column.null_count > len(column) / 2 else column
    if len(column) <= SAMPLE_ROWS:
        return list(column.to_pylist())
    starts = np.linspace(0, len(column) - SAMPLE_ROWS // 20, 20).astype(int)
    return [text for at in starts for text in column.slice(at, SAMPLE_ROWS // 20).to_pylist()]


def _kind_of(text: str) -> Kind | None:
    text = text if text.isascii() else re.sub("[−–]", "-", unicodedata.normalize("NFKC", text))
    if DATE(text):
        return "date"
    if CLOCK(text):
        return "clock"
    if not (number := NUMBER(text)):
        return "number" if FAULT(text) else None
    prefix = number["prefix"].lower().rstrip(".")
    is_code = len(prefix) == 1 or number["digits"].isdigit()  # E11.9, Type 1
    return None if prefix and is_code and not numbers.is_currency(prefix) else "number"


def is_measured(name: str, cells: Cells, read: Read, reading: Reading) -> bool:
    """Whether the column measures something, so that a misfit is a fault and not a level."""
    if not isinstance(cells, Spelled):
        return True
    bad = np.zeros(len(cells.counts), bool)
    bad[cells.codes[read.misfits]] = True
    good = flags(cells.texts.is_valid()) & ~bad
    misfits, strays = cells.counts[bad], np.count_nonzero(bad & ~cells.matches)
    if isinstance(cells, numbers.SpelledNumbers):
        if _are_codes(cells, good, reading) or (bad.any() and names.says_code(name)):
            return False
        if (
            not strays
            and len(cells.evidence.units) > 1
            and all(map(_is_symbol, cells.evidence.units))
        ):
            return True
        strays += len(cells.units.filter(bad & cells.matches).unique())
    if all(map(FAULT, cells.texts.filter(bad)[:FEW_VALUES].to_pylist())):
        return True
    if np.count_nonzero(good) > FEW_VALUES:
        return bool(strays <= FEW_VALUES or misfits.sum() <= MOST_SLIPS * len(cells.codes))
    are_common = misfits.min() >= max(3, len(cells.codes) / 100)
    return not (are_common or misfits.sum() > MOST_SLIPS * cells.counts[good].sum() + 2)


def _is_symbol(unit: str) -> bool:
    return unit in ("", "%") or numbers.is_currency(unit)


def _are_codes(cells: numbers.SpelledNumbers, good: Mask, reading: Reading) -> bool:
    """Letters beside numbers that do not vary like measurements: `4G`, `12A`, `iOS 12.1`."""
    if _is_symbol(reading.unit or "") or not good.any():
        return False
    texts, values = cells.texts.filter(good), np.count_nonzero(good)
    if pc.any(pc.not_equal(cells.part("prefix").filter(good), "")).as_py():
        return bool(values <= max(FEW_VALUES, min(MANY_VALUES, len(cells.codes) / 2)))
    if pc.any(pc.match_substring_regex(texts, r"\d[ .,]")).as_py():
        return bool(values <= FEW_VALUES and len(cells.evidence.units) > 1)
    return bool(values <= FEW_VALUES or len(cells.evidence.units) > 3)


def role_of_whole_numbers(
    name: str, values: Floats, column: pa.ChunkedArray, may_identify: bool
) -> Role | None:
    """Numeric, unless they name things. None if only their digits can tell how."""
    first = values[:1000]
    if first[0] % 1 > 0 or (first % 1 > 0).any() or (first < 0).any():
        return "numeric"
    if np.count_nonzero(first >= LONGEST_MEASUREMENT) > np.count_nonzero(
        first < LONGEST_MEASUREMENT
    ):
        return None
    is_code = names.says_code(name) or _are_padded(column)
    is_named = names.says_numbering(name) or names.is_unnamed(name)
    if not (is_code or is_named or fill_their_range(values)):
        return "numeric"
    ordered = np.sort(values[~np.isnan(values)])
    if (ordered % 1 > 0).any():
        return "numeric"
    share = (1 + np.count_nonzero(ordered[1:] > ordered[:-1])) / len(ordered)
    is_key = share > 0.95 if is_named else share == 1 and fill_their_range(values)
    if may_identify and (is_key or names.is_unnamed(name)):
        return "identifier"
    are_levels = is_code and (share <= 0.95 or names.says_code(name)) and not is_key
    return "categorical" if are_levels else "numeric"


def fill_their_range(values: Floats) -> bool:
    """As row numbers do, also with some rows removed."""
    if len(values) < LEAST_ROWS_FOR_A_KEY or len(set(values[:20].tolist())) < 20:
        return False
    is_dense = np.nanmax(values) - np.nanmin(values) < 2 * len(values)
    return bool(is_dense or (np.diff(values) == 1).mean() > 0.9)


def _are_padded(column: pa.ChunkedArray) -> bool:
    """As in 042, where 09 may be an hour or a month."""
    if not is_text(column) or holds_byte(column, ".") or holds_byte(column, ","):
        return False
    lengths = pc.binary_length(column.filter(pc.starts_with(column, "0")))
    return bool((pc.max(lengths).as_py() or 0) > 2)


def role_of_many(
    name: str, column: pa.ChunkedArray, missing: Sequence[str], may_identify: bool
) -> Role | None:
    """Text or an identifier, told without listing a long column's millions of distinct cells."""
    if len(column) <= LONG_COLUMN:
        return None
    first = as_levels(column[:FIRST_ROWS], missing)
    if len(first.categories) <= MANY_LEVELS:
        return None
    # Cells that end alike are a sample that keeps repeats together.
    alike = column.filter(pc.ends_with(as_text(column), first.categories[0][-2:]))
    is_prose = statistics.fmean(len(TOKENS(x)) for x in first.categories) >= WORDS_OF_PROSE
    role = role_of_column(name, first if is_prose else as_levels(alike, missing), may_identify)
    return role if role in ("text", "identifier") else None


def role_of_column(name: str, cells: pd.Categorical, may_identify: bool) -> Role:
    filled = int(np.count_nonzero(cells.codes >= 0))
    return role_of_levels(name, cells.categories, filled, may_identify)


def role_of_levels(name: str, levels: pd.Index, filled: int, may_identify: bool) -> Role:
    if not (count := len(levels)):
        return "empty"
    if count > min(filled / 4, MANY_LEVELS) and not names.says_id(name):
        texts = levels[:MANY_LEVELS].tolist()
        tokens, words = (statistics.fmean(map(len, map(each, texts))) for each in (TOKENS, WORDS))
        is_prose = tokens >= WORDS_OF_PROSE and count > min(filled / 2, MANY_LEVELS)
        is_prose &= any(map(STARTS_A_WORD, texts[:20]))
        are_phrases = words >= WORDS_OF_PHRASES and count > max(filled / 4, MANY_VALUES)
        if is_prose or are_phrases:
            return "text"
    can_tell = filled >= LEAST_ROWS_FOR_A_KEY or names.says_numbering(name)
    is_key = can_tell and count > 0.95 * filled
    return "identifier" if is_key and may_identify else "categorical"


def are_nearly_numbers(texts: list[str]) -> bool:
    """Such as `120/80`, `3.1 ± 0.2` or `[0.1, 0.4]`, but not `A1234`."""
    odd = "".join(text for text in texts if not CODE(text))
    return len(odd) > sum(map(len, texts)) / 2 and sum(map(str.isdigit, odd)) > 0.3 * len(odd)
