"""Whether one model is a special case of another, judged from their terms."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from logreg.features import Encoder
from logreg.features.terms import Term
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.product import ProductTerm
from logreg.features.terms.value import ValueTerm


@dataclass(frozen=True)
class Span:
    """The functions of one column that a factor can form."""

    column: str
    functions: tuple[str, ...] = ()
    degree: int = 1
    knots: frozenset[float] = frozenset()
    are_levels: bool = False

    def covers(self, other: Span) -> bool:
        if self.column != other.column or (self.are_levels and not self.degree):
            return self.column == other.column
        if self.functions != other.functions or self.are_levels != other.are_levels:
            return False
        if self.knots:  # A natural spline holds the straight line, and no other polynomial.
            ends = [(min(s.knots), max(s.knots)) for s in (self, other) if s.knots]
            is_line = not other.knots and other.degree == 1
            return is_line or (
                other.knots <= self.knots and (self.are_levels or ends[1:] == ends[:1])
            )
        return not other.knots and 0 < other.degree <= self.degree


def is_nested(small: Encoder, large: Encoder) -> bool:
    """Every product of the one is in a product of the other, whose further factors are levels."""

    def holds(outer: tuple[Span, ...], inner: tuple[Span, ...]) -> bool:
        return any(
            all(map(Span.covers, order, inner, strict=False))
            and all(s.are_levels for s in order[len(inner) :])
            for order in (itertools.permutations(outer) if len(inner) <= len(outer) < 7 else ())
        )

    offsets = [[term.label for term in getattr(each, "offsets", ())] for each in (small, large)]
    inner, outer = ({p for term in each.terms for p in _products(term)} for each in (small, large))
    return offsets[0] == offsets[1] and all(any(holds(o, p) for o in outer) for p in inner - outer)


def _products(term: Term) -> Iterator[tuple[Span, ...]]:
    if isinstance(term, ProductTerm):
        yield tuple(map(_span, term.factors))
    elif isinstance(term, BinsTerm | CategoricalTerm):
        yield (_span(term),)
    else:
        yield from ((Span(name),) for name in term.names())


def _span(factor: Any) -> Span:
    if isinstance(factor, ValueTerm):
        knots = frozenset(factor.starts if len(factor.starts) > 1 else ())
        return Span(factor.column, factor.functions, max(len(factor.pieces) - 1, 1), knots)
    if isinstance(factor, BinsTerm):
        return Span(factor.value.column, factor.value.functions, 1, frozenset(factor.edges), True)
    return Span(factor.title, degree=0, are_levels=True)
