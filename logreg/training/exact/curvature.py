"""Explicit Hessians and their stand-ins, with solves restricted to the coefficients in `free`."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack

from logreg.runtime.arrays import Floats, Mask
from logreg.runtime.threads import in_threads, spans

LEAST_CURVATURE, PIECE_ENTRIES = 1e-40, 2**17
DAMPING, FLOAT32_DAMPING = 1e-14, 1e-6
"""Added to a unit diagonal: just above rounding, so that duplicate columns can be factored."""


class Curvature(Protocol):
    @property
    def means(self) -> Floats:
        """Of the columns, weighted by each output's curvature. Shape (outputs, width)."""

    def solve(self, vectors: Floats, free: Mask | None) -> Floats:
        """H⁻¹ · v for a stack of coefficient-shaped vectors, with zeros outside `free`."""

    def with_l2(self, l2: float) -> Curvature: ...


@dataclass(frozen=True)
class Factor:
    """The Cholesky factor of a Hessian that was first scaled to a unit diagonal."""

    triangle: Floats
    scale: Floats

    @classmethod
    def of(cls, hessian: Floats, ridge: Floats | float = 0.0) -> Factor:
        diagonal = np.maximum(hessian.diagonal() + ridge, LEAST_CURVATURE)
        scale = diagonal**-0.5
        narrow = scale.astype(hessian.dtype, copy=False)
        factorise = lapack.dpotrf if hessian.itemsize == 8 else lapack.spotrf
        damping = DAMPING if hessian.itemsize == 8 else FLOAT32_DAMPING
        while True:
            scaled = hessian * narrow
            scaled *= narrow[:, None]
            scaled.flat[:: len(scale) + 1] = 1 + damping
            triangle, failure = factorise(scaled.T, lower=True, overwrite_a=True, clean=False)
            if not failure or damping > 1e3:
                return cls(triangle, scale)
            damping *= 10

    def solve(self, vectors: Floats) -> Floats:
        """For vectors as rows."""
        solve = lapack.dpotrs if self.triangle.itemsize == 8 else lapack.spotrs
        solved, _ = solve(self.triangle, (vectors * self.scale).T, lower=True)
        return np.asarray(solved.T * self.scale)


@dataclass
class Blocks:
    """The loss's Hessian as one matrix, or as one block for each class."""

    hessians: list[Floats]
    l2: float
    shape: tuple[int, int]
    _factored: tuple[Mask | None, list[Factor]] | None = field(default=None, repr=False)

    @cached_property
    def ridge(self) -> Floats:
        ridge = np.full(self.shape, self.l2)
        ridge[:, -1] = 0
        return ridge.reshape(len(self.hessians), -1)

    @cached_property
    def means(self) -> Floats:
        size = self.shape[1]
        blocks = [h.reshape(-1, size, len(h) // size, size) for h in self.hessians]
        sums = np.concatenate([np.einsum("kkj->kj", block[:, -1]) for block in blocks])
        return np.asarray(sums[:, :-1] / np.maximum(sums[:, -1:], LEAST_CURVATURE))

    @cached_property
    def _added(self) -> Floats:
        return self.ridge + DAMPING * self.diagonal().reshape(self.ridge.shape)

    @cached_property
    def _whole(self) -> Factor:
        return Factor.of(self.hessians[0], self.ridge[0])

    def with_l2(self, l2: float) -> Blocks:
        return self if l2 == self.l2 else Blocks(self.hessians, l2, self.shape)

    def diagonal(self) -> Floats:
        diagonals = np.array([hessian.diagonal() for hessian in self.hessians]) + self.ridge
        return np.maximum(diagonals, LEAST_CURVATURE).reshape(self.shape)

    def times(self, vector: Floats) -> Floats:
        """Damped as the factor is. Rounding leaves dependent columns a negative curvature."""
        parts = vector.reshape(len(self.hessians), -1)
        products = [hessian @ part for hessian, part in zip(self.hessians, parts, strict=True)]
        return np.asarray(products + self._added * parts).reshape(self.shape)

    def solve(self, vectors: Floats, free: Mask | None) -> Floats:
        count = len(self.hessians)
        if count == 1 and free is None:
            return self._whole.solve(vectors.reshape(len(vectors), -1)).reshape(vectors.shape)
        kept: Any = [slice(None)] * count if free is None else free.reshape(count, -1)

        def factor(block: int) -> Factor:
            hessian = self.hessians[block][kept[block]][:, kept[block]]
            return Factor.of(hessian, self.ridge[block, kept[block]])

        if self._factored is None or not np.array_equal(self._factored[0], free):  # type: ignore[arg-type]
            self._factored = free, in_threads(factor, range(count))
        parts = vectors.reshape(len(vectors), count, -1)
        solved = np.zeros_like(parts)
        for block, cholesky in enumerate(self._factored[1]):
            solved[:, block, kept[block]] = cholesky.solve(parts[:, block, kept[block]])
        return solved.reshape(vectors.shape)


class Restricted(Blocks):
    """The whole Hessian of the coefficients `inside`. The others neither move nor feel a move."""

    def __init__(self, hessian: Floats, inside: Mask, l2: float) -> None:
        hessian.flat[:: len(hessian) + 1] += l2 * (np.nonzero(inside)[1] < inside.shape[1] - 1)
        self._compact, self._inside = Blocks([hessian], 0, (1, len(hessian))), inside

    def diagonal(self) -> Floats:
        return self._spread(self._compact.diagonal(), 1)

    def times(self, vector: Floats) -> Floats:
        return self._spread(self._compact.times(vector[None, self._inside]))

    def solve(self, vectors: Floats, free: Mask | None) -> Floats:
        own = None if free is None else free[None, self._inside]
        solved = self._compact.solve(vectors[:, None, self._inside], own)
        return np.array([self._spread(each) for each in solved])

    def _spread(self, compact: Floats, outside: float = 0) -> Floats:
        result = np.full(self._inside.shape, float(outside))
        result[self._inside] = compact[0]
        return result


class Diagonal:
    """The Hessian's diagonal, as it would be if every column had a weighted mean of zero."""

    def __init__(self, sums: Floats, squares: Floats, l2: float, dtype: Any) -> None:
        self._sums, self._squares = sums, squares
        self._bias = np.maximum(sums[:, -1], LEAST_CURVATURE)
        means = sums / self._bias[:, None]
        inverse = 1 / np.maximum(np.maximum(squares - sums * means, 1e-6 * squares) + l2, 1e-30)
        inverse[:, -1] = 0
        self._means, self._inverse = means.astype(dtype), inverse.astype(dtype)

    @property
    def means(self) -> Floats:
        return self._means[:, :-1]

    def with_l2(self, l2: float) -> Diagonal:
        return Diagonal(self._sums, self._squares, l2, self._means.dtype)

    def solve(self, vectors: Floats, free: Mask | None) -> Floats:
        solved = np.empty(vectors.shape, np.result_type(vectors, self._means))

        def fill(outputs: slice) -> None:
            own, result, means = vectors[:, outputs], solved[:, outputs], self._means[outputs]
            np.multiply(means, -own[..., -1:], out=result)
            result += own
            result *= (
                self._inverse[outputs] if free is None else (self._inverse[outputs] * free[outputs])
            )
            result[..., -1] = own[..., -1] / self._bias[outputs] - np.vecdot(result, means)

        in_threads(fill, spans(len(self._bias), PIECE_ENTRIES // vectors.shape[-1] + 1))
        return solved
