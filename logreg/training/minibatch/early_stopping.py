"""Remembering the best epoch, and deciding when patience has run out."""

from dataclasses import dataclass

from logreg.config.schema import EarlyStopping
from logreg.runtime.arrays import Floats


@dataclass(frozen=True)
class Best:
    epoch: int
    score: float
    """Lower is better."""
    coefficients: Floats


def best_so_far(
    best: Best | None,
    rule: EarlyStopping,
    epoch: int,
    metrics: dict[str, float],
    coefficients: Floats,
) -> Best:
    score = metrics[rule.monitor] * (-1 if rule.monitor.endswith("accuracy") else 1)
    if best is None or score < best.score - rule.min_delta:
        return Best(epoch, score, coefficients)
    return best


def out_of_patience(best: Best, rule: EarlyStopping, epoch: int) -> bool:
    return epoch - best.epoch >= max(rule.patience, 1)
