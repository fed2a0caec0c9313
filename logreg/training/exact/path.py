"""`auto`: walk from a strong penalty to a weak one, and keep the best by held-out log loss."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from logreg.model.objective import Penalty, PenaltyPath
from logreg.runtime.arrays import Floats, Mask
from logreg.sums import RowSums, row_terms
from logreg.sums.protocol import Moments
from logreg.training.exact.plan import MANY_CLASSES
from logreg.training.exact.problem import Problem, normalised
from logreg.training.exact.solver import Start
from logreg.training.exact.working_set import solve

TOLERANCE = 1e-4
RATIOS = {"l2": 10**-0.5, "l1": 10**-0.25}
MOST_STEPS = 200
CARRIED_ON = 0.8
"""The share of its last move that a fold makes again before it is solved. It saves a seventh."""
LEAST_GAIN = 1e-4
"""As a share of the intercept's loss. Smaller gains do not keep the walk going."""
PLATEAU = 5e-4
CLEAR_RISE = 1.02
CLEAR_SCORE = 12
"""A squared z-score this far above the largest that noise gives is a signal."""
LEAST_SAMPLE_ROWS, SAMPLE_ROWS_A_COEFFICIENT = 50_000, 100
MOST_SAMPLE_SHARE, HELD_SHARE = 1 / 3, 1 / 5
MOST_COPIED_ENTRIES, MOST_COPIED_SHARE = 2**27, 1 / 2
MOST_ENTRIES_OF_COPIED_FOLDS = 2**25
"""With many classes, a copy takes less time than the passes over the held-out rows."""
ENOUGH_HELD_OUT, ENOUGH_MINORITY = 1000, 250
"""With this many rows scored, further folds did not change the choice."""


def search_on_sample(problem: Problem, name: Literal["l2", "l1"]) -> PenaltyPath | None:
    """For independent rows that are far more than enough, else nothing."""
    rows, size, rng = problem.rows, problem.rows.size, np.random.default_rng(0)
    minority = max(1 - float(size.class_shares.max()), row_terms.NEGLIGIBLE)
    needed = SAMPLE_ROWS_A_COEFFICIENT * size.shape[0] * size.shape[1]
    wanted = max(LEAST_SAMPLE_ROWS, needed, 2 * ENOUGH_MINORITY / (HELD_SHARE * minority))
    if wanted > MOST_SAMPLE_SHARE * size.rows:
        return None
    counts, share = rows.by_class(np.sign), wanted * rows.by_class(np.square).sum()
    if share > MOST_SAMPLE_SHARE or (counts.sum() - counts.max()) * share < ENOUGH_MINORITY:
        return None  # Uneven weights leave fewer rows that count.
    sample, _ = rows.sample(lambda _, weights: np.broadcast_to(share, len(weights)), rng)
    held = rng.random(sample.size.rows) < HELD_SHARE
    path, _ = search(replace(problem, rows=normalised(sample)), name, [(~held, held)])
    return for_all_rows(path, float(share))


def for_all_rows(path: PenaltyPath, share: float) -> PenaltyPath:
    """The best L2 falls as 1 / rows, since it stands for a fixed prior, and L1 as its root."""
    factor = share if path.name == "l2" else share**0.5
    strengths = [strength * factor for strength in path.strengths]
    return replace(path, strengths=strengths, chosen=float(f"{path.chosen * factor:.3g}"))


def search(
    problem: Problem, name: Literal["l2", "l1"], folds: Sequence[tuple[Mask, Mask]]
) -> tuple[PenaltyPath, Start | None]:
    """The path, and a start near the chosen penalty's optimum."""
    strength, freeing = _range(problem, name)
    typical = float(np.median(freeing[freeing > 0]))
    if not (parts := _enough(problem.rows, folds)):
        return PenaltyPath(name, [], [], typical), None
    held_weight = sum(held.size.class_weights.sum() for _, held in parts)
    starts: list[Start | None] = [None] * len(parts)
    earlier: list[Floats | None] = [None] * len(parts)
    strengths: list[float] = []
    losses: list[float] = []
    best, best_loss, stale = starts[0], np.inf, 0
    for _ in range(MOST_STEPS):
        penalty = replace(problem.penalty, **{name: strength})
        loss = 0.0
        for index, (fit, held) in enumerate(parts):
            start = last = starts[index]
            if last and (before := earlier[index]) is not None and not penalty.l1:
                ahead = last.coefficients + CARRIED_ON * (last.coefficients - before)
                start = replace(last, coefficients=ahead)
            solution = solve(replace(problem, rows=fit, penalty=penalty), start, TOLERANCE)
            earlier[index] = last.coefficients if last else None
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
    gradient = bare.begin_at(start).gradient
    gradient[:, -1] = 0
    moments = problem.rows.moments(row_terms.curvatures, start)
    curvatures = np.maximum(_centred_squares(moments), 0)
    if not gradient.any() or not (curvatures > 0).any():
        return 1.0, np.ones(1)
    if name == "l1":
        return float(np.abs(gradient).max()), np.sqrt(curvatures / problem.rows.size.rows)
    # The curvature along the gradient, once the biases have followed.
    product, shares = bare.hessian_times(start, gradient)[0], problem.rows.size.class_shares
    of_bias = np.maximum(shares if len(start) > 1 else shares.prod(), row_terms.NEGLIGIBLE)
    along = np.vdot(gradient, product) - np.sum(product[:, -1] ** 2 / of_bias)
    highest = max(along / np.vdot(gradient, gradient), np.median(curvatures[curvatures > 0]))
    return float(10 ** (np.ceil(2 * np.log10(3 * highest)) / 2)), curvatures / 10


def _centred_squares(moments: Moments) -> Floats:
    """Σ R (x − x̄)² for each output and column, where x̄ is the mean under R."""
    return np.asarray(moments.second - moments.first**2 / moments.first[:, -1:])[:, :-1]


def _has_signal(rows: RowSums, coefficients: Floats, freeing: Floats, strength: float) -> bool:
    """Whether a column that the penalty still holds down goes with the residuals, by a score test.

    z² = (Σ wr(x − x̄))² / Σ (wr)²(x − x̄)², which a rare value in a rare class cannot inflate.
    """
    if not (waiting := (freeing > 0) & (freeing < strength)).any():
        return False
    _, scores = rows.sum(row_terms.loss_and_gradient, coefficients)
    moments = rows.moments(row_terms.squared_gradients, coefficients)
    scores -= scores[:, -1:] * moments.first / moments.first[:, -1:]
    squares = _centred_squares(moments)
    waiting &= squares > 0  # Those of a few rows that are surely right can underflow.
    z_squared = scores[:, :-1] ** 2 / squares
    return bool((waiting & (z_squared > 2 * np.log(z_squared.size) + CLEAR_SCORE)).any())


def _enough(rows: RowSums, folds: Sequence[tuple[Mask, Mask]]) -> list[tuple[RowSums, RowSums]]:
    """The rows to fit and to score of the last folds, as many as it takes to score enough."""
    parts, scored = [], np.zeros(len(rows.size.class_weights))
    for fit, held in reversed(folds):
        fitted, holding = (rows.by_class(np.asarray, mask) for mask in (fit, held))
        if holding.any() and np.count_nonzero(fitted) > 1:
            parts.append((_subset(rows, fit, 1 / float(fitted.sum())), _subset(rows, held, 1)))
            scored += rows.by_class(np.ones_like, held)
        minority = scored.sum() - scored[rows.size.class_weights.argmax()]
        if scored.sum() >= ENOUGH_HELD_OUT and minority >= ENOUGH_MINORITY:
            break
    return parts


def _subset(rows: RowSums, chosen: Mask, factor: float) -> RowSums:
    """Copied only if that is cheap. Else the other rows get no weight."""
    entries, outputs = rows.size.entries, rows.size.shape[0]
    is_few = chosen.mean() < MOST_COPIED_SHARE and entries <= MOST_COPIED_ENTRIES
    if is_few or (outputs >= MANY_CLASSES and entries <= MOST_ENTRIES_OF_COPIED_FOLDS):
        return rows.where(chosen).weighted(factor)
    return rows.weighted(factor, chosen)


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
