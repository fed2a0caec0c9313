"""The exact solver's front door: centring, the search for `auto`, the solve, and progress."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from logreg.model.objective import Penalty, PenaltyPath, RowLoss
from logreg.runtime.arrays import Floats, Mask
from logreg.runtime.threads import single_threaded_blas
from logreg.sums import HostSums, RowSums
from logreg.training.distinct_columns import DistinctColumns
from logreg.training.exact import path, working_set
from logreg.training.exact.centring import Centred
from logreg.training.exact.firth import solve_firth
from logreg.training.exact.problem import Point, Problem
from logreg.training.exact.row_space import RowSpace
from logreg.training.exact.stopping import TOLERANCE
from logreg.training.examples import Examples, validation_metrics
from logreg.training.progress import Observer, Progress

INNER_FOLDS = 5
BLAS_THREADS_FROM = 2**11

type Strength = float | Literal["auto"]


@dataclass(frozen=True)
class Optimum:
    coefficients: Floats
    objective: float
    penalty: Penalty
    converged: bool
    iterations: int
    path: PenaltyPath | None


def find_optimum(
    examples: Examples,
    l2: Strength,
    l1: Strength,
    folds: Callable[[int], Sequence[tuple[Mask, Mask]]],
    validation: Examples | None = None,
    observe: Observer | None = None,
    place: Callable[[HostSums], RowSums] = lambda rows: rows,
    firth_count: float = 0,
) -> Optimum:
    """Minimise mean(w · loss) + l2/2 · |W|² + l1 · |W|₁ over [W, bias], shape (outputs, width + 1).

    `place` decides who adds up the rows. `firth_count`, the observations, asks for Firth's fit.
    """
    centred, steps = Centred.of(examples), itertools.count(1)
    penalty = Penalty(0 if l2 == "auto" else l2, 0 if l1 == "auto" else l1)
    own, is_ridge = centred.rows, bool(l2 and not l1)
    distinct = DistinctColumns.of(own.matrix, own.outputs, examples.team, may_merge=is_ridge)
    rows = place(replace(own, matrix=distinct.matrix) if distinct else own)
    walked, start = None, None

    def outward(coefficients: Floats) -> Floats:
        return centred.outward(distinct.outward(coefficients) if distinct else coefficients)

    def watch(point: Point) -> None:
        step = next(steps)
        if observe or (validation and validation.share):
            coefficients = outward(point.coefficients)
            metrics = validation_metrics(validation, coefficients, RowLoss(), penalty)
        if observe:
            observe(Progress("iteration", step, {"loss": point.value} | metrics, coefficients))

    is_tiny = examples.matrix.stored * examples.outputs < BLAS_THREADS_FROM
    with nullcontext() if is_tiny else single_threaded_blas(), np.errstate(all="ignore"):
        space = RowSpace.of(own, examples.share, rows) if is_ridge else None
        if "auto" in (l2, l1):
            name: Literal["l2", "l1"] = "l2" if l2 == "auto" else "l1"
            problem = space.span.problem if space and space.span else Problem(rows, penalty)
            walked = path.search_on_sample(problem, name) if examples.independent else None
            if walked is None:
                walked, start = path.search(problem, name, folds(INNER_FOLDS))
            penalty = replace(penalty, **{name: rows.agreed(np.array([walked.chosen])).item()})
        if firth_count:
            solution = solve_firth(rows, firth_count, watch)
        elif space:
            solution = space.solve(penalty, start, watch)
        else:
            solution = working_set.solve(Problem(rows, penalty), start, None, watch)
        if (iterations := next(steps) - 1) == 0:
            steps = itertools.count(0)
            watch(solution.point)
        coefficients, value = outward(solution.point.coefficients), solution.point.value
        converged = solution.converged and centred.rounding(coefficients) ** 2 < TOLERANCE
    return Optimum(coefficients, value, penalty, converged, iterations, walked)
