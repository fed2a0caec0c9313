"""Columns that may carry signal, but that were dropped or flattened."""

import re
from collections.abc import Iterator
from enum import Enum, auto

import numpy as np
from scipy import special

from logreg.arrays import Floats, Integers
from logreg.config.schema import Features
from logreg.data.dataset import Rows
from logreg.data.tables import names
from logreg.data.tables.roles import LONGEST_MEASUREMENT, MANY_VALUES, fill_their_range
from logreg.features import TableEncoder
from logreg.features.categorical import POOLED

SAMPLE_ROWS = 2000
CODE = re.compile(r"[\w#+-]+|\S+@\S+|\w+://\S+", re.ASCII).fullmatch
LEAST_SURPRISE = 1e-4
"""The p-value below which numbers that were taken for identifiers go with the label."""


class ColumnLoss(Enum):
    NUMBERS_DROPPED = auto()
    TEXT_DROPPED = auto()
    NEARLY_NUMBERS = auto()
    POOLED = auto()
    NO_WORDS = auto()


def lost_columns(
    rows: Rows, encoder: TableEncoder, stated: Features
) -> Iterator[tuple[str, ColumnLoss]]:
    table, step = encoder.table, len(rows) // SAMPLE_ROWS + 1
    for name in table.having("identifier") if stated.use is None else ():
        if name != table.group and name not in table.declared and not names.is_unnamed(name):
            cells = rows.inputs[name]
            texts = cells.take(np.arange(0, len(rows), step)).to_pylist()
            if loss := _of_identifier(name, texts, rows.labels[::step], step):
                yield name, loss
    by_user = {*map(names.name_key, (*stated.categorical, *stated.text, *table.declared))}
    for part in encoder.categorical:
        levels = [*part.levels[:SAMPLE_ROWS], *part.pooled[:SAMPLE_ROWS]]
        is_chosen = names.name_key(part.column) in by_user or names.says_code(part.column)
        if len(levels) > MANY_VALUES and not is_chosen and _are_nearly_numbers(levels):
            yield part.column, ColumnLoss.NEARLY_NUMBERS
        elif part.pooled and (part.reference == POOLED or part.shares[-1] >= 0.5):
            yield part.column, ColumnLoss.POOLED
    yield from ((part.column, ColumnLoss.NO_WORDS) for part in encoder.text if not part.width)


def _of_identifier(
    name: str, cells: list[str | None], labels: Integers, step: int
) -> ColumnLoss | None:
    texts = [text for cell in cells if (text := (cell or "").strip())]
    if len(texts) == len(cells) and all(re.fullmatch(r"\d+(\.0*)?", text) for text in texts):
        numbers = np.array(texts, float)
        if fill_their_range(numbers / step) or numbers.max() >= LONGEST_MEASUREMENT:
            return None
        is_doubtful = _rank_test(numbers, labels) < LEAST_SURPRISE or not (
            names.says_id(name) or (np.diff(numbers) > 0).all()
        )
        return ColumnLoss.NUMBERS_DROPPED if is_doubtful else None
    if names.says_code(name) or sum(map(bool, map(CODE, texts))) >= len(texts) / 2:
        return None
    return ColumnLoss.NEARLY_NUMBERS if _are_nearly_numbers(texts) else ColumnLoss.TEXT_DROPPED


def _are_nearly_numbers(texts: list[str]) -> bool:
    """Such as `120/80`, `3.1 ± 0.2` or `[0.1, 0.4]`, but not `A1234`."""
    odd = "".join(text for text in texts if not CODE(text))
    return len(odd) > sum(map(len, texts)) / 2 and sum(map(str.isdigit, odd)) > 0.3 * len(odd)


def _rank_test(numbers: Floats, labels: Integers) -> float:
    """Kruskal and Wallis's p-value, for numbers without ties."""
    count, sizes = len(numbers), np.bincount(labels)
    sums = np.bincount(labels, np.argsort(np.argsort(numbers)) - (count - 1) / 2)[sizes > 0]
    statistic = 12 / (count * (count + 1)) * (sums**2 / sizes[sizes > 0]).sum()
    return float(special.chdtrc(len(sums) - 1, statistic))
