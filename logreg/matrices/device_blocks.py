"""`Block`'s products in `keras.ops`, for compiled code."""

from dataclasses import dataclass

from keras import ops

from logreg.runtime.arrays import Tensor

LIBRARY_PRODUCT_FROM = 64
"""Columns from which two equal outputs are faster than one: only they get XLA's fast product."""


@dataclass(frozen=True)
class DenseTensors:
    values: Tensor

    def matmul(self, kernel: Tensor) -> Tensor:
        if kernel.shape[0] == 1 and self.values.shape[1] >= LIBRARY_PRODUCT_FROM:
            return ops.matmul(ops.repeat(kernel, 2, axis=0), ops.transpose(self.values))[:1]
        return ops.matmul(kernel, ops.transpose(self.values))

    def rmatmul(self, responses: Tensor) -> Tensor:
        return ops.matmul(responses, self.values)

    def columns(self, chosen: Tensor) -> Tensor:
        """Of [X, 1], shape (chosen, rows)."""
        whole = ops.concatenate([self.values, ops.ones_like(self.values[:, :1])], axis=1)
        return ops.transpose(ops.take(whole, chosen, axis=1))


@dataclass(frozen=True)
class SparseTensors:
    """Entries as three lists of one length. Padding has the value zero."""

    values: Tensor
    rows: Tensor
    columns: Tensor
    shape: tuple[int, int]

    def matmul(self, kernel: Tensor) -> Tensor:
        return self._scattered(kernel, self.columns, self.rows, self.shape[0])

    def rmatmul(self, responses: Tensor) -> Tensor:
        return self._scattered(responses, self.rows, self.columns, self.shape[1])

    def _scattered(self, source: Tensor, origins: Tensor, ends: Tensor, count: int) -> Tensor:
        terms = ops.take(ops.transpose(source), origins, axis=0) * self.values[:, None]
        return ops.transpose(ops.segment_sum(terms, ends, num_segments=count))
