"""What each row adds to the sums that the solver needs. Shapes are as in `model.objective`.

A `RowTerm` gives a total and responses R, and a pass over the rows returns the summed totals and
R · [X, 1]. Where a step is involved, its logits Δz are stacked below the logits z.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from logreg.model.objective import cross_entropy
from logreg.runtime.arrays import Array, Floats, Integers, Mask, Namespace, Tensor

NEGLIGIBLE = 1e-30
"""A wrong class with less probability than this counts as having none."""

type RowTerm = Callable[[Namespace, Tensor, Tensor, Tensor], tuple[Tensor, Tensor | None]]


def block_sums(
    xp: Namespace, term: RowTerm, block: Any, logits: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, ...]:
    """The total, R · X and R · 1 over one block of rows."""
    total, responses = term(xp, logits, targets, weights)
    if responses is None:
        return (total,)
    return total, block.rmatmul(responses), xp.sum(responses, axis=1, keepdims=True)


def by_class(values: Array, labels: Integers, outputs: int, chosen: Mask | None) -> Floats:
    values = values if chosen is None else values * chosen
    return np.bincount(labels, values, max(outputs, 2)).astype(np.float64)


def exact_cross_entropy(xp: Namespace, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """`cross_entropy`, kept accurate for rows whose own class has a probability near 1."""
    if logits.shape[0] == 1:
        losses, residuals = cross_entropy(xp, logits, targets)
        return losses, xp.multiply(residuals, xp.abs(residuals) > NEGLIGIBLE)
    shifted = logits - xp.max(logits, axis=0)
    own, odds = xp.einsum("ki,ki->i", targets, shifted), xp.exp(shifted)
    odds = xp.multiply(odds, odds > targets + NEGLIGIBLE)  # Of the wrong classes alone.
    missed = xp.sum(odds, axis=0)
    odds -= targets * missed
    odds *= 1 / (missed + xp.exp(own))
    return xp.log1p(missed + xp.expm1(own)) - own, odds


def residuals_of(logits: Floats, targets: Floats) -> Floats:
    return np.asarray(exact_cross_entropy(np, logits, targets)[1])


def variances(xp: Namespace, residuals: Tensor) -> Tensor:
    """p(1 − p), the diagonal of a row's Hessian with respect to its logits."""
    size = xp.abs(residuals)
    return size * xp.maximum(1 - size, 0.0)


def loss_and_gradient(
    xp: Namespace, logits: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    losses, residuals = exact_cross_entropy(xp, logits, targets)
    return xp.dot(losses, weights), residuals * weights


def loss_only(
    xp: Namespace, logits: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, None]:
    return xp.sum(cross_entropy(xp, logits, targets)[0] * weights), None


def curvatures(
    xp: Namespace, logits: Tensor, targets: Tensor, weights: Tensor
) -> tuple[int, Tensor]:
    return 0, variances(xp, exact_cross_entropy(xp, logits, targets)[1]) * weights


def floored_curvatures(
    xp: Namespace, logits: Tensor, targets: Tensor, weights: Tensor
) -> tuple[int, Tensor]:
    """At least half the residual. A row that is surely wrong is flat, and invites a huge step."""
    size = xp.abs(exact_cross_entropy(xp, logits, targets)[1])
    return 0, size * xp.maximum(1 - size, 0.5) * weights


def squared_gradients(xp: Namespace, *rows: Tensor) -> tuple[int, Tensor]:
    return 0, xp.square(loss_and_gradient(xp, *rows)[1])


def hessian_product(
    xp: Namespace, stacked: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    """H · step, and as the total, how many probabilities the step would at least halve."""
    outputs = targets.shape[0]
    moves, (_, residuals) = stacked[outputs:], exact_cross_entropy(xp, stacked[:outputs], targets)
    if outputs == 1:
        changes = variances(xp, residuals) * moves
        along = residuals * moves
        size = xp.abs(residuals)
        halved = xp.logical_or(along > 0.5, (1 - size) * along < -size / 2)
    else:
        # The change in log p is Δz − p·Δz, arranged so that nothing cancels when p is near 1.
        relative = moves - xp.sum(targets * moves, axis=0) - xp.sum(residuals * moves, axis=0)
        changes = xp.maximum(residuals + targets, 0.0) * relative
        halved = xp.logical_and(relative < -0.5, residuals + 2 * targets > 0)
    return xp.sum(xp.where(halved, xp.sign(weights), 0.0)), changes * weights


def bias_hessian(
    xp: Namespace, logits: Tensor, targets: Tensor, weights: Tensor
) -> tuple[Tensor, None]:
    """The Hessian with respect to the biases alone, shape (outputs, outputs)."""
    _, residuals = exact_cross_entropy(xp, logits, targets)
    p, own = residuals + targets, xp.eye(targets.shape[0], dtype=logits.dtype)
    diagonal = xp.sum(variances(xp, residuals) * weights, axis=1)
    return own * diagonal - (1 - own) * xp.matmul(p * weights, xp.transpose(p)), None
