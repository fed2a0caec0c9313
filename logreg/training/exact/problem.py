"""The objective on a set of rows. The solver reaches the data only through its sums."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from logreg.arrays import Array, Floats, Integers, Namespace, Tensor
from logreg.errors import DataError
from logreg.matrices import Block, Matrix, Sums, by_row, logits_of
from logreg.model.objective import Penalty, one_hot
from logreg.spill import spilled
from logreg.strategies.team import ALONE, Team
from logreg.training.exact import row_terms
from logreg.training.exact.row_terms import RowTerm

FLOAT32_FROM_ENTRIES = 2**20
"""On less data, float64 costs no more time, and saves the change of precision."""


class Summer(Protocol):
    """Adds up a `RowTerm` somewhere other than in this process's NumPy."""

    def __call__(
        self, term: RowTerm, coefficients: Floats, rows: "WeightedRows"
    ) -> tuple[Any, ...]: ...


def block_sums(
    xp: Namespace, term: RowTerm, block: Any, coefficients: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, ...]:
    logits = logits_of(block, coefficients)
    total, responses = term(xp, logits, targets, weights)
    if responses is None:
        return (total,)
    return total, block.rmatmul(responses), xp.sum(responses, axis=1, keepdims=True)


@dataclass(frozen=True)
class Origin:
    """Where a worker's rows are among all the training rows, which every worker can read."""

    numbers: Integers
    fetch: Callable[[Integers], Matrix]


@dataclass(frozen=True, eq=False)
class WeightedRows:
    matrix: Matrix
    labels: Integers
    weights: Floats
    """They sum to 1 for an objective that is a mean."""
    outputs: int
    summer: Summer | None = None
    team: Team = ALONE
    """Its other workers hold the other rows. Sums and sizes cover them all."""
    origin: Origin | None = None
    """Only in a team."""

    @cached_property
    def _counts(self) -> list[int]:
        return self.team.each(self.matrix.rows)

    @cached_property
    def count(self) -> int:
        return sum(self._counts)

    @cached_property
    def stored(self) -> int:
        return int(self.team.sum(self.matrix.stored)[0])

    @property
    def shape(self) -> tuple[int, int]:
        """Of the coefficients."""
        return self.outputs, self.matrix.width + 1

    @property
    def fast_type(self) -> Any:
        large = self.stored >= FLOAT32_FROM_ENTRIES
        return np.float32 if large and self.matrix.fits_float32 else np.float64

    @cached_property
    def class_shares(self) -> Floats:
        totals = self.by_class(self.weights)
        return np.asarray(totals / totals.sum())

    def by_class(self, values: Array) -> Floats:
        """The sum of the rows' values in each class."""
        own = np.bincount(self.labels, values, max(self.outputs, 2)).astype(np.float64)
        return np.asarray(self.team.sum(own)[0])

    def add_up(
        self, function: Callable[[slice, Block], Sums], outputs: int = 1, dtype: Any = np.float64
    ) -> Sums:
        return self.team.sum(*self.matrix.add_up(function, outputs, dtype))

    def gram(self, factors: Floats) -> Floats:
        return np.asarray(self.team.sum(self.matrix.gram(factors))[0])

    def targets(self, rows: slice, dtype: Any = np.float64) -> Floats:
        return np.asarray(one_hot(np, self.labels[rows], self.outputs, dtype))

    def sum(self, term: RowTerm, coefficients: Floats, dtype: Any = np.float64) -> tuple[Any, Any]:
        """One pass: the term's total, and R · [X, 1] if it has responses."""
        stored = self.matrix.scaled(coefficients)

        def on_host(rows: slice, block: Block) -> tuple[Tensor, ...]:
            weights = self.weights[rows].astype(dtype, copy=False)
            sums = block_sums(np, term, block, stored, self.targets(rows, dtype), weights)
            return sums if dtype is np.float64 else tuple(map(np.float64, sums))

        if self.summer:
            total, *parts = self.team.sum(*self.summer(term, stored, self))
        else:
            total, *parts = self.add_up(on_host, len(stored), dtype)
        return total, self.matrix.scaled(np.concatenate(parts, axis=1)) if parts else None

    def residuals(self, coefficients: Floats) -> Floats:
        def of_piece(logits: Floats, labels: Integers) -> Floats:
            targets = one_hot(np, labels, self.outputs, "float64")
            return np.asarray(row_terms.exact_cross_entropy(np, logits.T, targets)[1].T)

        return by_row(of_piece, self.matrix.matmul(coefficients).T, self.labels).T

    def random(self, rng: np.random.Generator) -> Floats:
        """A number for each row, which is the same however many workers share the rows."""
        before = sum(self._counts[: self.team.index])
        stream: Any = rng.bit_generator
        stream.advance(before)
        numbers = rng.random(self.matrix.rows)
        stream.advance(self.count - before - self.matrix.rows)
        return numbers

    def take(self, chosen: Integers, weights: Floats) -> "WeightedRows":
        matrix, labels = self.matrix.take(chosen), self.labels[chosen]
        origin = self.origin and replace(self.origin, numbers=self.origin.numbers[chosen])
        return WeightedRows(matrix, labels, weights, self.outputs, None, self.team, origin)

    def columns(self, chosen: Integers) -> "WeightedRows":
        whole = self.origin
        origin = whole and replace(whole, fetch=lambda rows: whole.fetch(rows).columns(chosen))
        return replace(self, matrix=self.matrix.columns(chosen), summer=None, origin=origin)

    def reweighted(self, weights: Floats) -> "WeightedRows":
        return replace(self, weights=spilled(weights / self.team.sum(weights.sum())[0]))


@dataclass(frozen=True, slots=True)
class Point:
    coefficients: Floats
    value: float
    gradient: Floats
    """Of the smooth part: the loss and the L2 penalty."""
    dtype: Any


@dataclass(frozen=True)
class Problem:
    rows: WeightedRows
    penalty: Penalty

    def at(self, coefficients: Floats, dtype: Any = np.float64) -> Point:
        loss, gradient = self.rows.sum(row_terms.loss_and_gradient, coefficients, dtype)
        gradient[:, :-1] += self.penalty.l2 * coefficients[:, :-1]
        value = float(loss + self.penalty.value(np, coefficients[:, :-1]))
        return Point(coefficients, value, gradient, dtype)

    def begin_at(self, coefficients: Floats, dtype: Any = np.float64) -> Point:
        """The first pass doubles as the check that the data is finite."""
        point = self.at(coefficients, dtype)
        if not np.isfinite(point.gradient).all():
            raise DataError("The inputs hold NaN or infinity, or overflow. Remove such values.")
        return point

    def hessian_times(self, coefficients: Floats, step: Floats) -> tuple[Floats, bool]:
        """H · step, and whether the step would halve some row's probability of some class."""
        halved, product = self.rows.sum(
            row_terms.hessian_product, np.concatenate([coefficients, step])
        )
        product[:, :-1] += self.penalty.l2 * step[:, :-1]
        return product, bool(halved)

    def intercept_only(self) -> Floats:
        """The best coefficients among those with a zero kernel."""
        logs = np.log(np.maximum(self.rows.class_shares, row_terms.NEGLIGIBLE))
        coefficients = np.zeros(self.rows.shape)
        coefficients[:, -1] = logs[1] - logs[0] if self.rows.outputs == 1 else logs - logs.mean()
        return coefficients

    def settled(self, steps: Floats) -> Floats:
        """Without the part that all classes share, which changes no probability.

        Every worker gets the chief's, because LAPACK rounds differently on different processors.
        """
        if self.rows.outputs > 1:
            columns = slice(-1, None) if self.penalty.l1 else slice(None)
            steps[..., columns] -= steps[..., columns].mean(axis=-2, keepdims=True)
        return np.asarray(self.rows.team.agreed(steps)[0])
