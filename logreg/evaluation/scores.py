"""A model's probabilities beside the true classes, and the counts that follow from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from logreg.data.dataset import Rows
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.recalibration import Estimate, recalibrated
from logreg.matrices import Matrix
from logreg.runtime.arrays import Array, Floats, Integers, Mask
from logreg.runtime.storage import MEMORY, Storage
from logreg.runtime.team import ALONE, Team
from logreg.runtime.threads import in_threads

CACHED_THRESHOLDS = 2**12
MOST_IN_FLOAT64 = 2**24
"""Rows × classes. Larger scores are kept in float32, and their rankings only as corners."""


@dataclass(frozen=True)
class Ranking:
    """One class against the rest, if all rows at or above a threshold are flagged as that class.

    Each array has an entry for every distinct probability, from the highest down.
    """

    losses: Floats
    """−log of each threshold, which rises, and keeps tiny probabilities apart."""
    true: Array
    """True positives: the weight of the class's own rows that are flagged."""
    false: Array
    """False positives."""
    storage: Storage = MEMORY

    @classmethod
    def of(
        cls,
        log_probabilities: Floats,
        is_own: Array,
        weights: Floats,
        storage: Storage,
        team: Team = ALONE,
    ) -> Self:
        """Each argument has shape (rows,). Rows of equal probability share a threshold.

        Positive floats sort as their bits do, so the loss shifted left by one, with the class in
        the freed bit, is one key. Sorting those is ten times as fast as an argsort.
        """
        keys = np.abs(log_probabilities, dtype=np.float64).view(np.uint64)
        keys <<= 1
        keys |= is_own
        ends = np.array([weights.min(), weights.max()]) if len(weights) else np.zeros(0)
        keys, ends = team.all_joined([keys, ends])
        if ends.min() < ends.max():
            weights = storage.kept(team.joined(weights)[keys.argsort()])
        else:
            weights = np.broadcast_to(ends[0], len(keys))
        keys.sort()
        is_own = (keys & 1).astype(bool)
        keys >>= 1
        last = np.append(keys[1:] != keys[:-1], True)
        true, false = (storage.kept(np.cumsum(weights * rows)[last]) for rows in (is_own, ~is_own))
        return cls(storage.kept(keys.view(np.float64)[last]), true, false, storage)

    def places(self, log_probabilities: Floats) -> Integers:
        """Each row's position among the thresholds. Sorted look-ups miss the cache less."""
        if len(self.losses) < CACHED_THRESHOLDS:
            return np.searchsorted(self.losses, -log_probabilities)
        order, places = np.argsort(-log_probabilities), np.empty(len(log_probabilities), np.intp)
        places[order] = np.searchsorted(self.losses, -log_probabilities[order])
        return places

    def at(self, places: Integers) -> Self:
        """Only these thresholds, of which the last must be the lowest."""
        return type(self)(self.losses[places], self.true[places], self.false[places])

    def corners(self) -> Self:
        """The thresholds that flag more of the class, and those just above. No area changes."""
        rises = np.diff(self.true, prepend=0) > 0
        return self.at(np.flatnonzero(rises | np.append(rises[1:], True)))

    @property
    def thresholds(self) -> Floats:
        return self.storage.by_row(lambda losses: np.exp(-losses), self.losses)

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
        return self.storage.by_row(lambda tp, fp: tp / np.maximum(tp + fp, 1e-300), *self._counts)

    @property
    def f1(self) -> Floats:
        return self.storage.by_row(lambda tp, fp: 2 * tp / (tp + fp + self.true[-1]), *self._counts)

    @cached_property
    def roc_auc(self) -> float:
        """The area under recall against the false positive rate, by the trapezoid rule."""
        true, false = self._counts
        steps = np.diff(false)
        area = true[0] * false[0] + steps @ true[1:] + steps @ true[:-1]
        return float(area / (2 * true[-1] * false[-1]))

    @cached_property
    def pr_auc(self) -> float:
        """Average precision: Σ precision · Δ recall."""
        true, precision = self.true, self.precision
        return float((true[0] * precision[0] + np.diff(true) @ precision[1:]) / true[-1])

    def lift(self, shares: Floats) -> Floats:
        """Recall over the share of rows, where these shares of the top rows are flagged."""
        flagged = np.append(0, self.true + self.false)
        found = np.interp(shares, flagged / flagged[-1], np.append(0, self.recall))
        return np.asarray(found / shares)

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
    storage: Storage = MEMORY
    are_counted: bool = False
    subgroups: dict[str, pd.Categorical] = field(default_factory=dict)
    team: Team = ALONE
    """If these are one worker's share of the rows. They then serve only `measure`."""

    @classmethod
    def of(
        cls, predictor: Predictor, rows: Rows, matrix: Matrix | None = None, whole: bool = True
    ) -> Self:
        is_large = (count := len(predictor.classes)) > 2 and count * len(rows) > MOST_IN_FLOAT64
        matrix = matrix or predictor.encoder.matrix(rows.inputs)
        logs = predictor.of_matrix(matrix, np.float32 if is_large else np.float64)
        if (share := rows.share).is_whole:
            return cls.of_logs(predictor, rows, logs)
        if whole:
            return cls.of_logs(predictor, rows, rows.storage.kept(share.joined(logs)))
        own = replace(rows, groups=None, copies=None).take(share.span)
        return replace(cls.of_logs(predictor, own, logs), team=share.team)

    @classmethod
    def of_logs(cls, predictor: Predictor, rows: Rows, logs: Floats) -> Self:
        weights = np.broadcast_to(1.0, len(rows)) if rows.weights is None else rows.weights
        predicted = rows.storage.by_row(lambda p: predictor.decide(np.exp(p)).astype("i4"), logs)
        positive = predictor.classes.positive
        subgroups = dict(rows.subgroups.columns) if rows.subgroups else {}
        by_row = logs, predicted, rows.labels, weights, rows.units
        return cls(*by_row, positive, rows.storage, rows.are_counted, subgroups)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        def join(name: str) -> Array:
            return parts[0].storage.kept(np.concatenate([getattr(part, name) for part in parts]))

        groups = None if parts[0].groups is None else join("groups")
        logs, predicted = join("log_probabilities"), join("predicted")
        by_row = logs, predicted, join("labels"), join("weights"), groups
        first, joined = parts[0], pd.api.types.union_categoricals
        subgroups = {
            name: joined([part.subgroups[name] for part in parts]) for name in first.subgroups
        }
        return cls(*by_row, first.positive, first.storage, first.are_counted, subgroups)

    def where(self, chosen: Mask) -> Self:
        by_row = self.log_probabilities, self.predicted, self.labels, self.weights, self.groups
        kept: Any = (None if array is None else array[chosen] for array in by_row)
        return type(self)(*kept, self.positive, self.storage, self.are_counted)  # type: ignore[call-arg]

    @property
    def count(self) -> int:
        """Of the rows that these stand for."""
        return round(self.weights.sum()) if self.are_counted else len(self.labels)

    @cached_property
    def recalibration(self) -> tuple[Estimate, Estimate]:
        """The calibration intercept and slope, of two classes."""
        if self.positive is None:
            return Estimate(), Estimate()
        by_row = self.log_probabilities, self.labels, self.weights, self.positive
        return recalibrated(*by_row, False, self.team), recalibrated(*by_row, True, self.team)

    @cached_property
    def losses(self) -> Floats:
        return self.storage.by_row(lambda *p: -of_class(*p), self.log_probabilities, self.labels)

    @cached_property
    def squared_errors(self) -> Floats:
        """Each row's Brier score: of the positive class alone, or summed over several classes."""

        def errors(logs: Floats, losses: Floats) -> Floats:
            own = np.exp(-losses)
            total = np.exp(2 * logs, dtype=np.float64).sum(axis=1) - own**2 + (1 - own) ** 2
            return np.asarray(total if self.positive is None else total / 2)

        return self.storage.by_row(errors, self.log_probabilities, self.losses)

    @cached_property
    def confusion(self) -> Array:
        """True classes down, predicted classes across."""
        count = self.log_probabilities.shape[1]
        cells = np.bincount(self.labels * count + self.predicted, self.weights, count**2)
        return np.asarray(self.team.sum(cells.astype(float))[0]).reshape(count, count)

    @property
    def judged(self) -> list[int]:
        """The classes that metrics describe: the positive one of two, or else all."""
        everything = list(range(self.log_probabilities.shape[1]))
        return everything if self.positive is None else [self.positive]

    @cached_property
    def rankings(self) -> dict[int, Ranking]:
        """For those judged classes that have rows of their own and others."""

        def ranking(k: int) -> Ranking:
            own = self.log_probabilities[:, k], self.labels == k
            whole = Ranking.of(*own, self.weights, self.storage, self.team)
            return whole.corners() if self.log_probabilities.dtype == np.float32 else whole

        with self.team.in_step():
            rankings = in_threads(ranking, self.judged, 1 if self.storage.on_disk else None)
        return {k: each for k, each in zip(self.judged, rankings, strict=True) if each.is_defined}


def of_class(values: Floats, classes: Integers) -> Floats:
    """Each row's value for its own entry in `classes`."""
    return np.asarray(values[np.arange(len(classes)), classes], np.float64)
