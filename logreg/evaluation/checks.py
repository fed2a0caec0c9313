"""Signs that held-out figures are too good to be true."""

import numpy as np
import pandas as pd

from logreg.arrays import Array, Integers, Mask
from logreg.data.dataset import Rows
from logreg.data.tables.schema import TableSchema
from logreg.parallel import spans

LEAK_SAMPLE = 20_000
LEAK_SHARE = 0.02
LEAST_EXPECTED_CHANGES = 10
SORTED_AT_ONCE = 2**20


def sample_of(rows: Rows, count: int) -> Rows:
    chosen = np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)
    return rows.take(np.sort(chosen))


def leaking_columns(rows: Rows, table: TableSchema) -> list[str]:
    """Columns by which the rows, once sorted, hardly ever change class."""
    rows = sample_of(rows, LEAK_SAMPLE)
    shuffled = np.random.default_rng(0).permutation(len(rows))  # Ties must not keep a file's order.
    labels = rows.labels[shuffled]

    def numbers(name: str) -> Array:
        column = rows.inputs[name]
        return np.asarray(column.codes if isinstance(column, pd.Categorical) else column, float)

    found: list[str] = []
    for roles in (("numeric", "date", "time of day"), ("categorical",)):
        names = table.having(*roles)
        for span in spans(len(names), SORTED_AT_ONCE // len(rows)) if names else ():
            values = np.array([numbers(name) for name in names[span]])[:, shuffled]
            leaks = _leak(values, labels, are_levels="categorical" in roles)
            found += [names[span][index] for index in np.flatnonzero(leaks)]
    return found


def _leak(values: Array, labels: Integers, are_levels: bool) -> Mask:
    """`values` has shape (columns, rows). Of levels, only neighbours within one are compared."""
    shares, order = np.bincount(labels) / len(labels), np.argsort(values, kind="stable")
    changes = np.diff(labels[order]) != 0
    ordered = np.take_along_axis(values, order, 1)
    compared = np.diff(ordered) == 0 if are_levels else np.ones_like(changes)
    expected = (1 - shares @ shares) * (pairs := compared.sum(axis=1))
    allowed = (0 if are_levels else len(shares) - 1) + LEAK_SHARE * expected
    enough = (expected >= LEAST_EXPECTED_CHANGES) & (pairs > len(labels) / 2)
    return np.asarray(enough & ((changes & compared).sum(axis=1) <= allowed))


def copied_from(train: Rows, held_out: Rows) -> int:
    """How many of the held-out rows are copies of a training row."""
    if train.copies is None or held_out.copies is None:
        return 0
    return int(np.count_nonzero(np.isin(held_out.copies, train.copies)))
