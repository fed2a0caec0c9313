"""Under L1 most columns of a wide problem stay at zero, so solve on the few that might not."""

from dataclasses import replace

import numpy as np

from logreg.runtime.arrays import Floats, Integers
from logreg.training.exact.plan import Plan
from logreg.training.exact.problem import Point, Problem
from logreg.training.exact.solver import Solution, Solver, Start, Watcher

LEAST_COLUMNS, LEAST_SHARE = 100, 1 / 20
ROUGH_TOLERANCE = 1e-3
MOST_ROUGH_ROUNDS = 15
MOST_SHARE = 0.4
"""Of the stored entries. Copying more than this saves little time, and costs much memory."""


def solve(
    problem: Problem,
    start: Start | None = None,
    tolerance: float | None = None,
    watch: Watcher = lambda point: None,
) -> Solution:
    """`Solver.solve`, on a growing set of columns where that pays."""
    rows, l1 = problem.rows, problem.penalty.l1
    if not l1 or Plan.of(rows.size, l1).is_whole:
        return Solver(problem, tolerance, watch).solve(start)
    point = problem.begin_at(start.coefficients if start else None)
    entries = rows.entries_by_column()
    columns: Integers = np.arange(0)
    rough_rounds = MOST_ROUGH_ROUNDS
    while True:
        used = np.flatnonzero(point.coefficients[:, :-1].any(axis=0))
        violations = np.abs(point.gradient[:, :-1]).max(axis=0) - l1
        violations[used] = np.inf
        least = min(int(np.count_nonzero(violations > 0)), int(LEAST_SHARE * len(violations)))
        count = min(max(LEAST_COLUMNS, least, 2 * len(used)), len(violations))
        rough_rounds = rough_rounds - 1 if np.count_nonzero(violations > 0) > count else 0
        best = np.argpartition(-violations, count - 1)[:count]
        columns = np.sort(best) if rough_rounds > 0 else _grown(columns, best, violations)
        if entries[columns].sum() > MOST_SHARE * rows.size.entries:
            return Solver(problem, tolerance, watch).solve(Start.at(point))
        accuracy = ROUGH_TOLERANCE if rough_rounds > 0 else tolerance
        coefficients, converged = _solve_on(problem, columns, point, accuracy)
        watch(point := problem.at(coefficients))
        outside = np.delete(point.gradient[:, :-1], columns, axis=1)
        if rough_rounds <= 0 and not (np.abs(outside) > l1).any():
            return Solution(point, converged)


def _grown(columns: Integers, best: Integers, violations: Floats) -> Integers:
    """Only a set that keeps growing is sure to end, so none leaves, and some column enters."""
    if np.isin(best, columns).all():
        waiting = np.setdiff1d(np.flatnonzero(violations > 0), columns)
        best = waiting[np.argsort(-violations[waiting])[: len(columns)]]
    return np.union1d(columns, best)


def _solve_on(
    problem: Problem, columns: Integers, point: Point, tolerance: float | None
) -> tuple[Floats, bool]:
    narrow, kept = replace(problem, rows=problem.rows.columns(columns)), np.append(columns, -1)
    solution = Solver(narrow, tolerance).solve(Start(point.coefficients[:, kept]))
    coefficients = np.zeros_like(point.coefficients)
    coefficients[:, kept] = solution.point.coefficients
    return coefficients, solution.converged
