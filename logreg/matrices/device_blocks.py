"""`Block`'s products in `keras.ops`, for compiled code."""

from dataclasses import dataclass

from keras import ops

from logreg.runtime.arrays import Tensor

PANEL, MOST_PANELLED_OUTPUTS, LEAST_PANELLED_COLUMNS = 8, 16, 64
"""A panel's outputs fill a CPU's vector. Beyond the two limits, one plain product is as fast."""


def gains_by_panels(outputs: int, width: int) -> bool:
    return outputs <= MOST_PANELLED_OUTPUTS and width >= LEAST_PANELLED_COLUMNS


@dataclass(frozen=True)
class DenseTensors:
    values: Tensor

    def matmul(self, kernel: Tensor) -> Tensor:
        return ops.matmul(kernel, ops.transpose(self.values))

    def logits_by_panels(self, kernel: Tensor, bias: Tensor) -> Tensor:
        """For a CPU, whose product repacks its right side: here the kernel, and not the rows."""
        outputs = kernel.shape[0]
        if outputs == 1:  # Only two or more get XLA's fast product.
            kernel = ops.repeat(kernel, 2, axis=0)
        panels = [kernel[first : first + PANEL] for first in range(0, outputs, PANEL)]
        products = [ops.matmul(self.values, ops.transpose(panel)) for panel in panels]
        # XLA would swap the two sides back if the transpose came before the bias.
        return ops.transpose(ops.concatenate(products, axis=1)[:, :outputs] + bias)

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
