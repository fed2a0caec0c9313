"""Signs that held-out figures are too good to be true."""

from dataclasses import replace

import numpy as np
import pandas as pd

from logreg.arrays import Array
from logreg.data.dataset import Rows
from logreg.data.tables.schema import TableSchema
from logreg.matrices import Matrix

SAME = 1e-14
LEAST_TELLING_FEATURES = 4
LEAK_SAMPLE = 20_000
LEAK_SHARE = 0.02
LEAST_EXPECTED_CHANGES = 10


def leaking_columns(rows: Rows, table: TableSchema) -> list[str]:
    """Columns by which the rows, once sorted, hardly ever change class."""
    sample = np.random.default_rng(0).permutation(len(rows))[:LEAK_SAMPLE]
    labels = rows.labels[sample]
    shares = np.bincount(labels) / len(labels)
    chance = 1 - shares @ shares

    def leaks(column: pd.Series) -> bool:
        is_levels = isinstance(column.dtype, pd.CategoricalDtype)
        values: Array = (column.cat.codes if is_levels else column).to_numpy()[sample]
        order = np.argsort(values, kind="stable")
        changes = np.diff(labels[order]) != 0
        changes = changes[np.diff(values[order]) == 0] if is_levels else changes
        allowed = 0 if is_levels else len(shares) - 1
        expected = chance * len(changes)
        enough = expected >= LEAST_EXPECTED_CHANGES and len(changes) > len(labels) / 2
        return bool(enough and changes.sum() <= allowed + LEAK_SHARE * expected)

    return [n for n in table.having("numeric", "categorical", "date") if leaks(rows.inputs[n])]


def repeated_rows(train: Matrix, held_out: dict[str, Matrix]) -> dict[str, int]:
    """How many rows of each split also occur in training, judged by one random projection.

    Nothing where the features take so few values that rows repeat by nature.
    """
    if not held_out or train.width < LEAST_TELLING_FEATURES:
        return {}
    train = train if train.is_sparse else train.centred()[0]
    direction = np.random.default_rng(0).uniform(1, 2, (1, train.width + 1))
    known = np.sort(train.matmul(direction)[0])
    if np.count_nonzero(np.diff(known) > SAME * np.abs(known[1:])) < len(known) / 2:
        return {}

    def count(matrix: Matrix) -> int:
        probes = np.sort(replace(matrix, shift=train.shift).matmul(direction)[0])
        margin = SAME * np.abs(probes)
        above, below = (
            np.searchsorted(known, probes + margin, "right"),
            np.searchsorted(known, probes - margin),
        )
        return int(np.count_nonzero(above > below))

    return {name: count(matrix) for name, matrix in held_out.items()}
