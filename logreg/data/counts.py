"""Rows that stand for several: frequencies, and successes out of trials. They are written out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from logreg.data.dataset import Rows
from logreg.errors import DataError
from logreg.runtime.arrays import Floats, Mask

MOST_ROWS, MOST_CELLS, MOST_GROWTH = 2**20, 2**25, 4
"""Beyond both limits, a written row stands for several, and has their number as its weight."""
ROUNDING = 0.0051
"""Of a share with two decimals."""


def may_be_counts(weights: Floats | None) -> bool:
    return bool(weights is not None and weights.max() > 1 and not (weights % 1).any())


def by_frequency(rows: Rows, column: str) -> Rows:
    assert rows.weights is not None
    problem = f'column "{column}" holds frequencies, but this is no whole number'
    _refuse(
        rows, rows.weights % 1 > 0, f"{problem}. Correct it, or set data.weight_kind: sampling."
    )
    return _written_out(replace(rows, weights=None), rows.weights)


def by_trials(
    rows: Rows, outcomes: Floats, trials: Floats, names: tuple[str, str], times: Floats | int
) -> Rows:
    """`outcomes` are counts of successes, or shares if any is no whole number. Their class is 1."""
    rows = rows.where(known := ~np.isnan(outcomes))
    outcomes, trials, times = (
        np.broadcast_to(a, len(known))[known] for a in (outcomes, trials, times)
    )
    _refuse(
        rows, trials % 1 > 0, f'column "{names[1]}" is data.trials, but this is no whole number.'
    )
    successes = np.round(exact := outcomes * trials if (outcomes % 1).any() else outcomes)
    is_wrong = (exact < 0) | (exact > trials) | (np.abs(exact - successes) > ROUNDING * trials)
    problem = f'"{names[0]}" is no count or share of the trials in "{names[1]}"'
    _refuse(rows, is_wrong, f"{problem}. Correct it, and write percentages with %.")
    twice = rows.take(np.arange(len(rows)).repeat(2))
    labels = pd.Categorical.from_codes(np.tile([1, 0], len(rows)), ["0", "1"])
    counts = np.column_stack([successes, trials - successes]) * times[:, None]
    return _written_out(replace(twice, labels=labels), counts.ravel())


def _written_out(rows: Rows, counts: Floats) -> Rows:
    most = max(
        MOST_GROWTH * len(rows), min(MOST_ROWS, MOST_CELLS // (len(rows.inputs.columns) + 1))
    )
    if not counts.any():
        raise DataError(f"{rows.place}: no row counts for anything. Check data.trials.")
    if counts.sum() <= most:
        return rows.take(np.arange(len(rows)).repeat(counts.astype(np.int64)))
    if rows.weights is not None:
        raise DataError(
            f"{rows.place}: with sampling weights, the limit is {most:,} trials, and there are "
            f"{counts.sum():,.0f}. Remove data.weight."
        )
    pieces = np.ceil(counts * most / counts.sum()).astype(np.int64)
    weighted = replace(rows, weights=counts / np.maximum(pieces, 1), are_counted=True)
    return weighted.take(np.arange(len(rows)).repeat(pieces))


def _refuse(rows: Rows, is_wrong: Mask, problem: str) -> None:
    if is_wrong.any():
        raise DataError(f"{rows.at(is_wrong)}: {problem}")
