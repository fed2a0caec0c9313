"""Products with one block of rows, X. Results have the block's type."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from logreg.runtime.arrays import Floats, Integers, Tensor, Values
from logreg.runtime.threads import spans

DENSE_GRAM_FROM = 0.07
"""The share of stored entries from which BLAS on a dense copy beats a sparse product."""
DENSE_GRAM_ENTRIES = 2**20
FEW_VECTORS = 3
"""SciPy multiplies these faster one by one."""
LONG_ROW = 96
"""From this width, BLAS multiplies row by row faster than it does a matrix by a vector."""
MANY_OUTPUTS = 32
"""With fewer, BLAS is faster at the transposed product, even with the copy that follows."""


class Block(Protocol):
    def matmul(self, kernel: Floats) -> Floats:
        """kernel · Xᵀ: (outputs, width) to (outputs, rows)."""

    def rmatmul(self, responses: Floats) -> Floats:
        """responses · X: (outputs, rows) to (outputs, width)."""

    def columns(self, chosen: Integers) -> Floats:
        """Dense, shape (chosen, rows)."""

    def squared(self) -> Block:
        """X with every entry squared."""

    def gram(self, factors: Floats) -> Floats:
        """ZᵀZ, where row i of Z is the Kronecker product of `factors[:, i]` and [xᵢ, 1]."""


def logits_of(block: Any, coefficients: Tensor, offsets: Tensor | None = None) -> Tensor:
    """coefficients · [X, 1]ᵀ: (outputs, width + 1) to (outputs, rows). Offsets move the first."""
    logits = block.matmul(coefficients[:, :-1])
    logits += coefficients[:, -1:]
    if offsets is not None:
        logits += offsets[None] * np.eye(coefficients.shape[0], 1, dtype=np.float32)
    return logits


@dataclass(frozen=True, slots=True)
class DenseBlock:
    values: Floats

    def matmul(self, kernel: Floats) -> Floats:
        transposed = np.ascontiguousarray(kernel.T, self.values.dtype)
        if len(kernel) == 1 and len(transposed) >= LONG_ROW and self.values.flags.c_contiguous:
            return np.asarray(np.vecdot(self.values, transposed[:, 0]))[None]
        if len(kernel) >= MANY_OUTPUTS:
            return np.asarray(transposed.T @ self.values.T)
        return np.ascontiguousarray((self.values @ transposed).T)

    def rmatmul(self, responses: Floats) -> Floats:
        # `@` makes up to 500 numbers without letting other threads run, but `dot` copies a view.
        product: Any = np.dot if self.values.flags.c_contiguous else np.matmul
        return np.asarray(product(responses.astype(self.values.dtype, copy=False), self.values))

    def columns(self, chosen: Integers) -> Floats:
        return np.ascontiguousarray(self.values.take(chosen, axis=1).T)

    def squared(self) -> DenseBlock:
        return DenseBlock(np.square(self.values))

    def gram(self, factors: Floats) -> Floats:
        rows, width = self.values.shape
        step = max(DENSE_GRAM_ENTRIES // ((width + 1) * len(factors)), 1024)
        if rows > step:
            return _gram_in_pieces(self.values, factors, step, np.asarray)
        scale = factors.T.astype(self.values.dtype, copy=False)
        expanded = np.empty((*scale.shape, width + 1), scale.dtype)
        np.multiply(self.values[:, None], scale[:, :, None], out=expanded[:, :, :-1])
        expanded[:, :, -1] = scale
        flat = expanded.reshape(rows, expanded.shape[1] * (width + 1))
        return np.asarray(np.dot(flat.T, flat), np.float64)


@dataclass(frozen=True, slots=True)
class SparseBlock:
    values: Values
    transposed: Values

    @classmethod
    def of(cls, data: Floats, indices: Values, pointers: Values, width: int) -> SparseBlock:
        # SciPy's constructors copy arrays that are views, so the parts are attached afterwards.
        rows = len(pointers) - 1
        pair = sparse.csr_array((rows, width)), sparse.csc_array((width, rows))
        for array in pair:
            array.data, array.indices, array.indptr = data, indices, pointers
        return cls(*pair)

    def with_data(self, data: Floats) -> SparseBlock:
        return self.of(data, self.values.indices, self.values.indptr, self.values.shape[1])

    def matmul(self, kernel: Floats) -> Floats:
        return np.ascontiguousarray(_times(self.values, kernel))

    def rmatmul(self, responses: Floats) -> Floats:
        return _times(self.transposed, responses)

    def columns(self, chosen: Integers) -> Floats:
        return np.asarray(self.values[:, chosen].T.toarray(order="C"))

    def squared(self) -> SparseBlock:
        return self.with_data(np.square(self.values.data))

    def gram(self, factors: Floats) -> Floats:
        rows, width = self.values.shape
        if len(factors) > 1 or self.values.nnz > DENSE_GRAM_FROM * rows * width:
            step = max(DENSE_GRAM_ENTRIES // max(width, 1), 1024)
            return _gram_in_pieces(self.values, factors, step, sparse.csr_array.toarray)
        weights = np.square(factors)
        by_entry = np.repeat(weights, np.diff(self.values.indptr))
        weighted = self.with_data(self.values.data * by_entry)
        gram = np.empty((width + 1, width + 1))
        gram[:-1, :-1] = (self.transposed.tocsr() @ weighted.values).toarray()
        gram[-1] = gram[:, -1] = np.append(self.rmatmul(weights), weights.sum())
        return gram


def _times(matrix: Values, vectors: Floats) -> Floats:
    """vectors · matrixᵀ."""
    vectors = vectors.astype(matrix.dtype, copy=False)
    if len(vectors) <= FEW_VECTORS:
        return np.array([matrix @ vector for vector in vectors])
    return np.asarray((matrix @ np.ascontiguousarray(vectors.T)).T)


def _gram_in_pieces(values: Values, factors: Floats, step: int, dense: Any) -> Floats:
    pieces = spans(values.shape[0], step)
    return np.asarray(sum(DenseBlock(dense(values[p])).gram(factors[:, p]) for p in pieces))
