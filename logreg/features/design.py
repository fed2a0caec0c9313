"""Which terms a table gets: one for each column, or those of a formula."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from logreg.config.formula import MOST_PRODUCTS, Variable
from logreg.config.schema import Features
from logreg.data.tables.frame import Frame, by_column
from logreg.data.tables.names import name_key
from logreg.data.tables.schema import FEATURE_ROLES, NUMBER_ROLES, TableSchema
from logreg.errors import DataError, suggestion
from logreg.features.terms import TableTerm, calendar
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm, title_of
from logreg.features.terms.numeric import NumericTerm, is_switch
from logreg.features.terms.product import Factor, ProductTerm
from logreg.features.terms.text import TextTerm
from logreg.features.terms.value import ValueTerm
from logreg.features.terms.vector import VectorTerm
from logreg.runtime.memory import STREAM_ADVICE, require_memory

Product = tuple[Variable, ...]


@dataclass(frozen=True)
class Design:
    frame: Frame
    table: TableSchema
    settings: Features
    unpenalised: bool

    @property
    def drops(self) -> bool:
        """Whether columns of levels lose their reference level."""
        return self.unpenalised or self.settings.formula is not None

    def terms(self) -> list[Any]:
        self._check_references()
        if formula := self.table.formula(self.settings):
            return [*self._of_formula(formula.products)]
        terms = self._of_columns(self.table.having(*FEATURE_ROLES))
        if powers := self._each(self._power, [*self._powers()]):
            numeric: Any = terms[0]
            terms[:1] = [numeric.model_copy(update={"blanks": {}}), *powers, numeric.indicators()]
        return terms

    def offsets(self) -> list[ValueTerm]:
        formula = self.table.formula(self.settings)
        return [*map(self._value, formula.offsets)] if formula else []

    def _of_columns(self, names: Sequence[str]) -> list[TableTerm]:
        """Numbers, then levels, then words, then vectors."""
        frame, ngrams = self.frame, self.settings.ngrams
        numeric = self._having(names, "numeric") + self._having(names, "date", "time of day")
        levels = self._each(
            lambda each: self._levels(each[0], each[1], self.drops), self._with_levels(names)
        )
        terms: list[TableTerm] = [NumericTerm.fit(frame, numeric, self._scales)]
        terms += [term for term in levels if not term.part or term.width + self.drops > 1]
        for name in self._having(names, "text"):
            terms += [TextTerm.fit(name, frame, "words", ngrams.words)] if ngrams.words else []
            if ngrams.characters:
                terms.append(TextTerm.fit(name, frame, "characters", ngrams.characters))
        vectors = self._having(names, "vector")
        return terms + [VectorTerm.fit(name, frame, self._scales) for name in vectors]

    def _of_formula(self, products: list[Product]) -> Iterator[TableTerm]:
        """In the formula's order, with indicators for the blanks of the other numeric columns."""
        spanned: set[frozenset[Variable]] = {frozenset()}

        def kind(product: Product) -> Any:
            role = self.table.roles[product[0].column]
            is_plain = len(product) == 1 and product[0].is_plain
            return (role if role == "numeric" else product) if is_plain else None

        for key, run in itertools.groupby(products, kind):
            for own in [[*run]] if key else ([product] for product in run):
                names = [product[0].column for product in own]
                yield from self._of_columns(names) if key else [self._product(own[0], spanned)]
                spanned.update(part for product in own for part in self._spanned_by(product))
        marked = {product[0].column for product in products if kind(product)}
        others = dict.fromkeys(v.column for p in products for v in p if v.shape != "bins")
        names = self._having([name for name in others if name not in marked], *NUMBER_ROLES)
        yield NumericTerm.fit(self.frame, names, False).indicators()

    def _product(self, product: Product, spanned: set[frozenset[Variable]]) -> TableTerm:
        """R's rule: levels lose their reference where the product without them is already there."""

        def factor(variable: Variable) -> Factor:
            drop = self.drops and frozenset(product) - {variable} in spanned
            if variable.is_plain and self.table.roles[variable.column] == "categorical":
                return self._levels(variable.column, None, drop)
            value = self._value(variable)
            return BinsTerm.fit(variable, self.frame, drop) if variable.shape == "bins" else value

        factors, label = [*map(factor, product)], ":".join(map(str, product))
        if len(factors) == 1 and product[0].shape == "bins":
            return factors[0]
        most = None if self.unpenalised else self.settings.max_levels
        return ProductTerm.fit(label, factors, self.frame, self._scales, most)

    def _spanned_by(self, product: Product) -> Iterator[frozenset[Variable]]:
        """Itself, and itself without any of its factors of levels."""
        roles = self.table.roles
        levels = [v for v in product if v.shape == "bins" or roles[v.column] == "categorical"]
        for count in range(len(levels) + 1):
            yield from (
                frozenset(product) - {*some} for some in itertools.combinations(levels, count)
            )

    def _powers(self) -> Iterator[tuple[str, ...]]:
        """Of `features.polynomial`. The square of a column of 0 and 1 would be that column."""
        names, degree = self.table.having("numeric"), self.settings.polynomial
        if degree == 1:
            return
        if (count := math.comb(len(names) + degree, degree)) > MOST_PRODUCTS:
            raise DataError(
                f"features.polynomial: degree {degree} of {len(names):,} columns makes "
                f"{count - 1:,} terms, and the limit is {MOST_PRODUCTS:,}. Lower it."
            )
        if not self.frame.storage.on_disk:
            require_memory(8 * len(self.frame.own) * count, "The numeric features", STREAM_ADVICE)
        switches = {name for name in names if is_switch(self.frame[name])}
        for length in range(2, degree + 1):
            for power in itertools.combinations_with_replacement(names, length):
                if not any(a == b in switches for a, b in itertools.pairwise(power)):
                    yield power

    def _power(self, names: tuple[str, ...]) -> ProductTerm:
        factors = [self._value(Variable(name)) for name in names]
        return ProductTerm.fit(power_name(names), factors, self.frame, self._scales, None)

    @cached_property
    def _value(self) -> Callable[[Variable], ValueTerm]:
        table, frame = self.table, self.frame

        @cache
        def value(variable: Variable) -> ValueTerm:
            if (role := table.roles[variable.column]) not in NUMBER_ROLES:
                raise DataError(
                    f'features.formula: {variable} needs numbers here, but "{variable.column}" is '
                    f"read as {role}. Use the column alone, or list it in features.numeric."
                )
            return ValueTerm.fit(variable, frame)

        return value

    def _levels(self, column: str, part: str | None, drop: bool) -> CategoricalTerm:
        stated = {name_key(name): level for name, level in self.settings.reference.items()}
        reference, most = stated.get(name_key(title_of(column, part))), self.settings.max_levels
        return CategoricalTerm.fit(self.frame, column, part, drop, reference, most)

    def _with_levels(self, names: Sequence[str]) -> list[tuple[str, str | None]]:
        """Each column of levels, and each part of a date or time."""
        wanted: list[tuple[str, str | None]] = [
            (n, None) for n in self._having(names, "categorical")
        ]
        wanted += [(name, part) for name in self._having(names, "date") for part in calendar.PARTS]
        return wanted + [(name, "hour") for name in self._having(names, "time of day")]

    def _check_references(self) -> None:
        titles = [title_of(*each) for each in self._with_levels([*self.table.roles])]
        for name in self.settings.reference:
            if name_key(name) not in map(name_key, titles):
                raise DataError(
                    f'features.reference: "{name}" is not a categorical column. If it holds '
                    "numbers, list it in features.categorical. "
                    + (suggestion(name, titles) if titles else "")
                )

    @property
    def _scales(self) -> bool:
        return self.settings.scale == "standard"

    def _having(self, names: Sequence[str], *roles: str) -> list[str]:
        return [name for name in names if self.table.roles[name] in roles]

    def _each(self, fit: Callable[[Any], Any], keys: Sequence[Any]) -> list[Any]:
        with self.frame.share.team.in_step():
            return [*by_column(fit, keys, len(self.frame), self.frame.storage).values()]


def power_name(names: Sequence[str]) -> str:
    return "*".join(name if n == 1 else f"{name}^{n}" for name, n in Counter(names).items())
