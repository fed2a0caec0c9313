"""Choosing the probability from which a row counts as positive."""

from typing import Literal

import numpy as np

from logreg.config.schema import Costs, Floor
from logreg.evaluation.scores import Ranking
from logreg.runtime.arrays import Floats


def best_threshold(ranking: Ranking, goal: Literal["f1", "youden"] | Costs | Floor) -> float:
    """Halfway between the last row that is flagged and the first that is not."""
    merit: Floats
    if isinstance(goal, Costs):
        merit = goal.false_negative * ranking.true - goal.false_positive * ranking.false
    elif isinstance(goal, Floor) and goal.recall:
        merit = (ranking.recall >= goal.recall * (1 - 1e-12)) * 1.0
    elif isinstance(goal, Floor):  # If no threshold is that precise, the most precise one.
        reaches = ranking.precision >= min(goal.precision or 1, ranking.precision.max())
        merit = ranking.recall * reaches
    else:
        merit = ranking.f1 if goal == "f1" else ranking.recall - ranking.false_rate
    best = int(np.argmax(np.append(0, merit)))
    edges = np.concatenate([[1.0], ranking.thresholds, [0.0]])
    return float((edges[best] + edges[best + 1]) / 2)
