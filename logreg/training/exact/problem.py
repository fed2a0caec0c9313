"""The objective f(B) = Σ wᵢ lossᵢ(B) + l2/2 · |W|² + l1 · |W|₁, where B = [W, bias]."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import blas

from logreg.errors import DataError
from logreg.model.objective import Penalty
from logreg.runtime.arrays import Floats, Integers
from logreg.sums import RowSums, row_terms

MOST_COPIED_SHARE = 1 / 8


@dataclass(frozen=True, slots=True)
class Point:
    coefficients: Floats
    """Shape (outputs, width + 1), as is the gradient."""
    value: float
    gradient: Floats
    """Of the smooth part: the loss and the L2 penalty."""
    dtype: Any


@dataclass(frozen=True)
class Problem:
    rows: RowSums
    penalty: Penalty
    is_whitened: bool = field(default=False, kw_only=True)
    """Whether the columns are so little correlated that the Hessian's diagonal serves."""

    def at(self, coefficients: Floats, dtype: Any = np.float64) -> Point:
        """One pass. The gradient is Σ wᵢ (pᵢ − yᵢ) xᵢᵀ + l2 · W."""
        loss, gradient = self.rows.sum(row_terms.loss_and_gradient, coefficients, dtype)
        value = float(loss + self.penalty.value(np, coefficients[:, :-1]))
        return Point(coefficients, value, self._with_ridge(gradient, coefficients), dtype)

    def begin_at(self, coefficients: Floats | None, dtype: Any = np.float64) -> Point:
        """Or at `intercept_only`. The first pass doubles as the check that the data is finite."""
        point = self.at(self.intercept_only() if coefficients is None else coefficients, dtype)
        if not np.isfinite(point.gradient).all():
            raise DataError("The inputs hold NaN or infinity, or overflow. Remove such values.")
        return point

    def hessian_times(
        self, coefficients: Floats, step: Floats, dtype: Any = np.float64
    ) -> tuple[Floats, bool]:
        """H · step, and whether the step would halve some row's probability of some class."""
        stacked = np.concatenate([coefficients, step])
        halved, product = self.rows.sum(row_terms.hessian_product, stacked, dtype)
        return self._with_ridge(product, step), bool(halved)

    def hessian_within(
        self, coefficients: Floats, columns: Integers | None
    ) -> Callable[[Floats], Floats]:
        """H · step for these columns, which hold all the non-zeros, and the bias last."""
        if columns is None or len(columns) > MOST_COPIED_SHARE * coefficients.shape[1]:
            return lambda step: self.hessian_times(coefficients, step)[0]
        narrow = Problem(self.rows.columns(columns[:-1]), self.penalty)

        def times(step: Floats) -> Floats:
            product = np.zeros(step.shape)
            product[:, columns], _ = narrow.hessian_times(
                coefficients[:, columns], step[:, columns]
            )
            return product

        return times

    def _with_ridge(self, total: Floats, coefficients: Floats) -> Floats:
        """total + l2 · W, in the place of `total`."""
        biases = total[:, -1].copy()
        total = blas.daxpy(coefficients.ravel(), total.ravel(), a=self.penalty.l2)
        total = total.reshape(coefficients.shape)
        total[:, -1] = biases
        return total

    def intercept_only(self) -> Floats:
        """The best coefficients among those with a zero kernel."""
        logs = np.log(np.maximum(self.rows.size.class_shares, row_terms.NEGLIGIBLE))
        coefficients = np.zeros(self.rows.size.shape)
        coefficients[:, -1] = logs[1] - logs[0] if len(coefficients) == 1 else logs - logs.mean()
        return coefficients

    def identified(self, steps: Floats) -> Floats:
        """Without the part that all classes share, which changes no probability."""
        if steps.shape[-2] > 1:
            columns = slice(-1, None) if self.penalty.l1 else slice(None)
            steps[..., columns] -= steps[..., columns].mean(axis=-2, keepdims=True)
        return self.rows.agreed(steps)


def normalised(rows: RowSums) -> RowSums:
    return rows.weighted(1 / float(rows.size.class_weights.sum()))
