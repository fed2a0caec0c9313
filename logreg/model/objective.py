"""The objective that both trainers minimise: mean(wᵢ · lossᵢ) + l2/2 · |W|² + l1 · |W|₁.

`xp` is `numpy` or `keras.ops`. Logits z, targets y and residuals have shape (outputs, rows), where
one output means a sigmoid and several a softmax. Losses have shape (rows,).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from logreg.runtime.arrays import Floats, Namespace, Tensor

_TINY = 1e-12


@dataclass(frozen=True)
class Penalty:
    l2: float = 0.0
    l1: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.l2 or self.l1)

    def value(self, xp: Namespace, kernel: Tensor) -> Tensor:
        ridge = self.l2 / 2 * xp.einsum("kj,kj->", kernel, kernel) if self.l2 else 0.0
        return ridge + self.l1 * xp.sum(xp.abs(kernel)) if self.l1 else ridge

    def subgradient(self, xp: Namespace, kernel: Tensor) -> Tensor:
        return self.l2 * kernel + self.l1 * xp.sign(kernel)


@dataclass(frozen=True)
class PenaltyPath:
    """How `auto` chose."""

    name: Literal["l2", "l1"]
    strengths: list[float]
    losses: list[float]
    """The held-out log loss at each strength."""
    chosen: float


type Loss = Callable[[Namespace, Tensor, Tensor], tuple[Tensor, Tensor]]
"""From logits and targets to each row's loss, and its gradient with respect to the logits."""


@dataclass(frozen=True)
class RowLoss:
    """The cross-entropy, or with `gamma` above 0 the focal loss."""

    gamma: float = 0.0
    smoothing: float = 0.0

    def __call__(self, xp: Namespace, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        if self.smoothing:
            targets = targets * (1 - self.smoothing) + self.smoothing / max(logits.shape[0], 2)
        if not self.gamma:
            return cross_entropy(xp, logits, targets)
        focal = _sigmoid_focal if logits.shape[0] == 1 else _softmax_focal
        return focal(xp, logits, targets, self.gamma)


def one_hot(xp: Namespace, labels: Tensor, outputs: int, dtype: str) -> Tensor:
    hot = labels[None] if outputs == 1 else xp.arange(outputs, dtype="int32")[:, None] == labels
    return hot.astype(dtype) if xp is np else xp.cast(hot, dtype)


def cross_entropy(xp: Namespace, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """−Σ y · log p, and the residuals p − y. Finite for any finite logits."""
    if logits.shape[0] == 1:
        odds = xp.exp(-xp.abs(logits))
        losses = xp.maximum(logits, 0.0) - targets * logits + _log1p(xp, odds)
        # p is ½ ± (½ − the lesser probability), summed in an order that keeps tiny residuals.
        side = xp.sign(logits)
        return losses[0], (0.5 * side + (0.5 - targets)) - side * odds / (1 + odds)
    shifted = logits - xp.max(logits, axis=0)
    odds = xp.exp(shifted)
    total = xp.sum(odds, axis=0)
    return xp.log(total) - xp.sum(targets * shifted, axis=0), odds / total - targets


def _log1p(xp: Namespace, odds: Tensor) -> Tensor:
    """Without AVX-512, NumPy's own is five times slower than its logarithm in float32."""
    if xp is not np or odds.dtype != np.float32:
        return xp.log1p(odds)
    rounded = 1 + odds
    return np.log(rounded) + (odds - (rounded - 1)) / rounded


def is_correct(xp: Namespace, logits: Tensor, targets: Tensor) -> Tensor:
    """Whether a row's class is the likeliest. Where all are equally likely, none is."""
    if logits.shape[0] == 1:
        return ((2 * targets - 1) * logits)[0] > 0
    own = xp.sum(targets * logits, axis=0)
    return own > xp.max(xp.where(targets > 0, -np.inf, logits), axis=0)


def log_probabilities(logits: Floats) -> Floats:
    """Shape (classes, rows). For a sigmoid: the negative class, then the positive."""
    if len(logits) == 1:
        logits = np.concatenate([np.zeros_like(logits), logits])
    shifted = logits - logits.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


def _sigmoid_focal(xp: Namespace, z: Tensor, y: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """m^γ · cross-entropy, where m = y(1 − p) + (1 − y)p is the chance of a miss."""
    losses, residuals = cross_entropy(xp, z, y)
    p = residuals + y
    miss = xp.maximum(y * (1 - p) + (1 - y) * p, _TINY)
    focus = xp.power(miss, gamma)
    through_focus = gamma * (1 - 2 * y) * p * (1 - p) / miss * losses
    return focus[0] * losses, focus * (residuals + through_focus)


def _softmax_focal(xp: Namespace, z: Tensor, y: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
    """−Σ y · (1 − p)^γ · log p."""
    shifted = z - xp.max(z, axis=0)
    log_p = shifted - xp.log(xp.sum(xp.exp(shifted), axis=0))
    p = xp.exp(log_p)
    miss = xp.maximum(1 - p, _TINY)
    focus = y * xp.power(miss, gamma)
    pull = focus * (1 - gamma * p * log_p / miss)
    return -xp.sum(focus * log_p, axis=0), p * xp.sum(pull, axis=0) - pull
