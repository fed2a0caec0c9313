"""95% intervals for held-out metrics, from each row's influence on them.

Rows of one group count as one draw. A share gets Wilson's interval at the sample size that its
variance implies, which stays inside 0 to 1 and has a width even at 100%.
"""

from functools import partial

import numpy as np

from logreg.evaluation.metrics import Metrics, Z, per_class, wilson
from logreg.evaluation.scores import Scores
from logreg.runtime.arrays import Floats, Integers
from logreg.runtime.threads import ahead, thread_count

type Interval = tuple[float, float]


def intervals(scores: Scores, metrics: Metrics) -> dict[str, Interval]:
    counts = np.bincount(
        scores.labels, scores.weights if scores.are_counted else None, len(scores.confusion)
    )
    rarest, total = int(counts[counts > 0].min()), scores.weights.sum()
    result: dict[str, Interval] = {}

    def variance(influences: Floats) -> float:
        parts = influences * scores.weights
        if scores.are_counted and scores.groups is None:
            return float(parts @ influences)
        draws = parts if scores.groups is None else np.bincount(scores.groups, parts)
        return float(draws @ draws)

    def share(name: str, influences: Floats | None, size: float) -> None:
        if (value := metrics[name]) is not None:
            spread = 0.0 if influences is None else variance(influences)
            has_spread = spread > 1e-20 and 0 < value < 1
            low, high = wilson(value, value * (1 - value) / spread if has_spread else size)
            result[name] = float(low), float(high)

    correct = scores.labels == scores.predicted
    share("accuracy", (correct - (metrics["accuracy"] or 0)) / total, scores.count)
    for name, values in (("log_loss", scores.losses), ("brier", scores.squared_errors)):
        if (mean := metrics[name]) and len(values) > 1:
            # On the log scale, because a few confident mistakes skew the mean upward.
            factor = float(np.exp(Z * np.sqrt(variance((values - mean) / total)) / mean))
            result[name] = mean / factor, mean * factor
    share("roc_auc", _auc_influences(scores), rarest)
    judged = np.isin(scores.labels, scores.judged)
    draws = (
        counts[scores.judged].sum()
        if scores.groups is None
        else len(np.unique(scores.groups[judged]))
    )
    share("pr_auc", None, float(draws))
    share("f1", _f1_influences(scores), rarest)
    return result


def _auc_influences(scores: Scores) -> Floats:
    """DeLong's: the share of the other side that a row outranks, less the AUC."""

    def influences(k: int, logs: Floats, labels: Integers) -> Floats:
        places = (ranking := scores.rankings[k]).places(logs)
        false, true = (
            (counts[places] + np.where(places, counts[places - 1], 0)) / (2 * counts[-1])
            for counts in (ranking.false, ranking.true)
        )
        own = (1 - false - ranking.roc_auc) / ranking.true[-1]
        other = (true - ranking.roc_auc) / ranking.false[-1]
        return np.asarray(np.where(labels == k, own, other))

    def of_class(k: int) -> Floats:
        own = scores.log_probabilities[:, k], scores.labels
        return scores.storage.by_row(partial(influences, k), *own)

    each = ahead(of_class, scores.rankings, min(len(scores.rankings), thread_count()))
    return np.asarray(sum(each, np.zeros(len(scores.labels))) / max(len(scores.rankings), 1))


def _f1_influences(scores: Scores) -> Floats:
    f1, sizes = per_class(scores).f1, scores.confusion.sum(axis=0) + scores.confusion.sum(axis=1)
    counted = np.isin(np.arange(len(f1)), scores.judged) & (sizes > 0)
    unit = np.divide(counted / max(counted.sum(), 1), sizes, out=np.zeros(len(f1)), where=counted)
    cost = np.nan_to_num(f1) * unit
    by_outcome = 2 * np.diag(unit) - cost[:, None] - cost
    return scores.storage.by_row(lambda *pair: by_outcome[pair], scores.labels, scores.predicted)
