"""The encoder of tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from logreg.config.schema import Features
from logreg.config.sources import Paths
from logreg.data import new_rows
from logreg.data.dataset import Rows
from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import TableSchema
from logreg.errors import DataError
from logreg.features.assembly import assembled
from logreg.features.design import Design
from logreg.features.encoder import Encoder, Varying
from logreg.features.terms import LevelsTerm
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.curve import CurveTerm
from logreg.features.terms.numeric import NumericTerm
from logreg.features.terms.product import ProductTerm
from logreg.features.terms.text import TextTerm
from logreg.features.terms.value import ValueTerm
from logreg.features.terms.vector import VectorTerm
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Integers

MAX_WIDTH = 5_000_000

AnyTerm = NumericTerm | CategoricalTerm | TextTerm | VectorTerm | BinsTerm | CurveTerm | ProductTerm


class TableEncoder(Encoder):
    kind: Literal["table"] = "table"
    terms: list[Annotated[AnyTerm, Field(discriminator="kind")]]
    offsets: list[ValueTerm] = Field(default_factory=list)
    """Their sum is added to the logit as it is."""
    float32: bool = False
    """Curves have many entries, which then take a third less memory."""
    table: TableSchema

    @classmethod
    def fit(cls, frame: Frame, table: TableSchema, settings: Features, unpenalised: bool) -> Self:
        design, float32 = (
            Design(frame, table, settings, unpenalised),
            settings.curves and settings.scale == "standard",
        )
        encoder = cls(terms=design.terms(), offsets=design.offsets(), float32=float32, table=table)
        if not 0 < encoder.width <= MAX_WIDTH:
            raise DataError(
                f"The columns make {encoder.width:,} features, and a model needs from 1 to "
                f"{MAX_WIDTH:,}. Choose other columns with features.use or features.formula."
            )
        return encoder

    def matrix(self, inputs: Frame) -> Matrix:
        inputs = inputs.own
        matrix = assembled(self.terms, inputs, np.float32 if self.float32 else np.float64)
        if not self.offsets:
            return matrix
        return replace(matrix, offsets=inputs.storage.kept(np.sum(self.offset_values(inputs), 0)))

    def bendable(self) -> list[str]:
        """The columns that are straight lines, and may get a curve."""
        lines = (
            name for term in self.terms if isinstance(term, NumericTerm) for name in term.fills
        )
        return [name for name in lines if self.table.roles[name] != "time of day"]

    def column(self, inputs: Frame, name: str) -> Any:
        return inputs[name]

    def take(self, inputs: Frame, rows: Integers | slice, names: Sequence[str] = ()) -> Frame:
        some = inputs.only(names or inputs).take(rows).whole()
        return Frame({name: some[name] for name in some}, len(some))

    def varying(self, name: str, smoothly: bool = False) -> Varying:
        terms, features = list[Any](), [np.zeros(0, int)]
        for term, span in self._by_source[name]:
            if not (smoothly and any(name in each.sources() for each in _levels_in(term))):
                part, own = term.about(name)
                terms, features = [*terms, part], [*features, span.start + own]

        def matrix(frame: Frame, cells: Any) -> Matrix:
            if isinstance(cells, str):
                cells = pd.Categorical.from_codes(np.zeros(len(frame), np.int8), [cells])
            cells = np.full(len(frame), cells) if np.isscalar(cells) else cells
            return assembled(terms, Frame({**frame.columns, name: cells}, len(frame)))

        is_line = [type(term) for term in terms] == [NumericTerm] and terms[0].width == 1
        sources = [*{source for term in terms for source in term.sources()}]
        return Varying(np.concatenate(features), sources, matrix, is_line)

    def levels_of(self, name: str) -> dict[str, Any]:
        for term in (each for own, _ in self._by_source[name] for each in _levels_in(own)):
            if term.sources() == [name] and not getattr(term, "part", None):
                cells = {f"{term.title}={level}": cell for level, cell in term.cells().items()}
                return {(first := f"{term.title}={term.baseline()[0]}"): cells[first]} | cells
        return {}

    def is_bounded(self, name: str) -> bool:
        return any(domain.column == name and domain.functions for domain in self.table.domains)

    @cached_property
    def _by_source(self) -> dict[str, list[tuple[Any, slice]]]:
        found = defaultdict(list)
        for term, span in self.spans():
            for name in term.sources():
                found[name].append((term, span))
        return found

    def read(self, rows: Any, note: new_rows.Note) -> Frame:
        return new_rows.table_in_memory(rows, self.table, note)

    def chunks(self, source: Paths, note: new_rows.Note) -> Iterator[Frame]:
        return new_rows.table_chunks(source, self.table, note)

    def labelled(
        self, source: Any, score: Callable[[Frame], None], note: new_rows.Note, by: Sequence[str]
    ) -> tuple[Rows, Integers]:
        return new_rows.labelled_table(source, self.table, score, note, by)

    @property
    def target(self) -> str:
        return self.table.target

    def offset_columns(self) -> list[str]:
        return [term.column for term in self.offsets]

    def offset_values(self, inputs: Frame) -> list[Floats]:
        return [term.numbers(inputs[term.column]) for term in self.offsets]

    def identifiers(self) -> list[str]:
        return self.table.having("identifier")


def _levels_in(term: Any) -> list[LevelsTerm]:
    return term.levels if isinstance(term, ProductTerm) else [term] * isinstance(term, LevelsTerm)
