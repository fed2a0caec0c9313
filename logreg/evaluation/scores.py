"""A model's probabilities beside the true classes, and the counts that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logreg.arrays import Array, Floats, Integers
from logreg.data.dataset import Rows
from logreg.matrices import Matrix
from logreg.model.predictor import Predictor


@dataclass(frozen=True)
class Ranking:
    """One class against the rest, at every distinct threshold from the highest down."""

    thresholds: Floats
    true: Array
    false: Array
    """The weight of the class's own rows, and of the others, at or above each threshold."""
    places: Integers
    """Each row's position among the thresholds."""

    @classmethod
    def of(cls, log_probabilities: Floats, is_own: Array, weights: Floats) -> Self:
        negated, places = np.unique(-log_probabilities, return_inverse=True)
        true, false = (np.cumsum(np.bincount(places, weights * rows)) for rows in (is_own, ~is_own))
        return cls(np.exp(-negated), true, false, places)

    @property
    def is_defined(self) -> bool:
        return bool(self.true[-1] and self.false[-1])

    @property
    def recall(self) -> Floats:
        return np.asarray(self.true / self.true[-1])

    @property
    def false_rate(self) -> Floats:
        return np.asarray(self.false / self.false[-1])

    @property
    def precision(self) -> Floats:
        return np.asarray(self.true / np.maximum(self.true + self.false, 1e-300))

    @property
    def f1(self) -> Floats:
        return np.asarray(2 * self.true / (self.true + self.false + self.true[-1]))

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(np.append(0, self.recall), np.append(0, self.false_rate)))

    @property
    def pr_auc(self) -> float:
        """Average precision."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)


@dataclass(frozen=True)
class Scores:
    log_probabilities: Floats
    """Shape (rows, classes)."""
    predicted: Integers
    labels: Integers
    weights: Floats
    groups: Integers | None
    positive: int | None

    @classmethod
    def of(cls, predictor: Predictor, rows: Rows, matrix: Matrix | None = None) -> Self:
        logs = predictor.of_matrix(matrix or predictor.encoder.matrix(rows.inputs))
        weights = np.ones(len(rows)) if rows.weights is None else rows.weights
        predicted = predictor.decide(np.exp(logs))
        return cls(logs, predicted, rows.labels, weights, rows.groups, predictor.classes.positive)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(name: str) -> Array:
            return np.concatenate([getattr(part, name) for part in parts])

        groups = None if parts[0].groups is None else join("groups")
        logs, predicted = join("log_probabilities"), join("predicted")
        return cls(logs, predicted, join("labels"), join("weights"), groups, parts[0].positive)

    @cached_property
    def probabilities(self) -> Floats:
        return np.exp(self.log_probabilities)

    @cached_property
    def losses(self) -> Floats:
        return -np.take_along_axis(self.log_probabilities, self.labels[:, None], axis=1)[:, 0]

    @cached_property
    def confusion(self) -> Array:
        """True classes down, predicted classes across."""
        count = self.log_probabilities.shape[1]
        cells = np.bincount(self.labels * count + self.predicted, self.weights, count**2)
        return cells.reshape(count, count)

    @property
    def judged(self) -> list[int]:
        """The classes that metrics describe: the positive one of two, or else all."""
        everything = list(range(self.log_probabilities.shape[1]))
        return everything if self.positive is None else [self.positive]

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        """For those judged classes that have rows of their own and others."""
        rankings = {
            k: Ranking.of(self.log_probabilities[:, k], self.labels == k, self.weights)
            for k in self.judged
        }
        return {k: ranking for k, ranking in rankings.items() if ranking.is_defined}
