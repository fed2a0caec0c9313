"""Encoded rows with their labels and weights: all that a trainer sees of the data."""

from dataclasses import dataclass

import numpy as np

from logreg.matrices import Block, Matrix
from logreg.model.objective import Loss, Penalty, is_correct, one_hot
from logreg.runtime.arrays import Floats, Integers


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

    def measure(self, coefficients: Floats, loss: Loss, penalty: Penalty) -> dict[str, float]:
        """The objective, as `loss`, and the share of rows whose class is the likeliest."""
        stored = self.matrix.scaled(coefficients)

        def sums(rows: slice, block: Block) -> tuple[float, int]:
            logits = self.matrix.logits(rows, block, stored)
            targets = one_hot(np, self.labels[rows], self.outputs, "float64")
            total = loss(np, logits, targets)[0] @ self.weights[rows]
            return total, int(np.count_nonzero(is_correct(np, logits, targets)))

        total, correct = self.matrix.add_up(sums, self.outputs)
        objective = total / self.matrix.rows + penalty.value(np, coefficients[:, :-1])
        return {"loss": float(objective), "accuracy": correct / self.matrix.rows}


def validation_metrics(
    validation: Examples | None, coefficients: Floats, loss: Loss, penalty: Penalty
) -> dict[str, float]:
    measured = validation.measure(coefficients, loss, penalty) if validation else {}
    return {f"val_{name}": value for name, value in measured.items()}
