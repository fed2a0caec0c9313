"""How far the probabilities of two classes are off, by a logistic regression on their log-odds."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from logreg.runtime.arrays import Floats, Integers
from logreg.runtime.team import Team
from logreg.runtime.threads import in_threads, spans

MOST_STEPS, SETTLED, PIECE_ROWS = 30, 1e-5, 2**16


@dataclass(frozen=True)
class Estimate:
    value: float = np.nan
    error: float = np.nan


def recalibrated(
    logs: Floats, labels: Integers, weights: Floats, positive: int, slope: bool, team: Team
) -> Estimate:
    """The `slope`, where 1 is right; or else the intercept at a slope of 1, where 0 is right.

    `logs` are the log-probabilities. NaN where there is no finite value.
    """

    def sums(span: slice) -> Floats:
        """The gradient beside the Hessian."""
        odds = logs[span, positive] - logs[span, 1 - positive]
        p = special.expit(guess[0] + guess[1] * odds)
        first, second = (
            weights[span] * (p - (labels[span] == positive)),
            weights[span] * p * (1 - p),
        )
        mixed = second @ odds
        return np.array(
            [[first.sum(), second.sum(), mixed], [first @ odds, mixed, second * odds @ odds]]
        )

    guess, free = np.array([0.0, 1.0]), 1 + slope
    for _ in range(MOST_STEPS):
        own = np.sum(in_threads(sums, spans(len(labels), PIECE_ROWS)), axis=0)
        total = team.sum(own)[0][:free, : free + 1]
        if not np.linalg.det(total[:, 1:]) > 1e-12 * np.prod(total[:, 1:].diagonal()) > 0:
            break
        step = (inverse := np.linalg.inv(total[:, 1:])) @ total[:, 0]
        longest = (
            (0.5 * abs(guess[1]) + 1e-3) / abs(step[1] + 1e-300)
            if slope
            else 2 / abs(step[0] + 1e-300)
        )
        guess[:free] -= step * min(longest, 1)
        if np.abs(step).max() < SETTLED:
            mean = np.divide(*team.sum(weights.sum(), len(weights)))
            return Estimate(float(guess[free - 1]), float(np.sqrt(inverse[-1, -1] * mean)))
    return Estimate()
