"""The processes that share a run. Each calls the same methods in the same order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from logreg.runtime.arrays import Array


@dataclass(frozen=True)
class Team:
    index: int = 0
    size: int = 1
    all_reduce: Callable[[Array], Array] = np.asarray
    """From each worker's vector to their sum."""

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


ALONE = Team()
