"""The sums over one piece of rows, in `keras.ops`. Each is compiled once, and gives float64."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from keras import ops

from logreg.matrices import logits_of
from logreg.matrices.device_blocks import DenseTensors
from logreg.model.objective import one_hot
from logreg.runtime.arrays import Tensor
from logreg.strategies.startup import backend
from logreg.sums import row_terms


@dataclass(frozen=True)
class Operands:
    block: Any
    logits: Tensor
    targets: Tensor
    weights: Tensor
    luck: Tensor
    """Each row's uniform number, which draws it if it is below the row's chance."""

    def responses(self, term: Any) -> Tensor:
        return term(ops, self.logits, self.targets, self.weights)[1]

    def drawn(self, curvature: Tensor, sure: Tensor) -> Tensor:
        """1 / chance for the rows that are drawn with chance curvature / `sure`, else 0."""
        factors = ops.maximum(sure / ops.maximum(curvature, row_terms.NEGLIGIBLE), 1)
        return ops.where(curvature >= self.luck * sure, factors, 0)


def sums(rows: Operands, term: Any) -> Any:
    return row_terms.block_sums(ops, term, rows.block, rows.logits, rows.targets, rows.weights)


def moments(rows: Operands, term: Any) -> Any:
    responses, squared = rows.responses(term), DenseTensors(ops.square(rows.block.values))
    total = ops.sum(responses, axis=1, keepdims=True)
    return total, rows.block.rmatmul(responses), squared.rmatmul(responses)


def gram(rows: Operands, term: Any, sure: Tensor, columns: Tensor, mix: Tensor) -> Any:
    """Of these columns, weighted by this mix of the outputs' curvatures."""
    curvature = ops.matmul(mix, rows.responses(term))
    roots = ops.sqrt(curvature * rows.drawn(curvature, sure))
    return [_times_itself(rows.block.columns(columns) * roots)]


def hessian(rows: Operands, _: None, sure: Tensor, columns: Tensor, outputs: Tensor) -> Any:
    """For pairs of column and output. Between classes −pₖpₗ, and within one p(1 − p)."""
    residuals = row_terms.exact_cross_entropy(ops, rows.logits, rows.targets)[1]
    variances = row_terms.variances(ops, residuals)
    weights = rows.weights * rows.drawn(ops.sum(variances, axis=0) * rows.weights, sure)
    entries = rows.block.columns(columns) * ops.sqrt(weights)
    within, between = (
        _times_itself(entries * ops.take(factors, outputs, axis=0))
        for factors in (ops.sqrt(variances), residuals + rows.targets)
    )
    return [ops.where(outputs[:, None] == outputs, within, -between)]


@cache
def compiled(kernel: Any, term: Any, outputs: int) -> Any:
    def run(values: Tensor, by_row: Any, coefficients: Tensor, *extras: Tensor) -> Any:
        weights, luck, *offsets = (ops.cast(each, values.dtype) for each in by_row[1:])
        targets = one_hot(ops, by_row[0], outputs, values.dtype)
        logits = logits_of(block := DenseTensors(values), coefficients, *offsets)
        rows = Operands(block, logits, targets, weights, luck)
        return [ops.cast(part, "float64") for part in kernel(rows, term, *extras)]

    return backend().compiled(run)


@cache
def added() -> Any:
    return backend().compiled(lambda *pair: [a + b for a, b in zip(*pair, strict=True)])


def _times_itself(rows: Tensor) -> Tensor:
    return ops.matmul(rows, ops.transpose(rows))
