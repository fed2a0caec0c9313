"""The encoder of arrays, which has one term."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from logreg.data import new_rows
from logreg.data.dataset import Rows, Source
from logreg.features.encoder import Encoder
from logreg.features.terms.array import ArrayTerm
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Values
from logreg.runtime.threads import spans

CHUNK_ROWS = 2**17


class ArrayEncoder(Encoder):
    kind: Literal["array"] = "array"
    terms: tuple[ArrayTerm]
    image_shape: tuple[int, ...] | None = None

    @classmethod
    def fit(cls, values: Values, source: Source, standardise: bool) -> Self:
        term = ArrayTerm.fit(values, source.divisor, source.first_index, standardise)
        return cls(terms=(term,), image_shape=source.image_shape)

    def matrix(self, inputs: Values) -> Matrix:
        return self.terms[0].matrix(inputs)

    def read(self, rows: Any, note: new_rows.Note) -> Values:
        return new_rows.array_in_memory(rows, self.terms[0].inputs)

    def chunks(self, path: Path, note: new_rows.Note) -> Iterator[Values]:
        values, _ = new_rows.array_file(path, self.terms[0].inputs, self.terms[0].first_index)
        return (values[rows] for rows in spans(values.shape[0], CHUNK_ROWS))

    def labelled(self, path: Path, note: new_rows.Note) -> Rows:
        return new_rows.labelled_array(path, self.terms[0].inputs, self.terms[0].first_index)

    def stored_units(self) -> tuple[Floats, Floats]:
        return self.units()
