"""The solver's choices, made once from the problem's size."""

from dataclasses import dataclass
from typing import Literal, Self

from logreg.sums import Size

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
    """Whether that comes before L-BFGS, which is quicker for many classes, and for wide rows."""

    diagonal_steps: int
    """As many as a costly whole Hessian is worth. An easy problem is solved before it needs one."""

    @classmethod
    def of(cls, size: Size, l1: float, is_whitened: bool = False) -> Self:
        (outputs, width), count = size.shape, size.shape[0] * size.shape[1]
        cost = width**3 * (FACTORINGS_UNDER_L1 if l1 and outputs == 1 else 1)
        pays = width <= MOST_FACTORED and cost <= FACTORING_PER_ENTRY * size.entries
        pays = (pays and not is_whitened) or width <= ALWAYS_WHOLE_UP_TO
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
            entries_first=blocks and outputs < MANY_CLASSES,
        )

    @property
    def is_whole(self) -> bool:
        return self.curvature == "whole"
