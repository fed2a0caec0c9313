"""Everything that is known about a finished fit, as facts for the reports."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from logreg.arrays import Floats
from logreg.evaluation.checks import leaking_columns
from logreg.evaluation.intervals import Interval, intervals
from logreg.evaluation.metrics import Metrics, baseline, measure
from logreg.evaluation.scores import Scores
from logreg.fitting import Fit, out_of_fold
from logreg.strategies import Devices
from logreg.task import Task


@dataclass(frozen=True)
class Results:
    task: Task
    fit: Fit
    devices: Devices
    scores: dict[str, Scores]
    """By split. `cross_validation` holds the out-of-fold scores of all folds together."""
    fold_metrics: list[Metrics]
    leaks: list[str]

    @cached_property
    def metrics(self) -> dict[str, Metrics]:
        measured = {split: measure(scores) for split, scores in self.scores.items()}
        # Folds' models are calibrated differently, so their ranks are compared only within a fold.
        for name in ("roc_auc", "pr_auc") if self.fold_metrics else ():
            values = [value for fold in self.fold_metrics if (value := fold[name]) is not None]
            measured["cross_validation"][name] = float(np.mean(values)) if values else None
        return measured

    @property
    def headline(self) -> str:
        """The most trustworthy split that there is."""
        return next(
            s for s in ("test", "cross_validation", "validation", "train") if s in self.scores
        )

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        return intervals(self.scores[self.headline], self.metrics[self.headline])

    @cached_property
    def baseline(self) -> Metrics:
        return baseline(self.scores[self.headline], self.scores["train"])

    @cached_property
    def terms(self) -> list[str]:
        """Bias last, as in the coefficients."""
        return [*self.task.encoder.terms(), "intercept"]

    @cached_property
    def estimates(self) -> Floats:
        """The coefficients in the columns' own units."""
        return own_units(self.fit.predictor.coefficients, *self.task.encoder.units())

    @property
    def separated(self) -> list[str]:
        inference = self.fit.inference
        return self._named(inference.separated.any(axis=0)) if inference else []

    @property
    def collinear(self) -> list[str]:
        return self._named(self.fit.inference.collinear) if self.fit.inference else []

    def _named(self, chosen: Any) -> list[str]:
        return [self.terms[index] for index in np.flatnonzero(chosen)]

    def document(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        fit, classes = self.fit, self.task.classes
        document: dict[str, Any] = {
            "classes": classes.values,
            "positive": None if classes.positive is None else classes.values[classes.positive],
            "features": self.task.encoder.width,
            "rows": {split: len(rows) for split, rows in self.task.dataset.splits.items()},
            "fit": {
                "objective": fit.objective,
                "l2": fit.penalty.l2,
                "l1": fit.penalty.l1,
                "converged": fit.converged,
                "separation": self.separated,
                "collinear": self.collinear,
                "threshold": None if classes.positive is None else fit.predictor.threshold,
                "iterations" if self.task.config.exact else "epochs": fit.steps,
                **({} if fit.best_epoch is None else {"best_epoch": fit.best_epoch}),
                "seconds": fit.seconds,
                "device": str(self.devices),
            },
            **self.metrics,
            "headline": {
                "split": self.headline,
                "intervals": self.intervals,
                "baseline": self.baseline,
            },
        }
        if fit.inference and fit.inference.statistics:
            document["inference"] = fit.inference.statistics
        return document


def own_units(coefficients: Floats, centres: Floats, spreads: Floats) -> Floats:
    kernel = coefficients[:, :-1] / spreads
    return np.concatenate([kernel, coefficients[:, -1:] - kernel @ centres[:, None]], axis=1)


def evaluate_fit(task: Task, fit: Fit, devices: Devices) -> Results:
    splits, matrices, table = task.dataset.splits, task.matrices, task.dataset.source.table
    scores = {name: Scores.of(fit.predictor, rows, matrices[name]) for name, rows in splits.items()}
    count = task.config.evaluation.folds
    by_fold = out_of_fold(task, task.config, count, devices, fit.steering) if count else []
    if by_fold:
        scores["cross_validation"] = Scores.joined(by_fold)
    leaks = leaking_columns(splits["train"], table) if table else []
    return Results(task, fit, devices, scores, [*map(measure, by_fold)], leaks)
