"""Signs that held-out figures are too good to be true, or mean little."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from logreg.data.copies import FEW_COPIES, surplus
from logreg.data.dataset import Dataset, Rows
from logreg.data.labels import Classes
from logreg.data.tables.schema import NUMBER_ROLES, TableSchema
from logreg.evaluation.intervals import Interval
from logreg.evaluation.metrics import Metrics
from logreg.evaluation.scores import Scores
from logreg.runtime.arrays import Array, Integers, Mask
from logreg.runtime.threads import spans

RARE_BELOW_ROWS, RARE_BELOW_SHARE = 20, 0.01
LEAST_GAIN = 0.01
"""Of the baseline's log loss, where the ranking may be luck."""
LARGE_SHIFT, LARGE_TILT, CLEAR = 0.25, 1.5, 3.5
"""In log-odds, as a factor on the slope, and in standard errors."""
LEAK_SAMPLE = 20_000
LEAK_SHARE = 0.02
LEAST_EXPECTED_CHANGES = 10
SORTED_AT_ONCE = 2**20


@dataclass(frozen=True)
class Miscalibration:
    label: int
    """The class whose probabilities are furthest off."""
    expected: float
    observed: float
    slope: float | None
    """If that is what is wrong."""


def miscalibration(scores: Scores, is_held_out: bool, is_weighted: bool) -> Miscalibration | None:
    """A large error that is no chance. Where class weights are its likely cause, any large one."""
    if scores.positive is None and not is_weighted:
        return None
    shares = scores.weights / scores.weights.sum()
    expected = np.array([np.exp(own) @ shares for own in scores.log_probabilities.T])
    observed = np.bincount(scores.labels, shares, len(expected))
    shifts = np.nan_to_num(special.logit(expected) - special.logit(observed), posinf=0, neginf=0)
    label = int(np.abs(shifts).argmax()) if scores.positive is None else scores.positive
    intercept, slope = scores.recalibration
    is_shifted = abs(shifts[label]) > LARGE_SHIFT and (
        is_weighted or abs(intercept.value) > CLEAR * intercept.error
    )
    is_tilted = (
        abs(slope.value - 1) > CLEAR * slope.error and not 1 / LARGE_TILT < slope.value < LARGE_TILT
    )
    if is_shifted or (is_tilted and is_held_out):
        return Miscalibration(
            label, expected[label], observed[label], None if is_shifted else slope.value
        )
    return None


def leaking_columns(rows: Rows, table: TableSchema) -> list[str]:
    """Columns by which the rows, once sorted, hardly ever change class."""
    rng = np.random.default_rng(0)
    rows = rows.take(np.sort(rng.choice(len(rows), min(LEAK_SAMPLE, len(rows)), replace=False)))
    frame = rows.inputs.only(table.having(*NUMBER_ROLES, "categorical")).whole()
    shuffled = rng.permutation(len(rows))  # Ties must not keep a file's order.
    labels = rows.labels[shuffled]

    def numbers(name: str) -> Array:
        column = frame[name]
        return np.asarray(column.codes if isinstance(column, pd.Categorical) else column, float)

    found: list[str] = []
    for roles in (NUMBER_ROLES, ("categorical",)):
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


def copies_of_training_rows(dataset: Dataset) -> dict[str, int]:
    """By split, where they are not few. Those within training matter only if they stay together."""
    counts = {}
    for split, rows in dataset.splits.items():
        if rows is dataset.train:
            counts[split] = surplus(rows.copies) if rows.times is None else 0
        elif rows.copies is not None and dataset.train.copies is not None:
            counts[split] = int(np.count_nonzero(np.isin(rows.copies, dataset.train.copies)))
    return {s: n for s, n in counts.items() if n >= FEW_COPIES * len(dataset.splits[s])}


def rare_classes(rows: Rows, classes: Classes) -> dict[str, int]:
    counts = np.bincount(rows.labels, rows.weights if rows.are_counted else None, len(classes))
    rare = (counts < RARE_BELOW_ROWS) | (counts < RARE_BELOW_SHARE * counts.max())
    return {classes.names[k]: int(counts[k]) for k in np.flatnonzero(rare)}


def beats(metrics: Metrics, spans: dict[str, Interval], baseline: Metrics, weighted: bool) -> bool:
    """Class weights spoil the log loss on purpose, so a `weighted` fit is judged by its ranking."""
    loss, chance = metrics["log_loss"], baseline["log_loss"]
    ranks = spans.get("roc_auc", (1.0,))[0] > 0.5
    if weighted or not (loss and chance):
        return ranks
    return loss < chance * (1 if ranks else 1 - LEAST_GAIN)
