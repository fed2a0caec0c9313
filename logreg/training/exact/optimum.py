"""The exact solver's front door: centring, the search for `auto`, the solve, and progress."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from logreg.arrays import Floats, Mask
from logreg.matrices import Matrix
from logreg.model.objective import Penalty, RowLoss
from logreg.parallel import single_threaded_blas
from logreg.spill import spilled
from logreg.strategies.team import ALONE, Team
from logreg.training.exact import path, working_set
from logreg.training.exact.firth import solve_firth
from logreg.training.exact.problem import Origin, Point, Problem, Summer, WeightedRows
from logreg.training.exact.stopping import TOLERANCE
from logreg.training.examples import Examples, validation_metrics
from logreg.training.progress import Observer, Progress

INNER_FOLDS = 5
BLAS_THREADS_FROM = 2**11

Strength: TypeAlias = float | Literal["auto"]
Folds: TypeAlias = Callable[[], Sequence[tuple[Mask, Mask]]]
SummerMaker: TypeAlias = Callable[[Matrix], Summer]


@dataclass(frozen=True)
class Optimum:
    coefficients: Floats
    objective: float
    penalty: Penalty
    converged: bool
    iterations: int
    path: path.PenaltyPath | None


@dataclass(frozen=True)
class Centred:
    """Rows whose far-off columns were moved to zero, which changes only the bias."""

    rows: WeightedRows
    moved: Floats | None

    @classmethod
    def of(
        cls, examples: Examples, summer_for: SummerMaker | None = None, team: Team = ALONE
    ) -> "Centred":
        """This worker's share of the rows."""
        (matrix, moved), own = examples.matrix.centred(), team.share(len(examples.labels))
        weights = spilled(examples.weights[own] / matrix.rows)
        origin = None
        if team.size > 1:
            origin = Origin(spilled(np.arange(own.start, own.stop)), matrix.take)
            matrix = matrix.take(own)
        labels, summer = examples.labels[own], summer_for(matrix) if summer_for else None
        rows = WeightedRows(matrix, labels, weights, examples.outputs, summer, team, origin)
        return cls(rows, moved)

    def outward(self, coefficients: Floats) -> Floats:
        return self._with_bias_moved(coefficients, -1)

    def rounding(self, coefficients: Floats) -> float:
        """How far logits can be off once the bias has to cancel the columns' offsets again."""
        sizes = 0 if self.moved is None else np.abs(coefficients[:, :-1]) @ np.abs(self.moved)
        return float(np.max(sizes) * np.finfo(float).eps)

    def inward(self, coefficients: Floats) -> Floats:
        return self._with_bias_moved(coefficients, 1)

    def _with_bias_moved(self, coefficients: Floats, sign: int) -> Floats:
        if self.moved is None:
            return coefficients
        kernel = coefficients[:, :-1]
        return np.column_stack([kernel, coefficients[:, -1] + sign * kernel @ self.moved])


def find_optimum(
    examples: Examples,
    l2: Strength,
    l1: Strength,
    folds: Folds,
    validation: Examples | None = None,
    observe: Observer | None = None,
    summer_for: SummerMaker | None = None,
    firth_count: float | None = None,
    team: Team = ALONE,
) -> Optimum:
    """`firth_count`, the number of observations, asks for Firth's fit."""
    centred, steps = Centred.of(examples, summer_for, team), itertools.count(1)
    penalty = Penalty(0 if l2 == "auto" else l2, 0 if l1 == "auto" else l1)
    walked = start = None

    def watch(point: Point) -> None:
        step = next(steps)
        if observe:
            coefficients = centred.outward(point.coefficients)
            metrics = validation_metrics(validation, coefficients, RowLoss(), penalty)
            observe(Progress("iteration", step, {"loss": point.value} | metrics, coefficients))

    is_tiny = examples.matrix.stored * examples.outputs < BLAS_THREADS_FROM
    with nullcontext() if is_tiny else single_threaded_blas(), np.errstate(all="ignore"):
        if "auto" in (l2, l1):
            name: Literal["l2", "l1"] = "l2" if l2 == "auto" else "l1"
            problem = Problem(centred.rows, penalty)
            walked = path.search_on_sample(problem, name) if examples.independent else None
            if walked is None:
                own = team.share(len(examples.labels))
                shares = [(fit[own], held[own]) for fit, held in folds()]
                walked, start = path.search(problem, name, shares)
            penalty = replace(penalty, **{name: walked.chosen})
        if firth_count:
            solution = solve_firth(centred.rows, firth_count, watch)
        else:
            solution = working_set.solve(Problem(centred.rows, penalty), start, None, watch)
        if (iterations := next(steps) - 1) == 0:
            steps = itertools.count(0)
            watch(solution.point)
    coefficients, value = centred.outward(solution.point.coefficients), solution.point.value
    converged = solution.converged and centred.rounding(coefficients) ** 2 < TOLERANCE
    return Optimum(coefficients, value, penalty, converged, iterations, walked)
