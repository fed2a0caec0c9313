"""Columns that may carry signal, but that were dropped or flattened."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from logreg.config.schema import Features
from logreg.data.dataset import Rows
from logreg.data.tables import names
from logreg.data.tables.roles import CODE, LONGEST_MEASUREMENT, are_nearly_numbers, fill_their_range
from logreg.data.tables.schema import TableSchema
from logreg.features.terms import ColumnLoss, Term
from logreg.runtime.arrays import Floats, Integers

SAMPLE_ROWS = 2000
LEAST_SURPRISE = 1e-4
"""The p-value below which numbers that were taken for identifiers go with the label."""


def lost_columns(
    rows: Rows, table: TableSchema, terms: Sequence[Term], stated: Features
) -> Iterator[tuple[str, ColumnLoss]]:
    step = len(rows) // SAMPLE_ROWS + 1
    for name in table.having("identifier") if stated.use is None else ():
        if name != table.group and name not in table.declared and not names.is_unnamed(name):
            texts = rows.inputs.only([name]).take(np.arange(0, len(rows), step))[name].to_pylist()
            if loss := _of_identifier(name, texts, rows.labels[::step], step):
                yield name, loss
    by_user = {*map(names.name_key, (*stated.categorical, *stated.text, *table.declared))}
    told = None
    for name, loss in (each for term in terms for each in term.losses()):
        is_chosen = names.name_key(name) in by_user or names.says_code(name)
        if name != told and not (is_chosen and loss == ColumnLoss.NEARLY_NUMBERS):
            yield (told := name), loss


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
    return ColumnLoss.NEARLY_NUMBERS if are_nearly_numbers(texts) else ColumnLoss.TEXT_DROPPED


def _rank_test(numbers: Floats, labels: Integers) -> float:
    """Kruskal and Wallis's p-value, for numbers without ties."""
    count, sizes = len(numbers), np.bincount(labels)
    sums = np.bincount(labels, np.argsort(np.argsort(numbers)) - (count - 1) / 2)[sizes > 0]
    statistic = 12 / (count * (count + 1)) * (sums**2 / sizes[sizes > 0]).sum()
    return float(special.chdtrc(len(sums) - 1, statistic))
