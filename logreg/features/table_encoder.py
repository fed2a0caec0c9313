"""The encoder of tables: numeric terms, then levels, then words."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from logreg.config.schema import Features
from logreg.data import new_rows
from logreg.data.dataset import Rows
from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import TableSchema
from logreg.errors import DataError
from logreg.features.assembly import assembled
from logreg.features.encoder import Encoder
from logreg.features.terms.categorical import CategoricalTerm, fit_categorical
from logreg.features.terms.numeric import NumericTerm
from logreg.features.terms.text import TextTerm
from logreg.matrices import Matrix

MAX_WIDTH = 2_000_000


class TableEncoder(Encoder):
    kind: Literal["table"] = "table"
    terms: list[Annotated[NumericTerm | CategoricalTerm | TextTerm, Field(discriminator="kind")]]
    table: TableSchema

    @classmethod
    def fit(cls, frame: Frame, table: TableSchema, settings: Features, drop: bool) -> Self:
        """With `drop`, each categorical column loses its reference level."""
        terms: list[NumericTerm | CategoricalTerm | TextTerm] = [
            NumericTerm.fit(frame, table, settings),
            *fit_categorical(frame, table, settings, drop),
            *(TextTerm.fit(name, frame) for name in table.having("text")),
        ]
        if not 0 < (encoder := cls(terms=terms, table=table)).width <= MAX_WIDTH:
            raise DataError(
                f"The columns make {encoder.width:,} features, and a model needs from 1 to "
                f"{MAX_WIDTH:,}. Choose other columns with features.use."
            )
        return encoder

    def matrix(self, inputs: Frame) -> Matrix:
        return assembled(self.terms, inputs)

    def read(self, rows: Any, note: new_rows.Note) -> Frame:
        return new_rows.table_in_memory(rows, self.table, note)

    def chunks(self, path: Path, note: new_rows.Note) -> Iterator[Frame]:
        return new_rows.table_chunks(path, self.table, note)

    def labelled(self, path: Path, note: new_rows.Note) -> Rows:
        return new_rows.labelled_table(path, self.table, note)

    def identifiers(self) -> list[str]:
        return self.table.having("identifier")
