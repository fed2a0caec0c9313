"""Products with one block of rows, X. Logits have the block's type, and sums are float64."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from logreg.arrays import Floats, Tensor, Values
from logreg.parallel import spans

DENSE_GRAM_FROM = 0.07
"""The share of stored entries from which BLAS on a dense copy beats a sparse product."""
DENSE_GRAM_ENTRIES = 2**20
TILE_WORK, MOST_TILE_ROWS, LEAST_TILE_WIDTH = 900_000, 256, 16
"""OpenBLAS multiplies tiles of up to a million products without packing them: twice as fast."""


class Block(Protocol):
    def matmul(self, kernel: Floats) -> Floats:
        """kernel · Xᵀ: (outputs, width) to (outputs, rows)."""

    def rmatmul(self, responses: Floats) -> Floats:
        """responses · X: (outputs, rows) to (outputs, width)."""

    def squared(self) -> "Block":
        """X with every entry squared."""

    def gram(self, factors: Floats) -> Floats:
        """ZᵀZ, where row i of Z is the Kronecker product of `factors[:, i]` and [xᵢ, 1]."""


def logits_of(block: Block, coefficients: Tensor) -> Tensor:
    """coefficients · [X, 1]ᵀ: (outputs, width + 1) to (outputs, rows)."""
    logits = block.matmul(coefficients[:, :-1])
    logits += coefficients[:, -1:]
    return logits


@dataclass(frozen=True, slots=True)
class DenseBlock:
    values: Floats

    def matmul(self, kernel: Floats) -> Floats:
        transposed = np.ascontiguousarray(kernel.T, self.values.dtype)
        tiles, rest = self._tiles(len(kernel))
        if tiles is None:
            return np.ascontiguousarray((rest @ transposed).T)
        parts = (tiles @ transposed).reshape(-1, len(kernel)), rest @ transposed
        product = np.empty((len(kernel), len(self.values)), self.values.dtype)
        return np.concatenate([part.T for part in parts], axis=1, out=product)

    def rmatmul(self, responses: Floats) -> Floats:
        responses = responses.astype(self.values.dtype, copy=False)
        tiles, rest = self._tiles(len(responses))
        if tiles is None:
            return (responses @ rest).astype(np.float64, copy=False)
        tiled = len(self.values) - len(rest)
        by_tile = responses[:, :tiled].reshape(-1, *tiles.shape[:2]).swapaxes(0, 1)
        return np.asarray((by_tile @ tiles).sum(axis=0) + responses[:, tiled:] @ rest, np.float64)

    def _tiles(self, outputs: int) -> tuple[Floats | None, Floats]:
        """Equal runs of rows, if those pay, and the rows that are left."""
        if outputs == 1:
            return None, self.values
        rows, width = self.values.shape
        length = min(TILE_WORK // (width * outputs + 1), MOST_TILE_ROWS) // 16 * 16
        if not 2 * outputs <= length < rows or width < LEAST_TILE_WIDTH:
            return None, self.values
        tiled = rows - rows % length
        return self.values[:tiled].reshape(-1, length, width), self.values[tiled:]

    def squared(self) -> "DenseBlock":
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
        return np.asarray(flat.T @ flat, np.float64)


@dataclass(frozen=True, slots=True)
class SparseBlock:
    values: Values
    transposed: Values

    @classmethod
    def of(cls, data: Floats, indices: Values, pointers: Values, width: int) -> "SparseBlock":
        # SciPy's constructors copy arrays that are views, so the parts are attached afterwards.
        rows = len(pointers) - 1
        pair = sparse.csr_array((rows, width)), sparse.csc_array((width, rows))
        for array in pair:
            array.data, array.indices, array.indptr = data, indices, pointers
        return cls(*pair)

    def with_data(self, data: Floats) -> "SparseBlock":
        return self.of(data, self.values.indices, self.values.indptr, self.values.shape[1])

    def matmul(self, kernel: Floats) -> Floats:
        product = self.values @ np.ascontiguousarray(kernel.T, self.values.dtype)
        return np.ascontiguousarray(product.T)

    def rmatmul(self, responses: Floats) -> Floats:
        product = self.transposed @ np.ascontiguousarray(responses.T, self.values.dtype)
        return np.ascontiguousarray(product.T, np.float64)

    def squared(self) -> "SparseBlock":
        return self.with_data(np.square(self.values.data))

    def gram(self, factors: Floats) -> Floats:
        rows, width = self.values.shape
        if len(factors) > 1 or self.values.nnz > DENSE_GRAM_FROM * rows * width:
            step = max(DENSE_GRAM_ENTRIES // max(width, 1), 1024)
            return _gram_in_pieces(self.values, factors, step, sparse.csr_array.toarray)
        weights = np.square(factors)
        weighted = self.with_data(
            self.values.data * np.repeat(weights, np.diff(self.values.indptr))
        )
        gram = np.empty((width + 1, width + 1))
        gram[:-1, :-1] = (self.transposed.tocsr() @ weighted.values).toarray()
        gram[-1] = gram[:, -1] = np.append(self.rmatmul(weights), weights.sum())
        return gram


def _gram_in_pieces(values: Values, factors: Floats, step: int, dense: Any) -> Floats:
    pieces = spans(values.shape[0], step)
    return np.asarray(sum(DenseBlock(dense(values[p])).gram(factors[:, p]) for p in pieces))
