"""Moving far-off columns to zero for the solver, and its coefficients back."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from logreg.runtime.arrays import Floats
from logreg.sums import HostSums
from logreg.training.examples import Examples


@dataclass(frozen=True)
class Centred:
    """Rows whose far-off columns were moved to zero, which changes only the bias."""

    rows: HostSums
    moved: Floats

    @classmethod
    def of(cls, examples: Examples) -> Self:
        matrix, moved = examples.matrix.centred(examples.team)
        weights = matrix.storage.kept(examples.weights / examples.rows)
        return cls(HostSums(matrix, examples.labels, weights, examples.outputs), moved)

    def outward(self, coefficients: Floats, sign: int = -1) -> Floats:
        """For the columns as they were. With a `sign` of 1, from those to the centred ones."""
        result = coefficients.copy()
        result[:, -1] += sign * coefficients[:, :-1] @ self.moved
        return result

    def rounding(self, coefficients: Floats) -> float:
        """How far logits can be off once the bias has to cancel the columns' offsets again."""
        return float((np.abs(coefficients[:, :-1]) @ np.abs(self.moved)).max() * 2.0**-52)
