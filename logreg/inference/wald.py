"""Standard errors, tests and fit statistics of an unpenalised fit, from its Hessian."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse, special

from logreg.evaluation.findings import Inference
from logreg.inference.separation import flat_directions
from logreg.matrices import Matrix
from logreg.model.objective import Penalty
from logreg.runtime.arrays import Floats, Integers, Mask
from logreg.sums import HostSums
from logreg.training.exact.centring import Centred
from logreg.training.exact.collinearity import independent
from logreg.training.exact.curvature import DAMPING, Factor
from logreg.training.exact.problem import Point, Problem
from logreg.training.exact.solver import Solver

MAX_COEFFICIENTS = 3000
SETTLED = 1e-15
"""The Newton decrement at which a further step no longer changes the Hessian."""
MOST_POLISHING_STEPS = 4
SIGNAL_BELOW = 1e-3
"""The p-value from which the last digits of a nearly collinear column are more than rounding."""
MOST_INFLATION = 0.02 / DAMPING
"""Of a variance, by the other columns. Beyond it, damping shrinks the error by over 1%."""


@dataclass(frozen=True)
class Design:
    """What inference needs to know about the rows, beyond their values."""

    observations: float
    reference: int | None
    """The class whose coefficients are zero, in a softmax."""
    centres: Floats
    spreads: Floats
    groups: Integers | None = None
    is_sampled: bool = False
    """Whether the weights are sampling weights."""
    firth: bool = False

    @property
    def are_independent(self) -> bool:
        """Whether the rows are plain draws, so that the loss is their likelihood."""
        return self.groups is None and not self.is_sampled


def infer(centred: Centred, coefficients: Floats, design: Design) -> Inference:
    """The covariance is H⁻¹ / n, or else the sandwich H⁻¹ (Σ s sᵀ) H⁻¹ / n² of the draws' scores.

    `coefficients`, shape (outputs, width + 1), are near the optimum, and are polished first.
    """
    rows, problem = centred.rows, Problem(centred.rows, Penalty())
    point, kept = _identified(rows, centred.outward(coefficients, 1), design.observations)
    free = np.tile(kept, (rows.outputs, 1))
    if design.reference is not None:
        free[design.reference] = False
    nothing = np.zeros((0, free.sum()))
    flat = nothing if design.firth else flat_directions(rows, point.coefficients, free)
    offsets = design.centres / design.spreads + centred.moved
    separated, pinned = _moved_by(flat, free, offsets), free.copy()
    pinned[free] = _all_but_flat(flat)
    point, factor = _polished(problem, point, pinned, 0 if design.firth else MOST_POLISHING_STEPS)

    size = int(pinned.sum())
    covariance = factor.solve(np.eye(size)) / design.observations if factor else np.zeros((0, 0))
    inflation = covariance.diagonal() * design.observations / factor.scale**2 if factor else 0
    is_blurred = bool(np.any(inflation > MOST_INFLATION))
    if not design.are_independent:
        meat, draws = _score_products(rows, point, design)
        count, meat = design.observations, meat[np.ix_(pinned.ravel(), pinned.ravel())]
        correction = 1 if design.is_sampled else (count - 1) / max(count - size, 1)
        correction *= draws / (draws - 1) if draws > 1 else np.nan
        covariance = correction * covariance @ meat @ covariance
    errors = _own_unit_errors(covariance, pinned, offsets, design.spreads)
    errors[separated | ~free] = np.nan
    whole = np.zeros((pinned.size, pinned.size))
    whole[np.ix_(pinned.ravel(), pinned.ravel())] = covariance
    statistics = _statistics(rows, point.value, int(free.sum()), design)
    found = centred.outward(point.coefficients), point.coefficients, whole
    return Inference(*found, errors, ~kept, separated, is_blurred, statistics)


def _identified(rows: HostSums, coefficients: Floats, count: float) -> tuple[Point, Mask]:
    """The same probabilities from independent columns alone, and which columns those are."""
    problem = Problem(rows, Penalty())
    # Any row weights give the same rank. These keep an outlier from drowning the other rows.
    roots = rows.matrix.storage.by_row(
        lambda logits, weights: np.sqrt(weights) / np.maximum(np.abs(logits).max(axis=1) / 100, 1),
        rows.matrix.matmul(coefficients).T,
        rows.weights,
    )
    gram = rows.matrix.gram(roots[None])
    kept = independent(gram)
    point = problem.at(coefficients)
    if kept.all():
        return point, kept
    moved = np.where(kept, coefficients, 0)
    shared = coefficients[:, ~kept] @ gram[np.ix_(~kept, kept)]
    moved[:, kept] += Factor.of(gram[np.ix_(kept, kept)]).solve(shared)
    reduced = problem.at(moved)
    # Columns that differ only in their last digits can still carry signal. Then they all stay.
    freedom = (~kept).sum() * max(rows.outputs - 1, 1)
    is_same = 2 * count * (reduced.value - point.value) <= special.chdtri(freedom, SIGNAL_BELOW)
    return (reduced, kept) if is_same else (point, gram.diagonal() > 0)


def _moved_by(flat: Floats, free: Mask, offsets: Floats) -> Mask:
    """The coefficients that these directions change, once they are in the columns' own units."""
    directions = np.zeros((len(flat), *free.shape))
    directions[:, free] = flat
    parts = directions * np.append(-offsets, 1)
    moved = (directions != 0).any(axis=0)
    moved[:, -1] = (np.abs(parts.sum(axis=2)) > 1e-6 * np.abs(parts).sum(axis=2)).any(axis=0)
    return np.asarray(moved)


def _all_but_flat(flat: Floats) -> Mask:
    """Fix one coefficient for each flat direction, which leaves the others' errors as they are."""
    keep = np.ones(flat.shape[1], bool)
    if len(flat):
        keep[linalg.qr(flat, pivoting=True, mode="r")[1][: len(flat)]] = False
    return keep


def _polished(
    problem: Problem, point: Point, pinned: Mask, steps: int
) -> tuple[Point, Factor | None]:
    """Newton steps to the last digit, and the factored Hessian there."""
    if not pinned.any():
        return point, None
    inside = np.ix_(pinned.ravel(), pinned.ravel())
    while True:
        factor = Factor.of(problem.rows.hessian(point.coefficients)[inside])
        step = np.zeros(pinned.shape)
        step[pinned] = -factor.solve(point.gradient[pinned][None])[0]
        if not steps:
            return point, factor
        if -np.vdot(step, point.gradient) < SETTLED:
            return replace(point, coefficients=point.coefficients + step), factor
        trial, steps = problem.at(point.coefficients + step), steps - 1
        if not trial.value <= point.value * (1 + 1e-13):
            return point, factor
        point = trial


def _score_products(rows: HostSums, point: Point, design: Design) -> tuple[Floats, int]:
    """Σ s sᵀ for the gradient s of each group's summed loss, or of each row's; and their number."""
    by_row = rows.residuals(point.coefficients) * rows.weights * design.observations
    if design.groups is None:
        return rows.matrix.gram(by_row), rows.matrix.rows
    _, groups = np.unique(design.groups, return_inverse=True)
    blocks, matrix = [], rows.matrix
    for responses in by_row:
        by_group = sparse.csr_array((responses, (groups, np.arange(len(groups)))))
        sums, totals = by_group @ matrix.values, by_group.sum(axis=1)
        sums = sums.toarray() if matrix.is_sparse else sums
        sums = sums if matrix.shift is None else sums - np.outer(totals, matrix.shift)
        blocks.append(matrix.scaled(np.column_stack([sums, totals])))
    return (scores := np.hstack(blocks)).T @ scores, len(scores)


def _own_unit_errors(covariance: Floats, pinned: Mask, offsets: Floats, spreads: Floats) -> Floats:
    variances, positions = np.zeros(pinned.shape), np.cumsum(pinned).reshape(pinned.shape) - 1
    variances[pinned] = covariance.diagonal()
    variances[:, :-1] /= spreads**2
    for output, (mask, position) in enumerate(zip(pinned, positions, strict=True)):
        intercept = np.append(-offsets, 1)[mask]
        own = covariance[np.ix_(position[mask], position[mask])]
        variances[output, -1] = intercept @ own @ intercept
    return np.sqrt(variances)


def _null_loss(rows: HostSums) -> float:
    """Of the intercept alone, beside any offset."""
    if (offsets := rows.matrix.offsets) is None:
        return float(special.entr(rows.size.class_shares).sum())
    bare = replace(rows, matrix=Matrix(np.zeros((len(offsets), 1)), offsets=offsets))
    return Solver(Problem(bare, Penalty()), 1e-12).solve().point.value


def _statistics(rows: HostSums, loss: float, size: int, design: Design) -> dict[str, float]:
    count = design.observations
    deviance = 2 * count * loss
    null_deviance = 2 * count * _null_loss(rows)
    freedom = size - max(rows.outputs - 1, 1)
    statistics = {"observations": count, "deviance": deviance, "null_deviance": null_deviance}
    statistics["parameters"] = size
    if not design.is_sampled:
        statistics |= {"aic": deviance + 2 * size, "bic": deviance + size * float(np.log(count))}
    statistics["pseudo_r2"] = 1 - deviance / null_deviance
    # The test assumes independent rows and the likelihood's own maximum.
    if freedom and design.are_independent and not design.firth:
        ratio = max(null_deviance - deviance, 0.0)
        p_value = float(special.chdtrc(freedom, ratio))
        statistics |= {"lr_statistic": ratio, "lr_df": freedom, "lr_p_value": p_value}
    return statistics
