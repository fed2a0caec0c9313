"""The processes that share a run. Each calls the same methods in the same order."""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from logreg.errors import ConfigError, DataError, TrainingError
from logreg.runtime.arrays import Array
from logreg.runtime.threads import limited_threads

FIRST_WORDS, MOST_WORDS = 2**10, 2**20
"""Of eight bytes, in a worker's messages. The first holds the length, and usually all the rest."""


class _Refusal(Exception):
    """Another worker's, on its way past any handler of this worker's own errors."""


@dataclass(frozen=True)
class Team:
    index: int = 0
    size: int = 1
    all_reduce: Callable[[Array], Array] = np.asarray
    """From each worker's vector to their sum."""
    all_gather: Callable[[Array], Array] = np.asarray
    """From each worker's integers to all of them, end to end. It waits as long as they live."""

    @property
    def is_chief(self) -> bool:
        return self.index == 0

    def share(self, rows: int) -> slice:
        return slice(rows * self.index // self.size, rows * (self.index + 1) // self.size)

    def sum(self, *parts: Any) -> tuple[Any, ...]:
        """Each part summed over the workers, in one exchange."""
        if self.size == 1:
            return parts
        arrays = [np.asarray(part) for part in parts]
        dtype = np.float32 if all(array.dtype == np.float32 for array in arrays) else np.float64
        totals = self.all_reduce(np.concatenate([a.ravel() for a in arrays], dtype=dtype))
        pieces = np.split(totals, np.cumsum([array.size for array in arrays])[:-1])
        pairs = zip(pieces, arrays, strict=True)
        return tuple(piece.astype(a.dtype).reshape(a.shape)[()] for piece, a in pairs)

    def agreed(self, *parts: Any) -> tuple[Any, ...]:
        """The chief's parts."""
        return self.sum(*(parts if self.is_chief else map(np.zeros_like, parts)))

    def each(self, number: int) -> list[int]:
        """Every worker's number."""
        (numbers,) = self.sum([number * (index == self.index) for index in range(self.size)])
        return [int(number) for number in numbers]

    def gathered[Item](self, own: Item) -> list[Item]:
        """Every worker's. Pickles trust the others no more than TensorFlow's port already does."""
        if self.size == 1:
            return [own]
        data = pickle.dumps(own, pickle.HIGHEST_PROTOCOL)
        data = len(data).to_bytes(8, sys.byteorder) + data
        first = self._words(data, 0, FIRST_WORDS)
        words = np.empty((self.size, max(2 + first[:, 0].max() // 8, FIRST_WORDS)), np.int64)
        words[:, :FIRST_WORDS] = first
        for start in range(FIRST_WORDS, words.shape[1], MOST_WORDS):
            message = words[:, start : start + MOST_WORDS]
            message[:] = self._words(data, start, message.shape[1])
        del data
        items = [own if k == self.index else pickle.loads(w[1:].data) for k, w in enumerate(words)]
        if refusal := next((item for item in items if isinstance(item, _Refusal)), None):
            raise refusal
        return items

    def _words(self, data: bytes, start: int, count: int) -> Array:
        own = np.frombuffer(data[8 * start : 8 * (start + count)].ljust(8 * count, b"\0"), np.int64)
        return self.all_gather(own.copy()).reshape(self.size, count)

    def joined(self, own: Any) -> Any:
        """Every worker's rows, end to end: of an array, a sparse matrix, levels or cells."""
        return self.all_joined([own])[0]

    def all_joined(self, columns: list[Any]) -> list[Any]:
        if self.size == 1:
            return columns
        own = [detached(c) if isinstance(c, pa.ChunkedArray) else c for c in columns]
        return [_end_to_end(parts) for parts in zip(*self.gathered(own), strict=True)]

    def in_step(self) -> AbstractContextManager[None]:
        """For work that exchanges, and that threads would put in another order on each worker."""
        return limited_threads(1) if self.size > 1 else nullcontext()

    @contextmanager
    def refusing_together(self) -> Iterator[None]:
        """What one worker refuses, all do. Inside, they may exchange only by `gathered`."""
        try:
            try:
                yield
                outcome = None
            except (ConfigError, DataError) as error:
                outcome = _Refusal(error)
                if self.size == 1:
                    raise
            self.gathered(outcome)
        except _Refusal as refusal:
            self.part()
            raise refusal.args[0] from None

    def part(self) -> None:
        """After the last exchange: who left at once could take it along before others had it."""
        with suppress(TrainingError):
            self.sum(0.0)


ALONE = Team()


def _end_to_end(parts: tuple[Any, ...]) -> Any:
    if isinstance(first := parts[0], pa.ChunkedArray):
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks], first.type)
    if isinstance(first, pd.Categorical):
        alike = [part.rename_categories(part.categories.astype(object)) for part in parts]
        return pd.api.types.union_categoricals(alike)
    return sparse.vstack(parts, "csr") if sparse.issparse(first) else np.concatenate(parts)


def detached(column: Any) -> Any:
    """A copy of a slice, which would otherwise keep its whole column in memory, or send it."""
    if not isinstance(column, pa.ChunkedArray):
        return column.copy()
    return pa.chunked_array([pa.concat_arrays([chunk]) for chunk in column.chunks], column.type)
