"""A model's probabilities beside the true classes, and the counts that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from logreg.arrays import Array, Floats, Integers
from logreg.data.dataset import Rows
from logreg.matrices import Matrix, by_row
from logreg.model.predictor import Predictor
from logreg.parallel import in_threads
from logreg.spill import is_spilling, spilled


@dataclass(frozen=True)
class Ranking:
    """One class against the rest, at every distinct threshold from the highest down."""

    surprises: Floats
    """Each threshold's negated logarithm."""
    true: Array
    false: Array
    """The weight of the class's own rows, and of the others, at or above each threshold."""

    @classmethod
    def of(cls, log_probabilities: Floats, is_own: Array, weights: Floats) -> Self:
        # Positive floats sort as their bits do, and the unused sign bit makes room for the class.
        # That spares an argsort, which takes ten times as long.
        keys = np.abs(log_probabilities).view(np.uint64)
        keys <<= 1
        keys |= is_own
        if weights.min() < weights.max():
            weights = spilled(weights[keys.argsort()])
        keys.sort()
        is_own = (keys & 1).astype(bool)
        keys >>= 1
        last = np.append(keys[1:] != keys[:-1], True)
        true, false = (spilled(np.cumsum(weights * rows)[last]) for rows in (is_own, ~is_own))
        return cls(spilled(keys.view(np.float64)[last]), true, false)

    def places(self, log_probabilities: Floats) -> Integers:
        """Each row's position among the thresholds. Sorted look-ups miss the cache less."""
        order, places = np.argsort(-log_probabilities), np.empty(len(log_probabilities), np.intp)
        places[order] = np.searchsorted(self.surprises, -log_probabilities[order])
        return places

    def at(self, places: Integers) -> Self:
        """Only these thresholds, of which the last must be the lowest."""
        return type(self)(self.surprises[places], self.true[places], self.false[places])

    @property
    def thresholds(self) -> Floats:
        return by_row(lambda surprises: np.exp(-surprises), self.surprises)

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
        return by_row(lambda true, false: true / np.maximum(true + false, 1e-300), *self._counts)

    @property
    def f1(self) -> Floats:
        return by_row(lambda true, false: 2 * true / (true + false + self.true[-1]), *self._counts)

    @cached_property
    def roc_auc(self) -> float:
        true, false = self._counts
        steps = np.diff(false)
        area = true[0] * false[0] + steps @ true[1:] + steps @ true[:-1]
        return float(area / (2 * true[-1] * false[-1]))

    @cached_property
    def pr_auc(self) -> float:
        """Average precision."""
        true, precision = self.true, self.precision
        return float((true[0] * precision[0] + np.diff(true) @ precision[1:]) / true[-1])

    @property
    def _counts(self) -> tuple[Array, Array]:
        return self.true, self.false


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
        weights = np.broadcast_to(1.0, len(rows)) if rows.weights is None else rows.weights
        predicted = by_row(lambda piece: predictor.decide(np.exp(piece)).astype(np.int32), logs)
        return cls(logs, predicted, rows.labels, weights, rows.units, predictor.classes.positive)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(name: str) -> Array:
            return spilled(np.concatenate([getattr(part, name) for part in parts]))

        groups = None if parts[0].groups is None else join("groups")
        logs, predicted = join("log_probabilities"), join("predicted")
        return cls(logs, predicted, join("labels"), join("weights"), groups, parts[0].positive)

    @cached_property
    def losses(self) -> Floats:
        return by_row(lambda *piece: -of_class(*piece), self.log_probabilities, self.labels)

    @cached_property
    def squared_errors(self) -> Floats:
        """Each row's Brier score: of the positive class alone, or summed over several classes."""

        def errors(logs: Floats, losses: Floats) -> Floats:
            own = np.exp(-losses)
            total = np.exp(2 * logs).sum(axis=1) - own**2 + (1 - own) ** 2
            return np.asarray(total if self.positive is None else total / 2)

        return by_row(errors, self.log_probabilities, self.losses)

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

        def ranking(k: int) -> Ranking:
            return Ranking.of(self.log_probabilities[:, k], self.labels == k, self.weights)

        rankings = in_threads(ranking, self.judged, at_once=1 if is_spilling() else None)
        return {k: each for k, each in zip(self.judged, rankings, strict=True) if each.is_defined}


def of_class(values: Floats, classes: Integers) -> Floats:
    """Each row's value for its own entry in `classes`."""
    return np.asarray(values[np.arange(len(classes)), classes])
