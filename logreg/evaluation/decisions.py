"""What acting on the model would do: at each threshold, in each subgroup, and when it is wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from logreg.evaluation.metrics import Metrics, measure
from logreg.evaluation.scores import Ranking, Scores
from logreg.features.terms import BLANK
from logreg.runtime.arrays import Floats

THRESHOLDS = np.arange(1, 100) / 100
FLAGGED_SHARES = (0.01, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
MOST_CONFUSIONS, MOST_SUBGROUPS = 5, 50


@dataclass(frozen=True)
class Confusion:
    label: int
    predicted: int
    rows: float
    share: float
    """Of the true class's rows."""


def at_thresholds(ranking: Ranking, thresholds: Floats = THRESHOLDS) -> pd.DataFrame:
    """Net benefit is the share of true positives, less that of false ones times t / (1 − t)."""
    with np.errstate(all="ignore"):
        flagged = np.searchsorted(ranking.losses, -np.log(thresholds), "right")
        true, false = (np.where(flagged, c[flagged - 1], 0) for c in (ranking.true, ranking.false))
        positives, negatives, odds = (
            ranking.true[-1],
            ranking.false[-1],
            thresholds / (1 - thresholds),
        )
        total = positives + negatives
        table = {
            "threshold": thresholds,
            "recall": true / positives,
            "precision": true / (true + false),
        }
        table |= {"specificity": 1 - false / negatives, "flagged": true + false}
        table |= {
            "flagged_share": (true + false) / total,
            "net_benefit": (true - false * odds) / total,
        }
    return pd.DataFrame(table | {"net_benefit_of_all": (positives - negatives * odds) / total})


def at_some_thresholds(ranking: Ranking, in_use: float) -> pd.DataFrame:
    """Round ones that flag a range of shares of the rows, and the one in use."""
    flagged = ranking.true + ranking.false
    places = np.searchsorted(flagged, np.array(FLAGGED_SHARES) * flagged[-1])
    rounded = {float(f"{value:.2g}") for value in np.exp(-ranking.losses[places])}
    return at_thresholds(ranking, np.array(sorted(rounded - {0, 1} | {in_use}, reverse=True)))


def largest_confusions(scores: Scores) -> list[Confusion]:
    counts = scores.confusion * (1 - np.eye(len(scores.confusion)))
    cells = np.unravel_index(
        np.argsort(-counts, axis=None, kind="stable")[:MOST_CONFUSIONS], counts.shape
    )
    return [
        Confusion(label, predicted, rows, rows / scores.confusion[label].sum())
        for label, predicted in np.transpose(cells).tolist()
        if (rows := counts[label, predicted])
    ]


def by_subgroup(scores: Scores) -> dict[str, dict[str, Metrics]]:
    """By column and level: the commonest levels, in the order of their rows."""

    def of_column(levels: pd.Categorical) -> dict[str, Metrics]:
        sizes, names = np.bincount(levels.codes + np.intp(1)), [BLANK, *levels.categories]
        commonest = [k for k in np.argsort(-sizes, kind="stable")[:MOST_SUBGROUPS] if sizes[k]]
        parts = {names[k]: scores.where(levels.codes == k - 1) for k in commonest}
        return {name: {"rows": part.count} | measure(part) for name, part in parts.items()}

    return {name: of_column(levels) for name, levels in scores.subgroups.items()}
