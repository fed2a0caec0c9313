"""A table's typed columns. Those of a streamed table stay on disk, and so does a choice of rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.data.tables.levels import NO_LEVEL, is_text, trimmed
from logreg.runtime.arrays import Integers, Mask
from logreg.runtime.share import Share
from logreg.runtime.storage import MEMORY, Storage
from logreg.runtime.threads import in_threads

STREAMED_COLUMNS_AT_ONCE = 2
THREADS_FROM_ROWS = 20_000


@dataclass(frozen=True)
class Frame:
    """A column is a NumPy array of numbers or dates, a pandas `Categorical`, or Arrow text."""

    columns: Mapping[str, Any]
    rows: int
    positions: Integers | None = None
    """Of columns on disk: the rows that belong to this frame, ascending."""
    storage: Storage = MEMORY

    @classmethod
    def of(cls, columns: Mapping[str, Any], rows: int, storage: Storage) -> Self:
        if not storage.on_disk:
            return cls(columns, rows)
        return cls(columns, rows, storage.kept(np.arange(rows, dtype=index_type(rows))), storage)

    def __len__(self) -> int:
        return self.rows

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.columns)

    @property
    def share(self) -> Share:
        return Share.whole(self.rows)

    @property
    def own(self) -> Frame:
        """The rows that this worker holds."""
        return self

    def whole(self) -> Frame:
        """With every row on this worker."""
        return self

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> Any:
        column = self.columns[name]
        if self.positions is None:
            return column
        if not isinstance(column, pa.ChunkedArray):
            return column[self.positions]
        if is_text(column):
            parts = [chunk.take(rows) for chunk, rows in _by_chunk(column, self.positions)]
            return pa.chunked_array(parts, column.type)
        values, done = np.empty(len(self)), 0
        for chunk, rows in _by_chunk(column, self.positions):
            numbers = chunk.to_numpy(zero_copy_only=False)
            is_all = len(rows) == len(numbers) and (rows[1:] > rows[:-1]).all()
            values[done : (done := done + len(rows))] = numbers if is_all else numbers.take(rows)
        return values

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names if name in self})

    def take(self, chosen: Integers | slice) -> Self:
        """The rows at these ascending positions."""
        rows = len(range(self.rows)[chosen] if isinstance(chosen, slice) else chosen)
        if self.positions is not None:
            return replace(self, rows=rows, positions=self.storage.taken(self.positions, chosen))

        def part(name: str) -> Any:
            column = self.columns[name]
            if isinstance(column, pa.ChunkedArray) and not isinstance(chosen, slice):
                parts = [chunk.take(own) for chunk, own in _by_chunk(column, chosen)]
                return pa.chunked_array(parts, column.type)
            return column[chosen]

        return type(self)(by_column(part, list(self.columns), rows, MEMORY), rows)


@dataclass(frozen=True, kw_only=True)
class DividedFrame(Frame):
    """Each worker holds a share of the rows. A column is fetched from all, so all must ask."""

    held: Frame
    division: Share

    @classmethod
    def of_own(cls, own: Frame, share: Share) -> Self:
        return cls(own.columns, share.rows, storage=own.storage, held=own, division=share)

    @property
    def share(self) -> Share:
        return self.division

    @property
    def own(self) -> Frame:
        return self.held

    def whole(self) -> Frame:
        columns = self.share.team.all_joined([self.own[name] for name in self])
        return Frame(dict(zip(self, columns, strict=True)), self.rows)

    def __getitem__(self, name: str) -> Any:
        return self.share.joined(self.own[name])

    def only(self, names: Iterable[str]) -> Self:
        return self.of_own(self.own.only(names), self.share)

    def take(self, chosen: Integers | slice) -> Self:
        own, share = self.share.taken(chosen)
        return self.of_own(self.own.take(own), share)


def are_blank(column: Any) -> Mask:
    """Among levels, `NA` and its like count too."""
    if isinstance(column, pd.Categorical):
        by_code = np.append(column.categories.astype("str").str.lower().isin(NO_LEVEL), True)
        return np.asarray(by_code[column.codes])
    if isinstance(column, np.ndarray):
        return np.asarray(np.isnan(column if column.ndim == 1 else column[:, 0]))
    return np.asarray(trimmed(column).is_null())


def index_type(rows: int) -> Any:
    return np.int32 if rows < 2**31 else np.int64


def _by_chunk(column: pa.ChunkedArray, positions: Integers) -> Iterator[tuple[pa.Array, Any]]:
    """Arrow's own `take` would first join all the chunks in memory."""
    if not len(positions):
        return
    start, done = int(positions[0]), 0
    for chunk in column[start : int(positions[-1]) + 1].chunks:
        end = int(positions.searchsorted(positions.dtype.type(start + len(chunk))))
        yield chunk, positions[done:end] - start
        start, done = start + len(chunk), end


def by_column[Key, Result](
    function: Callable[[Key], Result], keys: Sequence[Key], rows: int, storage: Storage
) -> dict[Key, Result]:
    """In threads if the columns are long, but few when streaming, as each holds a whole column."""
    at_once = STREAMED_COLUMNS_AT_ONCE if storage.on_disk else None
    results = in_threads(function, keys, 1 if rows < THREADS_FROM_ROWS else at_once)
    return dict(zip(keys, results, strict=True))


def kept(values: Any, cells: pa.ChunkedArray | None, storage: Storage) -> Any:
    """A column on disk. `cells`, which are there, serve if they are plain numbers."""
    if isinstance(values, pd.Categorical):
        codes = storage.kept(values.codes)
        return pd.Categorical.from_codes(codes, dtype=values.dtype, validate=False)
    if not isinstance(values, np.ndarray):
        return storage.joined_tables([pa.table({"text": values})])["text"]
    is_plain = cells and (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))
    return cells if is_plain and values.dtype.kind == "f" else storage.kept(values)
