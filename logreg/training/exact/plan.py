"""The solver's choices: one plan from the problem's size, and a rule for renewing curvature."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from logreg.sums import Size
from logreg.training.exact.directions import Direction

NEWTON_THROUGHOUT_UP_TO = 2e6
"""Rows × coefficients² for which the exact Hessian at every step is the quickest way."""
ALWAYS_WHOLE_UP_TO = 400
"""Coefficients for which factoring the whole Hessian costs next to nothing."""
MOST_FACTORED, MOST_BLOCK_ENTRIES = 2500, 4e7
MOST_WORKING_SET, MOST_FACTORED_FOR_PROOF = 3000, 6000
MANY_CLASSES = 20
KRONECKER_FROM = (64, 256)
"""Classes and width. Blocks take as few as a third of the passes, but here cost more than those."""
FACTORING_PER_ENTRY = 3000
"""Factoring pays while width³ is below this many times the stored entries."""
FACTORINGS_UNDER_L1 = 30
"""Each change of the non-zeros needs a new one."""
SAMPLE_SHARE, SAMPLE_ROWS_A_COEFFICIENT, LEAST_SAMPLE_ROWS = 1 / 20, 40, 2000
FLOPS_AN_ENTRY, SPARSE_GRAM_COST, LEAST_DIAGONAL_STEPS = 12, 4, 14
"""The first two give a Hessian's cost in passes, for dense and for sparse rows."""
ENTRIES_A_STEP = 200_000
"""Python's own work in a step takes as long as a pass over this many."""
SLOW = 1 / 8
"""A step that leaves more than this share of the decrement is slow."""


@dataclass(frozen=True)
class Plan:
    approaches: bool
    """Whether cheap steps come before Newton's."""
    curvature: Literal["whole", "blocks", "kronecker", "diagonal"]
    """What stands in for the Hessian in those. `blocks` has one for each class."""
    sample_rows: int
    """Of a tall problem: those that give the start, and the first try at a proof. Else 0."""
    factors: bool
    """Whether Newton's equations may be solved by Cholesky. Else conjugate gradients do it."""
    factors_last: bool
    """Whether Cholesky may still follow those, where they end without a proof."""
    most_entries: int
    """Of a softmax under L1: the largest working set of single coefficients. Else 0."""
    entries_first: bool
    """Whether that comes before L-BFGS. The blocks of many classes are usually quicker."""

    diagonal_steps: int
    """As many as a costly whole Hessian is worth. An easy problem is solved before it needs one."""

    @classmethod
    def of(cls, size: Size, l1: float) -> Self:
        (outputs, width), count = size.shape, size.shape[0] * size.shape[1]
        cost = width**3 * (FACTORINGS_UNDER_L1 if l1 and outputs == 1 else 1)
        pays = width <= MOST_FACTORED and cost <= FACTORING_PER_ENTRY * size.entries
        pays |= width <= ALWAYS_WHOLE_UP_TO
        whole = pays if outputs == 1 else count <= ALWAYS_WHOLE_UP_TO
        blocks = pays and outputs * width**2 <= MOST_BLOCK_ENTRIES
        is_large = outputs >= KRONECKER_FROM[0] and width >= KRONECKER_FROM[1]
        many = pays and (is_large or not blocks) and not l1
        least = max(SAMPLE_ROWS_A_COEFFICIENT * count, LEAST_SAMPLE_ROWS)
        sample = max(int(SAMPLE_SHARE * size.rows), least)
        is_tall = whole and size.rows >= 4 * sample
        by_row = min(count**2 / FLOPS_AN_ENTRY, SPARSE_GRAM_COST * (size.entries / size.rows) ** 2)
        a_step = size.entries * outputs + ENTRIES_A_STEP
        worth = int((size.rows * by_row + count**3 / FLOPS_AN_ENTRY) / a_step)
        return cls(
            diagonal_steps=worth if whole and not is_tall and worth >= LEAST_DIAGONAL_STEPS else 0,
            approaches=size.rows * count**2 > NEWTON_THROUGHOUT_UP_TO,
            curvature="whole"
            if whole
            else "kronecker"
            if many
            else "blocks"
            if blocks
            else "diagonal",
            sample_rows=sample if is_tall else 0,
            factors=whole or count <= MOST_FACTORED,
            factors_last=count <= MOST_FACTORED_FOR_PROOF,
            most_entries=MOST_WORKING_SET if l1 and outputs > 1 and not whole else 0,
            entries_first=not (blocks and outputs >= MANY_CLASSES),
        )

    @property
    def is_whole(self) -> bool:
        return self.curvature == "whole"


class Renewal:
    """Estimate the curvature anew after a failed line search, or after a slow step that is due.

    A whole Hessian is cheap and good, so it is due every few steps. The others are due ever more
    rarely, and L-BFGS keeps its pairs across their renewal. It costs about three steps, so none
    is made where the approach `ends_soon`.
    """

    def __init__(self, plan: Plan, is_warm: bool) -> None:
        self._is_whole, self._decrement = plan.is_whole, np.inf
        self._due = 2 if plan.is_whole else 8 if is_warm else 3
        self.effort = 1
        """Multiplies the rows that are sampled."""

    def foreseen(self, direction: Direction, steps: int) -> Direction:
        """With a later step's decrement, if each falls by as much as this one's did."""
        rate = min(direction.decrement / self._decrement, 1) if np.isfinite(self._decrement) else 1
        return replace(direction, decrement=direction.decrement * rate**steps)

    def is_needed(self, step: int, decrement: float, failed: bool, ends_soon: bool) -> bool:
        is_slow = step + 1 >= self._due and decrement > SLOW * self._decrement and not ends_soon
        self._decrement = self._decrement if failed else decrement
        if failed or is_slow:
            self.effort *= 2 if failed or (self._is_whole and step > 10) else 1
            self._due = step + 3 + step // 4 if self._is_whole else int(2.5 * step) + 3
        return failed or is_slow
