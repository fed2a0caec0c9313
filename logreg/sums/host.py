"""`RowSums` in NumPy, over the blocks of a matrix, on all cores."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from logreg.matrices import Block, Matrix
from logreg.model.objective import one_hot
from logreg.runtime.arrays import Array, Floats, Integers, Mask, Tensor
from logreg.runtime.threads import in_threads, spans, thread_count
from logreg.sums.protocol import Chances, Moments, Size
from logreg.sums.row_terms import RowTerm, block_sums, by_class, residuals_of, variances

FLOAT32_FROM_ENTRIES = 2**20
"""On less data, float64 costs no more time, and saves the change of precision."""
CAST_FROM, LARGEST_CAST = 8, 1e12
"""From this many outputs, it pays to narrow each block of float64 values that can be squared."""
UNDERFLOWING = 1e-17
"""Products of smaller numbers are subnormal in float32, which takes many times as long."""
COUNTED_ROWS, TURNED_ENTRIES = 5000, 2**15
PROBED_ROWS, LONG_FROM, MOST_EXCESS = 500, 4, 20
"""Lengths take a pass, so they count as equal unless a few rows show one this many times longer."""
ROWS_A_PIECE = 1024
"""A sample is copied in pieces, so that each thread holds little of it."""


@dataclass(frozen=True, eq=False)
class HostSums:
    matrix: Matrix
    labels: Integers
    weights: Floats
    outputs: int

    @cached_property
    def size(self) -> Size:
        matrix = self.matrix
        is_narrow = matrix.stored * (1 + self.outputs // CAST_FROM) >= FLOAT32_FROM_ENTRIES and (
            matrix.fits_float32 or (self.outputs >= CAST_FROM and matrix.largest < LARGEST_CAST)
        )
        shape, dtype = (self.outputs, matrix.width + 1), np.float32 if is_narrow else np.float64
        return Size(matrix.rows, matrix.stored, shape, dtype, self.by_class(np.asarray))

    def sum(self, term: RowTerm, coefficients: Floats, dtype: Any = np.float64) -> tuple[Any, Any]:
        stored = np.asfortranarray(self.matrix.scaled(coefficients), dtype)  # As products want it.

        def of_block(span: slice, block: Block) -> tuple[Tensor, ...]:
            weights = self.weights[span].astype(dtype, copy=False)
            logits = self.matrix.logits(span, block, stored)
            return block_sums(np, term, block, logits, self._targets(span, dtype), weights)

        total, *parts = self.matrix.add_up(of_block, len(stored), dtype)
        return total, self._with_bias(*parts) if parts else None

    def moments(self, term: RowTerm, coefficients: Floats, keep: bool = False) -> Moments:
        matrix, stored = self.matrix, self.matrix.scaled(coefficients)
        kept = matrix.storage.empty((self.outputs, matrix.rows * keep), np.float32)

        def of_block(span: slice, block: Block) -> tuple[Floats, ...]:
            logits = matrix.logits(span, block, stored)
            targets = self._targets(span, logits.dtype)
            responses: Any = term(np, logits, targets, self.weights[span].astype(logits.dtype))[1]
            if keep:
                kept[:, span] = responses
            return responses.sum(1), block.rmatmul(responses), block.squared().rmatmul(responses)

        total, first, second = matrix.add_up(of_block, self.outputs, self.size.fast_type)
        if not np.isfinite(second).all():
            total, first, second = matrix.add_up(of_block, self.outputs)
        first, second = (self._with_bias(sums, total[:, None]) for sums in (first, second))
        return Moments(first, matrix.scaled(second), kept, term, coefficients)

    def hessian(
        self, coefficients: Floats, residuals: Callable[..., Floats] = residuals_of
    ) -> Floats:
        """`residuals` gives p − y from the logits and the targets."""
        stored, size = self.matrix.scaled(coefficients), self.matrix.width + 1

        def of_block(span: slice, block: Block) -> tuple[Floats]:
            logits, roots = self.matrix.logits(span, block, stored), np.sqrt(self.weights[span])
            if self.outputs == 1 and residuals is residuals_of:  # √(p(1 − p)), more cheaply.
                return (block.gram(roots / (2 * np.cosh(logits / 2))),)
            errors = residuals(logits, targets := self._targets(span))
            diagonal = np.sqrt(variances(np, errors)) * roots
            if self.outputs == 1:
                return (block.gram(diagonal),)
            hessian = -block.gram(np.maximum(errors + targets, 0) * roots)
            for output in range(self.outputs):
                own = slice(output * size, (output + 1) * size)
                hessian[own, own] = block.gram(diagonal[output : output + 1])
            return (hessian,)

        return self.matrix.scaled_gram(self.matrix.add_up(of_block, self.outputs)[0])

    def hessian_among(self, coefficients: Floats, inside: Mask, dtype: Any = np.float64) -> Floats:
        outputs, columns = np.nonzero(inside)
        edges = np.searchsorted(outputs, np.arange(self.outputs + 1))
        stored, used = self.matrix.scaled(coefficients), np.flatnonzero(inside[:, :-1].any(axis=0))
        places = np.searchsorted(used, columns)

        def of_pieces(pieces: list[slice]) -> Floats:
            """Between classes, −ZZᵀ for the rows Z = √w · pₖ · xⱼ. Within one, by p(1 − p)."""
            total = np.zeros((len(columns), len(columns)), dtype)
            within = [0] * self.outputs
            for span in pieces:
                block, targets = self.matrix.block(span, dtype), self._targets(span, dtype)
                errors = residuals_of(self.matrix.logits(span, block, stored), targets)
                roots = np.sqrt(self.weights[span]).astype(dtype)
                chances, spreads = (
                    (errors + targets) * roots,
                    np.sqrt(variances(np, errors)) * roots,
                )
                entries = np.vstack([block.columns(used), np.ones(len(roots), dtype)])[places]
                for output, (first, stop) in enumerate(itertools.pairwise(edges)):
                    own = entries[first:stop] * spreads[output]
                    within[output] += own @ own.T
                    entries[first:stop] *= np.where(
                        chances[output] > UNDERFLOWING, chances[output], 0
                    )
                total -= entries @ entries.T
            for own, (first, stop) in zip(within, itertools.pairwise(edges), strict=True):
                total[first:stop, first:stop] = own
            return total

        pieces, threads = spans(self.matrix.rows, 2 * ROWS_A_PIECE), thread_count()
        hessian = reduce(
            np.add, in_threads(of_pieces, [pieces[i::threads] for i in range(threads)])
        )
        scale = self.matrix.scaled(np.ones(inside.shape[1]))[columns].astype(dtype)
        return hessian if self.matrix.scale is None else hessian * scale * scale[:, None]

    def grams(self, curvatures: Moments, rates: Floats, rng: Any, dtype: Any) -> list[Floats]:
        def gram(drawn: tuple[Floats, tuple[Integers, Floats]]) -> Floats:
            own, (chosen, chances) = drawn
            roots = np.sqrt(own[chosen] / chances)
            total = np.zeros((self.matrix.width + 1,) * 2, dtype)
            for piece in spans(len(chosen), ROWS_A_PIECE):
                total += self.matrix.take(chosen[piece]).gram(roots[None, piece], dtype)
            return total

        pairs = zip(curvatures.responses, rates, strict=False)
        return in_threads(gram, [(own, self._draw(own * rate, rng)) for own, rate in pairs])

    def pooled_gram(self, curvatures: Moments, dtype: Any) -> Floats:
        return self.matrix.gram(np.sqrt(curvatures.responses.sum(axis=0))[None], dtype)

    def sample(self, chances: Chances, rng: Any) -> tuple[HostSums, HostSums]:
        chosen, own = self._draw(chances(self.labels, self.weights), rng)
        drawn = self.part(chosen)
        return drawn, replace(drawn, weights=drawn.weights / own)

    def excess_lengths(self) -> Floats | float:
        if self.matrix.is_sparse or not self.matrix.rows:
            return 1.0
        probe = self.matrix.sample(PROBED_ROWS).lengths(np.float64)
        if not 0 < LONG_FROM * (usual := float(np.median(probe))) < probe.max():
            return 1.0
        lengths: Floats = np.fmax(self.matrix.lengths(self.size.fast_type) / usual, 1)  # No NaN.
        return lengths.clip(max=MOST_EXCESS)

    def by_curvature(self, curvatures: Moments, rate: float, rng: Any) -> HostSums:
        return self.sample(lambda *_: curvatures.responses.sum(axis=0) * rate, rng)[1]

    def where(self, chosen: Mask) -> HostSums:
        return self.part(np.flatnonzero(chosen))

    def weighted(self, factor: float, chosen: Mask | None = None) -> HostSums:
        weights = self.weights * factor if chosen is None else self.weights * chosen * factor
        return replace(self, weights=self.matrix.storage.kept(weights))

    def columns(self, chosen: Integers) -> HostSums:
        return HostSums(self.matrix.columns(chosen), self.labels, self.weights, self.outputs)

    def entries_by_column(self) -> Integers:
        sample = self.matrix.sample(COUNTED_ROWS if self.matrix.is_sparse else self.matrix.rows)
        return sample.entries_by_column() * self.matrix.rows // max(sample.rows, 1)

    def by_class(self, of_weights: Callable[[Floats], Array], chosen: Mask | None = None) -> Floats:
        return by_class(of_weights(self.weights), self.labels, self.outputs, chosen)

    def agreed(self, array: Floats) -> Floats:
        return array

    def part(self, chosen: Integers | slice) -> HostSums:
        own = self.matrix.take(chosen), self.labels[chosen], self.weights[chosen]
        return HostSums(*own, self.outputs)

    def residuals(self, coefficients: Floats) -> Floats:
        """p − y, shape (outputs, rows)."""

        def of_piece(logits: Floats, labels: Integers) -> Floats:
            return residuals_of(logits.T, one_hot(np, labels, self.outputs, "float64")).T

        logits = self.matrix.matmul(coefficients)
        return self.matrix.storage.by_row(of_piece, logits.T, self.labels).T

    def _with_bias(self, of_columns: Floats, of_bias: Floats) -> Floats:
        """Sparse products come transposed, and are turned in pieces that fit the cache."""
        joined = np.empty((len(of_columns), self.matrix.width + 1))
        for piece in spans(self.matrix.width, TURNED_ENTRIES // len(joined) + 1):
            joined[:, piece] = of_columns[:, piece]
        joined[:, -1:] = of_bias
        return self.matrix.scaled(joined)

    def _targets(self, span: slice, dtype: Any = np.float64) -> Floats:
        return np.asarray(one_hot(np, self.labels[span], self.outputs, dtype))

    def _draw(self, chances: Floats, rng: Any) -> tuple[Integers, Floats]:
        chosen = np.flatnonzero(rng.random(self.matrix.rows) < chances)
        return chosen, np.minimum(chances[chosen], 1.0)
