"""The encoder of arrays, which has one term."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse

from logreg.config.sources import Paths, paths_of
from logreg.data import new_rows
from logreg.data.adapters import images
from logreg.data.dataset import Rows, Source
from logreg.errors import ConfigError
from logreg.features.encoder import Encoder, Varying
from logreg.features.terms.array import ArrayTerm
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Integers, Values
from logreg.runtime.threads import spans

CHUNK_ROWS = 2**17


class ArrayEncoder(Encoder):
    kind: Literal["array"] = "array"
    terms: tuple[ArrayTerm]
    image_shape: tuple[int, ...] | None = None
    are_bytes: bool = False
    """Whether the training rows were, as image files are."""

    @classmethod
    def fit(cls, values: Values, source: Source, standardise: bool) -> Self:
        term = ArrayTerm.fit(values, source.divisor, source.first_index, standardise)
        return cls(
            terms=(term,), image_shape=source.image_shape, are_bytes=values.dtype == np.uint8
        )

    def matrix(self, inputs: Values) -> Matrix:
        return self.terms[0].matrix(inputs)

    def read(self, rows: Any, note: new_rows.Note) -> Values:
        return new_rows.array_in_memory(rows, self._layout, note)

    def chunks(self, source: Paths, note: new_rows.Note) -> Iterator[Values]:
        for path in paths_of(source):
            yield from _in_chunks(new_rows.array_file(path, self._layout, note)[0])

    def row_names(self, source: Paths) -> list[str]:
        return [*map(str, images.image_files(source))]

    def labelled(
        self, source: Any, score: Callable[[Values], None], note: new_rows.Note, by: Sequence[str]
    ) -> tuple[Rows, Integers]:
        if by:
            raise ConfigError("--by needs the model of a table. Remove it.")
        rows = new_rows.labelled_array(source, self._layout, note)
        for chunk in _in_chunks(rows.inputs):
            score(chunk)
        return rows, rows.numbers

    def of_columns(self, columns: dict[str, Floats]) -> Values:
        """From those that are features."""
        values = np.column_stack([*columns.values()])
        if (used := self.terms[0].columns) is None:
            return values
        places = np.ones(len(used)), (np.arange(len(used)), used)
        return sparse.csr_array(values) @ sparse.csr_array(
            places, (len(used), self.terms[0].inputs)
        )

    @property
    def _layout(self) -> new_rows.ArrayLayout:
        return new_rows.ArrayLayout(
            self.terms[0].inputs,
            self.terms[0].first_index,
            self.image_shape,
            self.are_bytes or self.terms[0].divisor == 255,
        )

    def column(self, inputs: Values, name: str) -> Floats:
        column = inputs[:, [int(name[1:]) - (self.terms[0].first_index or 0)]]
        return Matrix(column).dense(np.float64)[:, 0]

    def take(self, inputs: Values, rows: Integers | slice, names: Sequence[str] = ()) -> Values:
        return inputs[rows]

    def varying(self, name: str, smoothly: bool = False) -> Varying:
        feature = self._features[name]

        def matrix(values: Values, cells: Any) -> Matrix:
            centre, spread = (own[feature] for own in self.units())
            return Matrix((np.broadcast_to(cells, values.shape[0])[:, None] - centre) / spread)

        return Varying(np.array([feature]), [name], matrix, True)

    @cached_property
    def _features(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names())}

    def stored_units(self) -> tuple[Floats, Floats]:
        return self.units()


def _in_chunks(values: Values) -> Iterator[Values]:
    return (values[rows] for rows in spans(values.shape[0], CHUNK_ROWS))
