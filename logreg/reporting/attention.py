"""What a reader should know before trusting a run, as sentences."""

from collections.abc import Iterator

import numpy as np

from logreg.data.copies import FEW_COPIES, surplus
from logreg.errors import Alert, listed
from logreg.evaluation.lost_columns import ColumnLoss
from logreg.features.categorical import unseen_levels
from logreg.results import Results
from logreg.task import Task

RARE_BELOW_ROWS = 20
RARE_BELOW_SHARE = 0.01
UNSEEN_FROM_SHARE = 0.01
LEAST_GAIN = 0.01
"""Of the baseline's log loss."""
LOSSES = {
    ColumnLoss.NUMBERS_DROPPED: (
        "was left out as an identifier, by its name alone. If it measures something, list it in "
        "features.numeric; else in features.ignore."
    ),
    ColumnLoss.TEXT_DROPPED: (
        "was left out as an identifier, as nearly all its cells differ. If it is text, list it in "
        "features.text; else in features.ignore."
    ),
    ColumnLoss.NEARLY_NUMBERS: (
        "is mostly digits, but was not read as numbers. Give each number a column of its own, or "
        "list it in features.numeric, features.categorical or features.ignore."
    ),
    ColumnLoss.POOLED: (
        "has so many rare levels that most of its rows were pooled into one. If it is text, list "
        "it in features.text; if it tells nothing, in features.ignore."
    ),
    ColumnLoss.NO_WORDS: (
        "is text in which no word occurs twice, so it makes no feature. Put spaces between its "
        "words, or list it in features.categorical or features.ignore."
    ),
}


def of_data(task: Task) -> Iterator[str]:
    """What is known before training."""
    yield from (note for note in task.dataset.notes if isinstance(note, Alert))
    for loss, sentence in LOSSES.items():
        if names := [f'"{name}"' for name, own in task.lost_columns if own == loss]:
            yield f"{'Each of the columns' if names[1:] else 'Column'} {listed(names)} {sentence}"
    train = task.dataset.train
    if (count := surplus(train.copies)) >= FEW_COPIES * len(train) and train.times is None:
        yield (
            f"Duplicates: {count:,} of the training rows are copies of others. Copies stay "
            "together in splits and folds, but each counts in the fit. Remove any that are slips."
        )
    for split, count in task.copied_rows.items():
        if count >= FEW_COPIES * len(task.dataset.splits[split]):
            yield (
                f"Duplicates: {count:,} of the {split} rows also occur in training, which can "
                "flatter the figures. Remove repeated rows."
            )
    held_out = sum(map(len, task.dataset.splits.values())) - len(train)
    yield from unseen_levels(
        {name: n for name, n in task.unseen.items() if n >= max(UNSEEN_FROM_SHARE * held_out, 2)}
    )


def of_results(results: Results) -> Iterator[str]:
    task, fit = results.task, results.fit
    if results.separated:
        yield (
            f"Separation: {listed(results.separated)} can classify some rows perfectly, so no "
            "finite estimate or p-value exists there. Use loss.l2: auto, or loss.firth: true."
        )
    elif fit.converged is False:
        yield (
            "The solver could not prove that it reached the optimum, so do not rely on these "
            "weights. Raise loss.l2, or set features.scale to standard."
        )
    for column in results.leaks:
        yield (
            f'Likely leak: the column "{column}" alone predicts the target almost perfectly. '
            "If it is not known beforehand, add it to features.ignore."
        )
    yield from of_data(task)
    counts = np.bincount(task.dataset.train.labels, minlength=len(task.classes))
    scarce = (counts < RARE_BELOW_ROWS) | (counts < RARE_BELOW_SHARE * counts.max())
    if rare := [f"{task.classes.names[k]} ({counts[k]:,})" for k in np.flatnonzero(scarce)]:
        yield (
            f"Rare class, with its training rows: {listed(rare)}. Judge by PR AUC and the "
            "per-class figures, not by accuracy."
        )
    if results.collinear:
        yield (
            f"Collinear: {listed(results.collinear)} can be computed from earlier terms, and so "
            "got no estimate. Remove one column of each such set."
        )
    if is_no_better_than_the_baseline(results):
        advice = "" if task.config.exact else " Try more epochs, or another learning rate."
        yield (
            "The model is no better than the baseline, which guesses by class shares alone. "
            f"`logreg check` shows how each column is read.{advice}"
        )


def is_no_better_than_the_baseline(results: Results) -> bool:
    """Class weights spoil the log loss on purpose, so then only the ranking is judged."""
    loss, chance = results.metrics[results.headline]["log_loss"], results.baseline["log_loss"]
    may_be_luck = results.intervals.get("roc_auc", (1.0,))[0] <= 0.5
    if not (loss and chance) or results.task.config.loss.class_weight:
        return may_be_luck
    return loss >= chance or (may_be_luck and loss > (1 - LEAST_GAIN) * chance)
