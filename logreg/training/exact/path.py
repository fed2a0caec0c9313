"""`auto`: walk from a strong penalty to a weak one, and keep the best by held-out log loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from logreg.arrays import Floats, Mask
from logreg.matrices import Block, Sums, logits_of
from logreg.model.objective import Penalty
from logreg.spill import spilled
from logreg.training.exact import row_terms
from logreg.training.exact.hessians import mean_squares
from logreg.training.exact.problem import Problem, WeightedRows
from logreg.training.exact.solver import Start
from logreg.training.exact.working_set import solve

TOLERANCE = 1e-4
RATIOS = {"l2": 10**-0.5, "l1": 10**-0.25}
MOST_STEPS = 200
LEAST_GAIN = 1e-4
"""As a share of the intercept's loss. Smaller gains do not keep the walk going."""
PLATEAU = 5e-4
CLEAR_RISE = 1.02
CLEAR_SCORE = 12
"""A squared z-score this far above the largest that noise gives is a signal."""
LEAST_SAMPLE_ROWS, SAMPLE_ROWS_A_COEFFICIENT = 50_000, 100
MOST_SAMPLE_SHARE, HELD_SHARE = 1 / 3, 1 / 5
COPIED_UP_TO_ENTRIES = 2**27
ENOUGH_HELD_OUT, ENOUGH_MINORITY = 1000, 250
"""With this many rows scored, further folds did not change the choice."""


@dataclass(frozen=True)
class PenaltyPath:
    name: Literal["l2", "l1"]
    strengths: list[float]
    losses: list[float]
    """The held-out log loss at each strength."""
    chosen: float


def search_on_sample(problem: Problem, name: Literal["l2", "l1"]) -> PenaltyPath | None:
    """For independent rows that are far more than enough, else nothing.

    The best L2 penalty falls as 1 / rows, since it stands for a fixed prior, and L1 as its root.
    """
    rows, rng = problem.rows, np.random.default_rng(0)
    minority = max(1 - rows.class_shares.max(), row_terms.NEGLIGIBLE)
    needed = SAMPLE_ROWS_A_COEFFICIENT * rows.shape[0] * rows.shape[1]
    wanted = max(LEAST_SAMPLE_ROWS, needed, 2 * ENOUGH_MINORITY / (HELD_SHARE * minority))
    if wanted > MOST_SAMPLE_SHARE * rows.count:
        return None
    counts = rows.by_class(rows.weights > 0)
    share = wanted * rows.team.sum(rows.weights @ rows.weights)[0]
    if share > MOST_SAMPLE_SHARE or (counts.sum() - counts.max()) * share < ENOUGH_MINORITY:
        return None  # Uneven weights leave fewer rows that count.
    chosen = np.flatnonzero(rows.random(rng) < share)
    sample = rows.take(chosen, rows.weights[chosen])
    held = sample.random(rng) < HELD_SHARE
    path, _ = search(
        replace(problem, rows=sample.reweighted(sample.weights)), name, [(~held, held)]
    )
    factor = share if name == "l2" else share**0.5
    strengths = [strength * factor for strength in path.strengths]
    return replace(path, strengths=strengths, chosen=float(f"{path.chosen * factor:.3g}"))


def search(
    problem: Problem, name: Literal["l2", "l1"], folds: Sequence[tuple[Mask, Mask]]
) -> tuple[PenaltyPath, Start | None]:
    """The path, and a start near the chosen penalty's optimum."""
    rows = problem.rows
    strength, freeing = _range(problem, name)
    typical = float(np.median(freeing[freeing > 0]))
    # A fold gives its held-out rows no weight, so the matrix is never copied.
    parts = [
        (rows.reweighted(rows.weights * fit), _held(rows, held))
        for fit, held in _enough(rows, folds)
    ]
    if not parts:
        return PenaltyPath(name, [], [], typical), None
    (held_weight,) = rows.team.sum(sum(held.weights.sum() for _, held in parts))
    starts: list[Start | None] = [None] * len(parts)
    strengths: list[float] = []
    losses: list[float] = []
    best, best_loss, stale = starts[0], np.inf, 0
    for _ in range(MOST_STEPS):
        penalty = replace(problem.penalty, **{name: strength})
        loss = 0.0
        for index, (fit, held) in enumerate(parts):
            solution = solve(Problem(fit, penalty), starts[index], TOLERANCE)
            starts[index] = Start(solution.point.coefficients, solution.curvature)
            loss += held.sum(row_terms.loss_only, solution.point.coefficients)[0] / held_weight
        least = min(losses, default=np.inf)
        if loss * (1 + PLATEAU) < best_loss:
            best, best_loss = starts[0], loss
        strengths.append(strength)
        losses.append(float(loss))
        stale = 0 if loss < least - LEAST_GAIN * losses[0] else stale + 1
        # A plateau is no end while columns of a smaller scale have yet to come in.
        is_past = stale >= 2 and (strength < typical or loss > CLEAR_RISE * least)
        if is_past and not _has_signal(fit, solution.point.coefficients, freeing, strength):
            break
        strength *= RATIOS[name]
    return PenaltyPath(name, strengths, losses, _choice(strengths, losses)), best


def _range(problem: Problem, name: str) -> tuple[float, Floats]:
    """A strength that leaves little but the intercept, and for each column one that frees it."""
    bare, start = replace(problem, penalty=Penalty()), problem.intercept_only()
    slope = bare.begin_at(start).gradient
    slope[:, -1] = 0
    curvatures = mean_squares(problem.rows, start)
    if not slope.any() or not (curvatures > 0).any():
        return 1.0, np.ones(len(curvatures[0]))
    typical = float(np.median(curvatures[curvatures > 0]))
    curvatures = np.maximum(curvatures, 0)
    if name == "l1":
        return float(np.abs(slope).max()), np.sqrt(curvatures / problem.rows.count)
    centred = bare.hessian_times(start, slope)[0]
    along = np.vdot(slope, centred) - np.sum(centred[:, -1] ** 2 / _bias_curvature(problem))
    highest = max(along / np.vdot(slope, slope), typical)
    return float(10 ** (np.ceil(2 * np.log10(3 * highest)) / 2)), curvatures / 10


def _has_signal(rows: WeightedRows, coefficients: Floats, freeing: Floats, strength: float) -> bool:
    """Whether a column that the penalty still holds down goes with the residuals, by a score test.

    z² = (Σ wrx)² / Σ (wr)²(x − x̄)², which a rare value in a rare class cannot inflate.
    """
    if not (waiting := (freeing > 0) & (freeing < strength)).any():
        return False
    stored = rows.matrix.scaled(coefficients)

    def sums(span: slice, block: Block) -> Sums:
        logits, targets, weights = logits_of(block, stored), rows.targets(span), rows.weights[span]
        responses = row_terms.loss_and_gradient(np, logits, targets, weights)[1]
        squares = np.square(responses)
        by_column = (
            block.rmatmul(responses),
            block.rmatmul(squares),
            block.squared().rmatmul(squares),
        )
        return *by_column, responses.sum(axis=1, keepdims=True), squares.sum(axis=1, keepdims=True)

    score, first, second, total, weight = rows.add_up(sums, rows.outputs)
    z_squared = (score - total * first / weight) ** 2 / (second - first**2 / weight)
    return bool((waiting & (z_squared > 2 * np.log(waiting.size) + CLEAR_SCORE)).any())


def _bias_curvature(problem: Problem) -> Floats:
    shares = np.maximum(problem.rows.class_shares, row_terms.NEGLIGIBLE)
    return shares if problem.rows.outputs > 1 else shares[:1] * shares[1:]


def _enough(rows: WeightedRows, folds: Sequence[tuple[Mask, Mask]]) -> list[tuple[Mask, Mask]]:
    """The last folds, as many as it takes to score enough rows."""
    chosen, scored = [], np.zeros(len(rows.class_shares))
    for fit, held in reversed(folds):
        fitted, holding = (rows.by_class(rows.weights * mask) for mask in (fit, held))
        if holding.any() and np.count_nonzero(fitted) > 1:
            chosen.append((fit, held))
            scored += rows.by_class(held)
        minority = scored.sum() - scored[rows.class_shares.argmax()]
        if scored.sum() >= ENOUGH_HELD_OUT and minority >= ENOUGH_MINORITY:
            break
    return chosen


def _held(rows: WeightedRows, held: Mask) -> WeightedRows:
    if rows.summer or rows.stored > COPIED_UP_TO_ENTRIES:
        return replace(rows, weights=spilled(rows.weights * held))
    return rows.take(np.flatnonzero(held), rows.weights[held])


def _choice(strengths: list[float], losses: list[float]) -> float:
    """The lowest point of a parabola through the best strength and its neighbours.

    On a plateau, its strong end, where the coefficients are steadier.
    """
    index = int(np.argmax(np.array(losses) <= min(losses) * (1 + PLATEAU)))
    if not 0 < index < len(losses) - 1 or losses[index + 1] <= losses[index]:
        return float(f"{strengths[index]:.3g}")
    before, at, after = losses[index - 1 : index + 2]
    offset = (before - after) / (2 * (before - 2 * at + after))
    return float(f"{strengths[index] * (strengths[index + 1] / strengths[index]) ** offset:.3g}")
