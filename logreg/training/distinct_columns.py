"""Sparse rows without the columns that are never used, or that repeat another, as n-grams do.

Under L2 alone, k equal columns share their coefficient equally at the optimum. So one of them,
times √k, gives the same objective.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from logreg.matrices import Block, Matrix
from logreg.runtime.arrays import Floats, Integers
from logreg.runtime.team import Team

ENTRIES_A_COEFFICIENT = 20
"""A step spends as long on one coefficient as a pass does on this many entries."""
MERGED_FROM_OUTPUTS = 8
"""With fewer, the search for equal columns takes longer than it saves."""
MOST_KEPT_SHARE, MOST_MERGED_SHARE = 0.5, 0.85
"""Of the columns. With more, the time that is saved does not pay for the copy."""


@dataclass(frozen=True)
class DistinctColumns:
    matrix: Matrix
    width: int
    """Of the rows as they were."""
    used: Integers
    places: Integers
    """For each used column, the one that now stands for it."""
    roots: Floats
    """For each used column, √k."""

    @classmethod
    def of(
        cls, matrix: Matrix, outputs: int, team: Team, may_merge: bool, steps_a_pass: int = 1
    ) -> Self | None:
        """If coefficients cost as much time as entries do, and enough of them can go."""
        if not matrix.is_sparse:
            return None
        updates = outputs * matrix.width * steps_a_pass
        if ENTRIES_A_COEFFICIENT * updates < team.sum(matrix.stored)[0]:
            return None
        used = np.flatnonzero(team.sum(matrix.entries_by_column())[0])
        merges = may_merge and outputs >= MERGED_FROM_OUTPUTS
        originals = _originals(matrix, used, team) if merges else used
        kept, places, counts = np.unique(originals, return_inverse=True, return_counts=True)
        if not 0 < len(kept) < (MOST_MERGED_SHARE if merges else MOST_KEPT_SHARE) * matrix.width:
            return None
        narrow, roots = matrix.columns(kept), np.sqrt(counts)
        if len(kept) < len(used):
            narrow = replace(narrow, scale=roots if narrow.scale is None else roots * narrow.scale)
        return cls(narrow, matrix.width, used, places, roots[places])

    def outward(self, coefficients: Floats) -> Floats:
        result = np.zeros((len(coefficients), self.width + 1))
        result[:, self.used] = coefficients[:, self.places] / self.roots
        result[:, -1] = coefficients[:, -1]
        return result


def _originals(matrix: Matrix, columns: Integers, team: Team) -> Integers:
    """For each column, the first that equals it. A random sum finds those that may."""

    def random_sums(rows: slice, block: Block) -> tuple[Floats]:
        factors = np.random.default_rng([team.index, rows.start]).random(rows.stop - rows.start)
        return (block.rmatmul(factors[None])[0, columns],)

    scale = np.ones(len(columns)) if matrix.scale is None else matrix.scale[columns]
    # Added in one order for all columns, so that equal ones round alike.
    marks = sum(team.gathered(*matrix.add_up(random_sums))) * scale
    _, firsts, groups = np.unique(marks, return_index=True, return_inverse=True)
    leaders = firsts[groups]
    originals = np.where(scale == scale[leaders], columns[leaders], columns)
    doubted = np.flatnonzero(originals != columns)

    def differences(_: slice, block: Any) -> tuple[Integers]:
        unequal = block.values[:, columns[doubted]] != block.values[:, originals[doubted]]
        return (unequal.sum(axis=0),)

    wrong = doubted[team.sum(*matrix.add_up(differences))[0] > 0]
    originals[wrong] = columns[wrong]
    return np.asarray(originals)
