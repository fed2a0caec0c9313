"""All that the solver may ask of the rows. Coefficients have shape (outputs, width + 1).

Row i has the features xᵢ, with a 1 appended for the bias, and the weight wᵢ. The weights of a whole
problem sum to 1. Sums cover all rows, wherever they are. Masks have an entry for each of those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from logreg.runtime.arrays import Array, Floats, Integers, Mask
from logreg.sums.row_terms import RowTerm

Chances = Callable[[Integers, Floats], Floats]
"""From the labels and weights of the rows at hand to each one's chance of being drawn."""


@dataclass(frozen=True)
class Size:
    rows: int
    entries: int
    shape: tuple[int, int]
    """Of the coefficients."""
    fast_type: Any
    """The type in which to approach the optimum."""
    class_weights: Floats

    @property
    def class_shares(self) -> Floats:
        return np.asarray(self.class_weights / self.class_weights.sum())


@dataclass(frozen=True)
class Moments:
    """Of a term's responses R, shape (outputs, rows)."""

    first: Floats
    """R · X."""
    second: Floats
    """R · X², where every entry is squared. For R = w · p(1 − p) it is the Hessian's diagonal."""
    responses: Floats
    """If asked for, R of the rows at hand, unless they are on a device. It serves to draw them."""
    term: RowTerm
    coefficients: Floats


class RowSums(Protocol):
    @property
    def size(self) -> Size: ...

    def sum(self, term: RowTerm, coefficients: Floats, dtype: Any = np.float64) -> tuple[Any, Any]:
        """One pass: the term's total, and R · X if it has responses."""

    def moments(self, term: RowTerm, coefficients: Floats, keep: bool = False) -> Moments: ...

    def hessian(self, coefficients: Floats) -> Floats:
        """Σ wᵢ (diag pᵢ − pᵢpᵢᵀ) ⊗ xᵢxᵢᵀ, with outputs as the outer index."""

    def hessian_among(self, coefficients: Floats, inside: Mask, dtype: Any = np.float64) -> Floats:
        """The rows and columns of a softmax's `hessian` that belong to these coefficients."""

    def grams(self, curvatures: Moments, rates: Floats, rng: Any, dtype: Any) -> list[Floats]:
        """For each output k, an estimate of Σ Rₖᵢ xᵢxᵢᵀ from rows drawn with chance rateₖ · Rₖᵢ."""

    def pooled_gram(self, curvatures: Moments, dtype: Any) -> Floats:
        """Σ Rₖᵢ xᵢxᵢᵀ over all rows and outputs."""

    def sample(self, chances: Chances, rng: Any) -> tuple[RowSums, RowSums]:
        """The drawn rows with their own weights, and with those divided by their chances."""

    def excess_lengths(self) -> Floats | float:
        """How many times longer than usual each row at hand is, from 1 up to a limit."""

    def by_curvature(self, curvatures: Moments, rate: float, rng: Any) -> RowSums:
        """Rows drawn with chance rate · Σₖ Rₖᵢ, and weighted up, for a Hessian at that point."""

    def where(self, chosen: Mask) -> RowSums:
        """These rows alone."""

    def weighted(self, factor: float, chosen: Mask | None = None) -> RowSums:
        """With the weights times `factor`, and of rows that are not `chosen` times zero."""

    def columns(self, chosen: Integers) -> RowSums: ...

    def entries_by_column(self) -> Integers:
        """Roughly."""

    def by_class(self, of_weights: Callable[[Floats], Array], chosen: Mask | None = None) -> Floats:
        """Σ f(wᵢ) in each class, over the `chosen` rows."""

    def agreed(self, array: Floats) -> Floats:
        """The same array for all who add up these rows, although processors round differently."""
