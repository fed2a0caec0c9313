"""`RowSums` over several workers. Each adds up its own rows, and every call is one exchange."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from logreg.runtime.arrays import Array, Floats, Integers, Mask
from logreg.runtime.team import Team
from logreg.sums.protocol import Chances, Moments, RowSums, Size
from logreg.sums.row_terms import RowTerm


class TeamSums:
    def __init__(self, own: RowSums, team: Team) -> None:
        self._own, self._team, size = own, team, own.size
        counts = team.each(size.rows)
        is_wide = int(size.fast_type is np.float64)
        entries, class_weights, wide = team.sum(size.entries, size.class_weights, is_wide)
        dtype = np.float64 if wide else np.float32
        self.size = Size(sum(counts), int(entries), size.shape, dtype, class_weights)
        self._span = slice(first := sum(counts[: team.index]), first + size.rows)

    def sum(self, term: RowTerm, coefficients: Floats, dtype: Any = np.float64) -> tuple[Any, Any]:
        total, product = self._own.sum(term, coefficients, dtype)
        total, *summed = self._team.sum(total, *(() if product is None else [product]))
        return total, summed[0] if summed else None

    def moments(self, term: RowTerm, coefficients: Floats, keep: bool = False) -> Moments:
        own = self._own.moments(term, coefficients, keep)
        first, second = self._team.sum(own.first, own.second)
        return replace(own, first=first, second=second)

    def hessian(self, coefficients: Floats) -> Floats:
        return self._total(self._own.hessian(coefficients))

    def hessian_among(self, coefficients: Floats, inside: Mask, dtype: Any = np.float64) -> Floats:
        return self._total(self._own.hessian_among(coefficients, inside, dtype))

    def grams(self, curvatures: Moments, rates: Floats, rng: Any, dtype: Any) -> list[Floats]:
        return list(self._team.sum(*self._own.grams(curvatures, rates, self._shared(rng), dtype)))

    def pooled_gram(self, curvatures: Moments, dtype: Any) -> Floats:
        return self._total(self._own.pooled_gram(curvatures, dtype))

    def sample(self, chances: Chances, rng: Any) -> tuple[RowSums, RowSums]:
        drawn, unbiased = self._own.sample(chances, self._shared(rng))
        return TeamSums(drawn, self._team), TeamSums(unbiased, self._team)

    def excess_lengths(self) -> Floats | float:
        return self._own.excess_lengths()

    def by_curvature(self, curvatures: Moments, rate: float, rng: Any) -> RowSums:
        return TeamSums(self._own.by_curvature(curvatures, rate, self._shared(rng)), self._team)

    def where(self, chosen: Mask) -> RowSums:
        return TeamSums(self._own.where(chosen[self._span]), self._team)

    def weighted(self, factor: float, chosen: Mask | None = None) -> RowSums:
        return TeamSums(self._own.weighted(factor, self._mine(chosen)), self._team)

    def columns(self, chosen: Integers) -> RowSums:
        return TeamSums(self._own.columns(chosen), self._team)

    def entries_by_column(self) -> Integers:
        return self._total(self._own.entries_by_column())

    def by_class(self, of_weights: Callable[[Floats], Array], chosen: Mask | None = None) -> Floats:
        return self._total(self._own.by_class(of_weights, self._mine(chosen)))

    def agreed(self, array: Floats) -> Floats:
        return np.asarray(self._team.agreed(array)[0])

    def _total(self, own: Array) -> Array:
        return np.asarray(self._team.sum(own)[0])

    def _mine(self, chosen: Mask | None) -> Mask | None:
        return None if chosen is None else chosen[self._span]

    def _shared(self, rng: np.random.Generator) -> _SharedDraws:
        return _SharedDraws(rng, self._span, self.size.rows)


@dataclass(frozen=True)
class _SharedDraws:
    """Gives each row the number that it would get from one worker, and skips the others'."""

    rng: Any
    span: slice
    rows: int

    def random(self, count: int) -> Floats:
        self.rng.bit_generator.advance(self.span.start)
        numbers: Floats = self.rng.random(count)
        self.rng.bit_generator.advance(self.rows - self.span.stop)
        return numbers
