"""The encoder of tables."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from logreg.config.schema import Features
from logreg.data import new_rows
from logreg.data.dataset import Rows
from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import TableSchema
from logreg.errors import DataError
from logreg.features.assembly import assembled
from logreg.features.design import Design
from logreg.features.encoder import Encoder
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.curve import CurveTerm
from logreg.features.terms.numeric import NumericTerm
from logreg.features.terms.product import ProductTerm
from logreg.features.terms.text import TextTerm
from logreg.features.terms.value import ValueTerm
from logreg.features.terms.vector import VectorTerm
from logreg.matrices import Matrix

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
        matrix = assembled(self.terms, inputs, np.float32 if self.float32 else np.float64)
        if not self.offsets:
            return matrix
        total = sum(term.numbers(inputs[term.column]) for term in self.offsets)
        return replace(matrix, offsets=inputs.storage.kept(np.asarray(total)))

    def bendable(self) -> list[str]:
        """The columns that are straight lines, and may get a curve."""
        lines = (
            name for term in self.terms if isinstance(term, NumericTerm) for name in term.fills
        )
        return [name for name in lines if self.table.roles[name] != "time of day"]

    def read(self, rows: Any, note: new_rows.Note) -> Frame:
        return new_rows.table_in_memory(rows, self.table, note)

    def chunks(self, path: Path, note: new_rows.Note) -> Iterator[Frame]:
        return new_rows.table_chunks(path, self.table, note)

    def labelled(self, path: Path, note: new_rows.Note) -> Rows:
        return new_rows.labelled_table(path, self.table, note)

    def identifiers(self) -> list[str]:
        return self.table.having("identifier")
