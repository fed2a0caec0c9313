"""With fewer rows than columns, L2 keeps the weights within the span of the rows.

So the rows' coordinates in that span, which are the Cholesky factor of X · Xᵀ, pose the same
problem. It has fewer columns, and they are so little correlated that it takes far fewer steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.linalg import lapack, solve_triangular

from logreg.matrices import Matrix
from logreg.model.objective import Penalty
from logreg.runtime.arrays import Floats, Integers
from logreg.runtime.memory import fits_in_memory
from logreg.runtime.share import Share
from logreg.runtime.threads import in_threads, spans
from logreg.sums import HostSums, RowSums
from logreg.training.exact import stopping
from logreg.training.exact.problem import Problem
from logreg.training.exact.solver import Solution, Solver, Start, Watcher

LEAST_WIDTH, MOST_ROWS, MOST_PASSES = 400, 8192, 200
ROWS_A_PASS, PASSES_TO_COPY = 25, 15
"""The span costs one pass of a sigmoid for each 25 rows, and 15 besides."""
LEAST_PIVOT = 1e-10
"""As a share of the largest. Smaller ones have lost too many digits."""
BYTES_A_PAIR_OF_ROWS = 24
PIECE_COLUMNS, BAND_ROWS = 1024, 256


@dataclass(frozen=True)
class Span:
    problem: Problem
    """Of all workers' rows, by their coordinates, without a penalty."""
    pivots: Integers
    """The rows that make the span."""
    triangle: Floats
    """Their coordinates."""


@dataclass(frozen=True)
class RowSpace:
    own: HostSums
    share: Share
    rows: RowSums
    """Adds up every worker's `own`."""
    passes: int
    """As many as take the time of making the span."""

    @classmethod
    def of(cls, own: HostSums, share: Share | None, rows: RowSums) -> Self | None:
        """If the span could pay, and every worker has the memory for it."""
        count, width = rows.size.rows, own.matrix.width
        passes = int(count / ROWS_A_PASS / (1 + own.outputs / 4)) + PASSES_TO_COPY
        is_wide = width >= max(count, LEAST_WIDTH) and not own.matrix.is_sparse
        if not (is_wide and count <= MOST_ROWS and passes <= MOST_PASSES):
            return None
        is_cramped = not fits_in_memory(BYTES_A_PAIR_OF_ROWS * count**2)
        is_any_cramped = rows.by_class(lambda weights: weights * is_cramped).any()
        return None if is_any_cramped else cls(own, share or Share.whole(count), rows, passes)

    @cached_property
    def span(self) -> Span | None:
        """Unless rounding loses a direction, as beside columns of a far larger scale."""
        own, size = self.own, self.rows.size
        products, distinct = self._products_of_rows()
        least = LEAST_PIVOT * products.diagonal().max()
        factor, order, rank, _ = lapack.dpstrf(products.T, least, lower=False, overwrite_a=True)
        if not self.rows.agreed(np.array([float(rank >= max(distinct - 1, 1))]))[0]:
            return None
        factor, order = np.tril(factor[:rank].T), order - 1
        coordinates = np.empty(factor.shape, size.fast_type)
        coordinates[order] = factor
        offsets = None if own.matrix.offsets is None else self.share.joined(own.matrix.offsets)
        labels, weights = self.share.joined(own.labels), self.share.joined(own.weights)
        sums = HostSums(Matrix(coordinates, offsets=offsets), labels, weights, own.outputs)
        return Span(Problem(sums, Penalty(), is_whitened=True), order[:rank], factor[:rank])

    def solve(self, penalty: Penalty, start: Start | None, watch: Watcher) -> Solution:
        """A `start` is in the `span`, if there is one. The proof is on the rows as they are."""
        wide = Problem(self.rows, penalty)
        solver, steps = Solver(wide, None, watch), 2 * self.passes  # The span's solve costs too.
        if not start and (easy := solver.solve_if_easy(None, steps)).converged:
            return easy
        if not (span := self.span):
            return solver.solve(start or Start.at(easy.point))
        narrow = replace(span.problem, penalty=penalty)
        point = Solver(narrow).solve(start).point
        # The columns' means magnify what is left of the biases' gradient.
        found = self._outward(span, point.coefficients + stopping.bias_step(narrow, point))
        watch(point := wide.at(self.rows.agreed(found)))
        if stopping.proven_by_penalty(wide, point):
            return Solution(point, True)
        return solver.solve(Start.at(point))

    def _products_of_rows(self) -> tuple[Floats, int]:
        """The lower half of X · Xᵀ, and how many of the rows are distinct."""
        count, rng = self.rows.size.rows, np.random.default_rng(0)
        products, marks = np.zeros((count, count)), np.zeros(count)

        def add(piece: Floats, band: slice) -> None:
            products[band, : band.stop] += piece[band] @ piece[: band.stop].T

        for piece, _ in self._pieces():
            in_threads(partial(add, piece), spans(count, BAND_ROWS)[::-1])
            marks += (piece * rng.random(piece.shape[1])).sum(axis=1)  # BLAS rounds rows unalike.
        return products, len(np.unique(marks))

    def _outward(self, span: Span, coefficients: Floats) -> Floats:
        of_pivots = solve_triangular(span.triangle, coefficients[:, :-1].T, "T", lower=True).T
        parts = [(of_pivots @ piece[span.pivots], means) for piece, means in self._pieces()]
        kernel, means = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
        return np.column_stack([kernel, coefficients[:, -1] - kernel @ means])

    def _pieces(self) -> Iterator[tuple[Floats, Floats]]:
        """Runs of the columns about their means, and those means."""
        matrix = self.own.matrix
        for run in spans(matrix.width, PIECE_COLUMNS):
            own = matrix.columns(np.arange(run.start, run.stop))
            piece = self.share.joined(own.dense(np.float64))
            yield piece - (means := piece.mean(axis=0)), means
