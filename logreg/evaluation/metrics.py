"""The figures in `metrics.json`. With several classes, those of one class are macro averages."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from logreg.evaluation.scores import Scores, of_class
from logreg.runtime.arrays import Floats, Integers

CALIBRATION_BINS, TOP_5_FROM = 10, 20
Z = 1.959963984540054

Metrics = dict[str, float | None]


@dataclass(frozen=True)
class PerClass:
    """NaN where undefined."""

    rows: Floats
    precision: Floats
    recall: Floats
    f1: Floats


@dataclass(frozen=True)
class Calibration:
    """In bins of equal size: the mean probability, and the observed share with its interval."""

    expected: Floats
    observed: Floats
    low: Floats
    high: Floats


def per_class(scores: Scores) -> PerClass:
    hits, true, predicted = scores.confusion.diagonal(), *map(scores.confusion.sum, (1, 0))
    with np.errstate(invalid="ignore"):
        return PerClass(true, hits / predicted, hits / true, 2 * hits / (true + predicted))


def _mean(scores: Scores, values: Floats) -> float:
    (total,) = scores.team.sum(np.einsum("i,i", values, scores.weights))
    return float(total / scores.confusion.sum())


def _macro(scores: Scores, name: str) -> float:
    """Over the classes that occur or are predicted. Among several, an undefined figure counts 0."""
    table = per_class(scores)
    if scores.positive is not None:
        return float(getattr(table, name)[scores.positive])
    return float(np.nan_to_num(getattr(table, name))[~np.isnan(table.f1)].mean())


def _ranked(scores: Scores, name: str) -> float:
    values = [getattr(ranking, name) for ranking in scores.rankings.values()]
    return float(np.mean(values)) if values else np.nan


METRICS: dict[str, Callable[[Scores], float]] = {
    "accuracy": lambda scores: scores.confusion.trace() / scores.confusion.sum(),
    "log_loss": lambda scores: _mean(scores, scores.losses),
    "roc_auc": lambda scores: _ranked(scores, "roc_auc"),
    "pr_auc": lambda scores: _ranked(scores, "pr_auc"),
    "f1": lambda scores: _macro(scores, "f1"),
    "precision": lambda scores: _macro(scores, "precision"),
    "recall": lambda scores: _macro(scores, "recall"),
    "brier": lambda scores: _mean(scores, scores.squared_errors),
}


OF_TWO_CLASSES: dict[str, Callable[[Scores], float]] = {
    "sensitivity": METRICS["recall"],
    "specificity": lambda scores: per_class(scores).recall[1 - scores.judged[0]],
    "calibration_intercept": lambda scores: scores.recalibration[0].value,
    "calibration_slope": lambda scores: scores.recalibration[1].value,
}


def _top_5(scores: Scores) -> float:
    """Ties go to the earlier class, as they do in a prediction."""

    def is_among(logs: Floats, labels: Integers) -> Floats:
        own, earlier = of_class(logs, labels)[:, None], np.arange(logs.shape[1]) < labels[:, None]
        above = np.count_nonzero((logs > own) | ((logs == own) & earlier), axis=1)
        return np.asarray(above < 5, float)

    return _mean(scores, scores.storage.by_row(is_among, scores.log_probabilities, scores.labels))


def measure(scores: Scores) -> Metrics:
    metrics = METRICS | ({} if scores.positive is None else OF_TWO_CLASSES)
    metrics |= {"top_5_accuracy": _top_5} if len(scores.confusion) >= TOP_5_FROM else {}
    with np.errstate(all="ignore"):
        values = {name: float(metric(scores)) for name, metric in metrics.items()}
    return {name: value if np.isfinite(value) else None for name, value in values.items()}


def over_folds(joined: Scores, folds: list[Scores]) -> Metrics:
    """Folds' models are calibrated differently, so their ranks are compared only within a fold."""
    metrics = measure(joined)
    for name in ("roc_auc", "pr_auc"):
        values = [_ranked(fold, name) for fold in folds if fold.rankings]
        metrics[name] = float(np.mean(values)) if values else None
    return metrics


def baseline(scores: Scores, train: Scores) -> Metrics:
    """The same figures for a model that knows only how common each class was in training."""
    shares = train.confusion.sum(axis=1) / train.confusion.sum()
    logs = np.broadcast_to(np.log(np.maximum(shares, 1e-300)), (len(shares), len(shares)))
    majority, classes = np.full(len(shares), shares.argmax()), np.arange(len(shares))
    # One row for each class, weighted by its rows, gives the same sums.
    weights = scores.confusion.sum(axis=1)
    return measure(Scores(logs, majority, classes, weights, None, scores.positive))


def calibration(scores: Scores) -> Calibration:
    """Of the positive class, or with several classes of the predicted one."""
    positive, labels = scores.positive, scores.labels
    shown = scores.predicted if positive is None else np.broadcast_to(positive, len(labels))
    by_row = scores.storage.by_row
    chances = by_row(lambda *piece: np.exp(of_class(*piece)), scores.log_probabilities, shown)
    count = min(CALIBRATION_BINS, max(len(chances) // 15, 2))
    bins = by_row(np.quantile(chances, np.arange(1, count) / count).searchsorted, chances)
    totals = np.bincount(bins, scores.weights)
    filled = totals > 0
    sizes = (
        totals
        if scores.are_counted
        else totals**2 / np.maximum(np.bincount(bins, scores.weights**2), 1e-300)
    )
    means = (np.bincount(bins, scores.weights * v)[filled] for v in (chances, labels == shown))
    expected, observed = (mean / totals[filled] for mean in means)
    return Calibration(expected, observed, *wilson(observed, sizes[filled].astype(float)))


def wilson(share: float | Floats, size: float | Floats) -> tuple[Floats, Floats]:
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * np.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return np.maximum(centre - half, 0), np.minimum(centre + half, 1)
