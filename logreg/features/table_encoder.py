"""Typed columns as a matrix: numeric terms, then one-hot levels, then words."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from logreg.arrays import Floats, Integers, Values
from logreg.config.schema import Features, Section
from logreg.data.tables.frame import Frame, by_column
from logreg.data.tables.names import name_key
from logreg.data.tables.schema import TableSchema
from logreg.errors import DataError, suggestion
from logreg.features import calendar
from logreg.features.categorical import UNSEEN, CategoricalTerms
from logreg.features.numeric import NumericTerms
from logreg.features.text import TextTerms
from logreg.matrices import Matrix, stacked
from logreg.memory import STREAM_ADVICE, require_memory
from logreg.parallel import in_threads, spans
from logreg.spill import empty

MAX_NUMERIC_TERMS = 100_000
MAX_WIDTH = 2_000_000
CHUNK_ENTRIES = 2**19
PIECE_ENTRIES = 2**22
"""Of a streamed table, encoded at a time by each thread."""
WORDS_A_TEXT = 100
SPARSE_BYTES, DENSE_BYTES = 12, 8


class TableEncoder(Section):
    kind: Literal["table"] = "table"
    table: TableSchema
    numeric: NumericTerms
    categorical: list[CategoricalTerms]
    text: list[TextTerms]

    @classmethod
    def fit(cls, frame: Frame, table: TableSchema, settings: Features, drop: bool) -> Self:
        """With `drop`, each categorical column loses its reference level."""
        expanded = table.having("numeric")
        if (
            count := math.comb(len(expanded) + settings.polynomial, settings.polynomial)
        ) > MAX_NUMERIC_TERMS:
            raise DataError(
                f"features.polynomial: degree {settings.polynomial} of {len(expanded):,} columns "
                f"makes {count - 1:,} terms, and the limit is {MAX_NUMERIC_TERMS:,}. Lower it."
            )
        if frame.positions is None:
            require_memory(len(frame) * count * DENSE_BYTES, "The numeric features", STREAM_ADVICE)
        levels = _level_readers(frame, table)
        references = _references(settings.reference, list(levels))
        categorical = by_column(
            lambda name: CategoricalTerms.fit(name, levels[name](), drop, references.get(name)),
            list(levels),
            len(frame),
        )
        encoder = cls(
            table=table,
            numeric=NumericTerms.fit(
                partial(_numbers, frame, table),
                len(frame),
                expanded + table.having("date", "time of day"),
                expanded,
                settings,
            ),
            categorical=[
                c for c in categorical.values() if c.column in frame or c.width + drop > 1
            ],
            text=[TextTerms.fit(name, frame) for name in table.having("text")],
        )
        if not 0 < encoder.width <= MAX_WIDTH:
            raise DataError(
                f"The columns make {encoder.width:,} features, and a model needs from 1 to "
                f"{MAX_WIDTH:,}. Choose other columns with features.use."
            )
        return encoder

    @property
    def parts(self) -> list[NumericTerms | CategoricalTerms | TextTerms]:
        return [self.numeric, *self.categorical, *self.text]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)

    def terms(self) -> list[str]:
        return [term for part in self.parts for term in part.terms()]

    def units(self) -> tuple[Floats, Floats]:
        """A feature is (own units − centre) / spread."""
        rest = (0, self.width - len(self.numeric.products))
        centres, spreads = np.array(self.numeric.centres), np.array(self.numeric.spreads)
        return np.pad(centres, rest), np.pad(spreads, rest, constant_values=1)

    def unseen(self, frame: Frame) -> dict[str, int]:
        """How many cells of each column hold a level that training did not have."""
        parts = [part for part in self.categorical if part.column in frame]
        counts = {part.column: part.unseen(frame[part.column]) for part in parts}
        return {column: count for column, count in counts.items() if count}

    def matrix(self, frame: Frame) -> Matrix:
        """Sparse where that is smaller. On disk if the frame is."""
        shape = len(frame), self._slots if self._is_sparse else self.width
        if frame.positions is None:
            size = math.prod(shape) * (SPARSE_BYTES if self._is_sparse else DENSE_BYTES)
            require_memory(size, "The encoded rows", STREAM_ADVICE)
            return Matrix(self._encoded(frame, np.empty(shape)))
        length = PIECE_ENTRIES // (shape[1] + WORDS_A_TEXT * len(self.text)) + 1
        if not self._is_sparse:
            data = empty(shape)
            in_threads(
                lambda rows: self._encoded(frame.take(rows), data[rows]), spans(len(frame), length)
            )
            return Matrix(data)

        def piece(rows: slice) -> Values:
            return self._encoded(frame.take(rows), np.empty((rows.stop - rows.start, shape[1])))

        return Matrix(stacked(piece, spans(len(frame), length)))

    @property
    def _slots(self) -> int:
        """Entries that a row can have, apart from its words."""
        return self.numeric.width + len(self.categorical)

    @property
    def _is_sparse(self) -> bool:
        return bool(self.text) or self._slots * SPARSE_BYTES < self.width * DENSE_BYTES

    def _encoded(self, frame: Frame, data: Floats) -> Values:
        """`data` is filled with the rows if they are dense, else with their entries."""
        rows, numeric, slots, is_sparse = (
            len(frame),
            self.numeric.width,
            self._slots,
            self._is_sparse,
        )
        starts = np.cumsum([numeric, *(part.width for part in self.categorical)])
        numbers = {name: _numbers(frame, self.table, name) for name in self.numeric.fills}
        levels = _level_readers(frame, self.table)
        parts = {part.column: part for part in self.categorical}
        positions = [
            *by_column(lambda n: parts[n].positions(levels[n]()), list(parts), rows).values()
        ]
        index_type = np.int32 if rows * slots < 2**31 else np.int64
        indices = np.empty((rows if is_sparse else 0, slots), index_type)

        def fill(chunk: slice) -> None:
            count = chunk.stop - chunk.start
            data[chunk, :numeric] = self.numeric.features(lambda n: numbers[n][chunk], count).T
            local = (
                np.array([p[chunk] for p in positions], np.int32).reshape(len(positions), count).T
            )
            features = np.where(local >= 0, local + starts[:-1], 0)
            if is_sparse:
                indices[chunk, :numeric] = np.arange(numeric)
                indices[chunk, numeric:], data[chunk, numeric:] = features, local >= 0
            else:
                data[chunk, numeric:] = 0
                data[chunk][np.nonzero(local >= 0)[0], features[local >= 0]] = 1

        in_threads(fill, spans(rows, max(CHUNK_ENTRIES // max(slots, 1), 256)))
        values: Values = data
        if is_sparse:
            pointers = np.arange(rows + 1, dtype=index_type) * slots
            values = sparse.csr_array((data.ravel(), indices.ravel(), pointers), (rows, starts[-1]))
            values.eliminate_zeros()
        values = self._with_average_levels(values, positions, starts)
        if self.text:
            words = [part.features(frame[part.column]) for part in self.text]
            values = sparse.hstack([values, *words], format="csr")
        return values

    def _with_average_levels(
        self, values: Values, positions: list[Integers], starts: Any
    ) -> Values:
        unseen = [column == UNSEEN for column in positions]
        if not any(map(np.any, unseen)):
            return values
        mixtures = sparse.block_diag([np.array([part.shares]) for part in self.categorical])
        padded = sparse.hstack([sparse.csr_array((len(unseen), starts[0])), mixtures], format="csr")
        averages = sparse.csr_array(np.column_stack(unseen)) @ padded
        if self._is_sparse:
            return values + averages
        entries = averages.tocoo()
        values[entries.coords] = entries.data
        return values


def _numbers(frame: Frame, table: TableSchema, name: str) -> Floats:
    """Dates in years, and times of day in hours."""
    column: Floats = frame[name]
    if table.roles[name] == "date":
        return calendar.years(column)
    return column / 3600 if table.roles[name] == "time of day" else column


def _level_readers(frame: Frame, table: TableSchema) -> dict[str, Callable[[], pd.Categorical]]:
    def read(name: str, levels_of: Callable[[Any], pd.Categorical]) -> pd.Categorical:
        return levels_of(frame[name])

    readers = {name: partial(read, name, lambda x: x) for name in table.having("categorical")}
    for name, part in itertools.product(table.having("date"), calendar.PARTS):
        readers[f"{name} ({part})"] = partial(read, name, partial(calendar.part, name=part))
    for name in table.having("time of day"):
        readers[f"{name} (hour)"] = partial(read, name, calendar.hours)
    return dict(readers)


def _references(stated: dict[str, str], columns: list[str]) -> dict[str, str]:
    by_key = {name_key(column): column for column in columns}
    for name in stated:
        if name_key(name) not in by_key:
            raise DataError(
                f'features.reference: "{name}" is not a categorical column. If it holds numbers, '
                f"list it in features.categorical. {suggestion(name, columns) if columns else ''}"
            )
    return {by_key[name_key(name)]: level for name, level in stated.items()}
