"""Signs that held-out figures are too good to be true."""

from dataclasses import replace

import numpy as np
import pandas as pd

from logreg.arrays import Array
from logreg.data.dataset import Rows
from logreg.data.tables.schema import TableSchema
from logreg.matrices import Matrix, by_row

SAME = 1e-14
LEAST_TELLING_FEATURES = 4
LEAK_SAMPLE = 20_000
LEAK_SHARE = 0.02
LEAST_EXPECTED_CHANGES = 10


def leaking_columns(rows: Rows, table: TableSchema) -> list[str]:
    """Columns by which the rows, once sorted, hardly ever change class."""
    rng = np.random.default_rng(0)
    rows = rows.take(np.sort(rng.choice(len(rows), min(LEAK_SAMPLE, len(rows)), replace=False)))
    sample = rng.permutation(len(rows))  # Ties must not keep the order of a sorted file.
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
    known = train.matmul(direction)[0]
    known.sort()
    differs = by_row(lambda low, high: high - low > SAME * np.abs(high), known[:-1], known[1:])
    if np.count_nonzero(differs) < len(known) / 2:
        return {}

    def is_known(probes: Array) -> Array:
        margin = SAME * np.abs(probes)
        nearest = known[np.minimum(np.searchsorted(known, probes - margin), len(known) - 1)]
        return np.asarray(np.abs(nearest - probes) <= margin)

    def count(matrix: Matrix) -> int:
        probes = replace(matrix, shift=train.shift).matmul(direction)[0]
        probes.sort()
        return int(np.count_nonzero(by_row(is_known, probes)))

    return {name: count(matrix) for name, matrix in held_out.items()}
