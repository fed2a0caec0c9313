"""Encoded rows with their labels and weights: all that a trainer sees of the data."""

from dataclasses import dataclass, replace

import numpy as np

from logreg.matrices import Block, Matrix, evenly_drawn
from logreg.model.objective import Loss, Penalty, is_correct, one_hot
from logreg.runtime.arrays import Floats, Integers
from logreg.runtime.share import Share
from logreg.runtime.team import ALONE, Team


@dataclass(frozen=True)
class Examples:
    matrix: Matrix
    labels: Integers
    """With one output, 1 marks the positive class."""
    weights: Floats
    """With mean 1."""
    outputs: int
    independent: bool = True
    """False for rows in groups, in time or with copies."""
    share: Share | None = None
    """If workers divide the rows, which of them these are."""

    @property
    def team(self) -> Team:
        return self.share.team if self.share else ALONE

    @property
    def rows(self) -> int:
        """Of all workers together."""
        return self.share.rows if self.share else self.matrix.rows

    def sample(self, count: int) -> Matrix:
        """The same rows on every worker, however many there are."""
        if not self.share:
            return self.matrix.sample(count)
        own = self.matrix.take(self.share.taken(evenly_drawn(self.rows, count))[0])
        offsets = None if own.offsets is None else self.share.joined(own.offsets)
        return replace(own, values=self.share.joined(own.values), offsets=offsets)

    def measure(self, coefficients: Floats, loss: Loss, penalty: Penalty) -> dict[str, float]:
        """The objective, as `loss`, and the share of rows whose class is the likeliest."""
        stored = self.matrix.scaled(coefficients)

        def sums(rows: slice, block: Block) -> tuple[float, int]:
            logits = self.matrix.logits(rows, block, stored)
            targets = one_hot(np, self.labels[rows], self.outputs, "float64")
            total = loss(np, logits, targets)[0] @ self.weights[rows]
            return total, int(np.count_nonzero(is_correct(np, logits, targets)))

        total, correct = self.team.sum(*self.matrix.add_up(sums, self.outputs))
        objective = total / self.rows + penalty.value(np, coefficients[:, :-1])
        return {"loss": float(objective), "accuracy": correct / self.rows}


def validation_metrics(
    validation: Examples | None, coefficients: Floats, loss: Loss, penalty: Penalty
) -> dict[str, float]:
    measured = validation.measure(coefficients, loss, penalty) if validation else {}
    return {f"val_{name}": value for name, value in measured.items()}
