"""A typed DataFrame as a matrix: numeric terms, then one-hot levels, then words."""

import math
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

from logreg.arrays import Floats, Integers, Values
from logreg.config.schema import Features, Section
from logreg.data.tables.raw import name_key
from logreg.data.tables.schema import TableSchema
from logreg.errors import DataError, suggestion
from logreg.features import calendar
from logreg.features.categorical import UNSEEN, CategoricalTerms
from logreg.features.numeric import NumericTerms
from logreg.features.text import TextTerms
from logreg.matrices import Matrix
from logreg.memory import require_memory
from logreg.parallel import in_threads

MAX_NUMERIC_TERMS = 100_000
MAX_WIDTH = 2_000_000
CHUNK_ENTRIES = 2**19
SPARSE_BYTES, DENSE_BYTES = 12, 8


class TableEncoder(Section):
    kind: Literal["table"] = "table"
    table: TableSchema
    numeric: NumericTerms
    categorical: list[CategoricalTerms]
    text: list[TextTerms]

    @classmethod
    def fit(cls, frame: pd.DataFrame, table: TableSchema, settings: Features, drop: bool) -> Self:
        """With `drop`, each categorical column loses its reference level."""
        expanded = table.having("numeric")
        if (
            count := math.comb(len(expanded) + settings.polynomial, settings.polynomial)
        ) > MAX_NUMERIC_TERMS:
            raise DataError(
                f"features.polynomial: degree {settings.polynomial} of {len(expanded):,} columns "
                f"makes {count - 1:,} terms, and the limit is {MAX_NUMERIC_TERMS:,}. Lower it."
            )
        require_memory(len(frame) * count * DENSE_BYTES, "The numeric features")
        numbers, levels = _numbers(frame, table), _levels(frame, table)
        references = _references(settings.reference, list(levels))
        categorical = in_threads(
            lambda name: CategoricalTerms.fit(name, levels[name], drop, references.get(name)),
            list(levels),
        )
        varying = [c for c in categorical if c.column in frame or c.width + drop > 1]
        encoder = cls(
            table=table,
            numeric=NumericTerms.fit(
                numbers, expanded, settings.polynomial, settings.scale == "standard"
            ),
            categorical=varying,
            text=[TextTerms.fit(name, frame[name]) for name in table.having("text")],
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

    def unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        """How many cells of each column hold a level that training did not have."""
        found = zip(self.categorical, self._positions(frame), strict=True)
        counts = {part.column: np.count_nonzero(positions == UNSEEN) for part, positions in found}
        return {column: int(count) for column, count in counts.items() if count and column in frame}

    def matrix(self, frame: pd.DataFrame) -> Matrix:
        """Sparse where that is smaller."""
        rows, numeric = len(frame), self.numeric.width
        starts = np.cumsum([numeric, *(part.width for part in self.categorical)])
        slots, width = numeric + len(self.categorical), int(starts[-1])
        is_sparse = bool(self.text) or slots * SPARSE_BYTES < width * DENSE_BYTES
        size = slots * SPARSE_BYTES if is_sparse else width * DENSE_BYTES
        require_memory(rows * size, "The encoded rows")
        numbers, positions = _numbers(frame, self.table), self._positions(frame)
        index_type = np.int32 if rows * slots < 2**31 else np.int64
        data = np.zeros((rows, slots if is_sparse else width))
        indices = np.empty((rows if is_sparse else 0, slots), index_type)

        def fill(first: int) -> None:
            chunk = slice(first, min(first + step, rows))
            count = chunk.stop - first
            columns = {name: values[chunk] for name, values in numbers.items()}
            data[chunk, :numeric] = self.numeric.features(columns, count).T
            local = np.array([p[chunk] for p in positions], np.int32).reshape(-1, count).T
            features = np.where(local >= 0, local + starts[:-1], 0)
            if is_sparse:
                indices[chunk, :numeric] = np.arange(numeric)
                indices[chunk, numeric:], data[chunk, numeric:] = features, local >= 0
            else:
                data[chunk][np.nonzero(local >= 0)[0], features[local >= 0]] = 1

        step = max(CHUNK_ENTRIES // max(slots, 1), 256)
        in_threads(fill, range(0, rows, step))
        values: Values = data
        if is_sparse:
            pointers = np.arange(rows + 1, dtype=index_type) * slots
            values = sparse.csr_array((data.ravel(), indices.ravel(), pointers), (rows, width))
            values.eliminate_zeros()
        values = self._with_average_levels(values, positions, starts)
        if self.text:
            words = [part.features(frame[part.column]) for part in self.text]
            values = sparse.hstack([values, *words], format="csr")
        return Matrix(values)

    def _positions(self, frame: pd.DataFrame) -> list[Integers]:
        levels = _levels(frame, self.table)
        return in_threads(lambda part: part.positions(levels[part.column]), self.categorical)

    def _with_average_levels(
        self, values: Values, positions: list[Integers], starts: Any
    ) -> Values:
        unseen = [column == UNSEEN for column in positions]
        if not any(map(np.any, unseen)):
            return values
        mixtures = sparse.block_diag([np.array([part.shares]) for part in self.categorical])
        padded = sparse.hstack([sparse.csr_array((len(unseen), starts[0])), mixtures], format="csr")
        return values + sparse.csr_array(np.column_stack(unseen)) @ padded


def _numbers(frame: pd.DataFrame, table: TableSchema) -> dict[str, Floats]:
    numbers = {name: frame[name].to_numpy() for name in table.having("numeric")}
    return numbers | {name: calendar.years(frame[name]) for name in table.having("date")}


def _levels(frame: pd.DataFrame, table: TableSchema) -> dict[str, pd.Categorical]:
    levels = {name: frame[name].array for name in table.having("categorical")}
    for name in table.having("date"):
        levels |= {f"{name} ({part})": calendar.part(frame[name], part) for part in calendar.PARTS}
    return levels


def _references(stated: dict[str, str], columns: list[str]) -> dict[str, str]:
    by_key = {name_key(column): column for column in columns}
    for name in stated:
        if name_key(name) not in by_key:
            raise DataError(
                f'features.reference: "{name}" is not a categorical column. If it holds numbers, '
                f"list it in features.categorical. {suggestion(name, columns) if columns else ''}"
            )
    return {by_key[name_key(name)]: level for name, level in stated.items()}
