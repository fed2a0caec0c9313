"""Curvature for many classes, in classes × width numbers and two small rotations."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from logreg.runtime.arrays import Floats, Mask
from logreg.runtime.threads import in_threads, spans, thread_count
from logreg.training.exact.curvature import LEAST_CURVATURE

COUPLING = 0.8
"""The share of the coupling between classes that is kept. All of it took more passes."""
CAUTION = 2
"""Shortens steps along axes that are flat on average, as some classes are steep there."""
LEAST_CLASSES_A_THREAD = 64
LEAST_VARIANCE = 1e-6
"""As a share of a column's mean square: what float32 leaves of a centred sum."""


@dataclass(frozen=True)
class Kronecker:
    """H ≈ A ⊗ C + l2 · I, for columns taken about each class's own weighted mean.

    A is the Hessian of the biases, and C the covariance of the columns within classes. In the
    eigenvectors of both, that is a diagonal. Solves use (√size + CAUTION · √l2)² for its entries.
    """

    l2: float
    means: Floats
    """Shape (outputs, width)."""
    class_sizes: Floats
    class_axes: Floats
    column_sizes: Floats
    column_axes: Floats

    @classmethod
    def of(cls, of_biases: Floats, first: Floats, gram: Floats, l2: float, dtype: Any) -> Self:
        """With h = w · p(1 − p): `first` is h · X, and `gram` is Σ hₖᵢ xᵢxᵢᵀ over all classes."""
        totals = np.maximum(first[:, -1:], LEAST_CURVATURE)
        means, squares = first[:, :-1] / totals, gram[:-1, :-1] / totals.sum()
        covariance = squares - means.T @ (means * totals) / totals.sum()
        sizes, axes = np.linalg.eigh(covariance)
        sizes = np.maximum(sizes, LEAST_VARIANCE * squares.diagonal() @ axes**2)
        coupled = COUPLING * of_biases
        np.fill_diagonal(coupled, totals)
        class_sizes, class_axes = np.linalg.eigh(coupled)
        class_sizes = np.maximum(class_sizes, (1 - COUPLING) * totals.min())
        parts = means, class_sizes[:, None], class_axes, sizes, axes
        return cls(l2, *(part.astype(dtype) for part in parts))

    def with_l2(self, l2: float) -> Self:
        return replace(self, l2=l2)

    @cached_property
    def _diagonal(self) -> Floats:
        roots = np.sqrt(self.class_sizes * self.column_sizes) + CAUTION * math.sqrt(self.l2)
        return np.maximum(roots**2, 1e-30)

    def solve(self, vectors: Floats, free: Mask | None) -> Floats:
        """Only without L1, so all coefficients are free."""
        classes, columns, bias = self.class_axes, self.column_axes, vectors[..., -1:]
        rotated = _product(classes.T, vectors[..., :-1] - self.means * bias, columns)
        kernel = _product(classes, rotated / self._diagonal, columns.T)
        bias = classes @ (classes.T @ bias / self.class_sizes)
        return np.concatenate([kernel, bias - np.vecdot(kernel, self.means)[..., None]], axis=-1)


def _product(left: Floats, stack: Floats, right: Floats) -> Floats:
    shares = spans(len(left), max(-(-len(left) // thread_count()), LEAST_CLASSES_A_THREAD))
    return np.concatenate(in_threads(lambda rows: left[rows] @ stack @ right, shares), axis=-2)
