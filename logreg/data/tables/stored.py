"""The typed columns of a streamed table. They stay on disk, and so does a choice of rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg import spill
from logreg.arrays import Integers
from logreg.data.tables.numbers import is_typed_number
from logreg.parallel import in_threads

STREAMED_COLUMNS_AT_ONCE = 2
THREADS_FROM_ROWS = 20_000

Key = TypeVar("Key")
Result = TypeVar("Result")


@dataclass(frozen=True)
class StoredFrame:
    """As much of a DataFrame as the package uses. A column comes into memory when asked for."""

    columns: Mapping[str, Any]
    positions: Integers
    """Ascending."""

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> pd.Series:
        column = self.columns[name]
        if not isinstance(column, pa.ChunkedArray):
            return pd.Series(column[self.positions], copy=False)
        if not is_typed_number(column):
            parts = [chunk.take(rows) for chunk, rows in self._by_chunk(column)]
            return pd.Series(pa.chunked_array(parts, column.type), dtype="str")
        values, done = np.empty(len(self)), 0
        for chunk, rows in self._by_chunk(column):
            numbers = chunk.to_numpy(zero_copy_only=False)
            is_all = len(rows) == len(numbers)
            values[done : (done := done + len(rows))] = numbers if is_all else numbers.take(rows)
        return pd.Series(values, copy=False)

    def take(self, chosen: Integers | slice) -> Self:
        return type(self)(self.columns, spill.taken(self.positions, chosen))

    def _by_chunk(self, column: pa.ChunkedArray) -> Iterator[tuple[pa.Array, Any]]:
        """Arrow's own `take` would first join all the chunks in memory."""
        if not len(self):
            return
        start, done = int(self.positions[0]), 0
        for chunk in column[start : int(self.positions[-1]) + 1].chunks:
            end = int(self.positions.searchsorted(self.positions.dtype.type(start + len(chunk))))
            yield chunk, self.positions[done:end] - start
            start, done = start + len(chunk), end


Frame: TypeAlias = Any
"""A DataFrame or a `StoredFrame`."""


def rows_of(frame: Frame, chosen: Integers | slice) -> Frame:
    return frame.take(chosen) if isinstance(frame, StoredFrame) else frame.iloc[chosen]


def by_column(
    function: Callable[[Key], Result], keys: Sequence[Key], rows: int
) -> dict[Key, Result]:
    """In threads if the columns are long, but few when streaming, as each holds a whole column."""
    at_once = STREAMED_COLUMNS_AT_ONCE if spill.is_spilling() else None
    results = in_threads(function, keys, 1 if rows < THREADS_FROM_ROWS else at_once)
    return dict(zip(keys, results, strict=True))


def stored(values: Any, cells: pa.ChunkedArray | None) -> Any:
    """A typed column on disk. `cells`, which are there already, serve if they are plain numbers."""
    if isinstance(values, pd.Categorical):
        codes = spill.spilled(values.codes)
        return pd.Categorical.from_codes(codes, dtype=values.dtype, validate=False)
    if not isinstance(values, np.ndarray):
        return spill.joined_tables([pa.table({"text": values})])["text"]
    is_plain = cells and (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))
    return cells if is_plain and values.dtype.kind == "f" else spill.spilled(values)
