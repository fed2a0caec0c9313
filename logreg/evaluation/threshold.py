"""Choosing the probability from which a row counts as positive."""

from typing import Literal

import numpy as np

from logreg.config.schema import Costs
from logreg.evaluation.scores import Ranking
from logreg.runtime.arrays import Floats


def best_threshold(ranking: Ranking, goal: Literal["f1", "youden"] | Costs) -> float:
    """Halfway between the last row that is flagged and the first that is not."""
    merit: Floats
    if isinstance(goal, Costs):
        merit = goal.false_negative * ranking.true - goal.false_positive * ranking.false
    else:
        merit = ranking.f1 if goal == "f1" else ranking.recall - ranking.false_rate
    best = int(np.argmax(np.append(0, merit)))
    edges = np.concatenate([[1.0], ranking.thresholds, [0.0]])
    return float((edges[best] + edges[best + 1]) / 2)
