"""Which rows each step trains on. That depends on the seed and the epoch alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logreg.runtime.arrays import Integers

PADDING = -1
FULLY_SHUFFLED_UP_TO, WINDOW_ROWS, RUN_ROWS = 2**22, 2**20, 256
"""A disk reads runs of rows quickly, and a window of them fits in memory."""


@dataclass(frozen=True)
class Order:
    rows: int
    batch: int
    seed: int | None
    """None keeps the rows in their order."""

    @property
    def steps_an_epoch(self) -> int:
        return -(-self.rows // self.batch)

    def batches(self, first: int, count: int) -> Integers:
        """Row numbers, shape (count, batch). `PADDING` fills the last batch of an epoch."""
        length = self.steps_an_epoch
        epochs = range(first // length, (first + count - 1) // length + 1)
        pieces = [
            _epoch(self, epoch)[max(first - epoch * length, 0) : first + count - epoch * length]
            for epoch in epochs
        ]
        return np.concatenate(pieces)


@lru_cache(maxsize=1)
def _epoch(order: Order, epoch: int) -> Integers:
    rows = np.full(order.steps_an_epoch * order.batch, PADDING, np.int32)
    if order.seed is None:
        rows[: order.rows] = np.arange(order.rows)
    else:
        rows[: order.rows] = _shuffled(order.rows, np.random.default_rng([order.seed, epoch]))
    return rows.reshape(-1, order.batch)


def _shuffled(count: int, rng: np.random.Generator) -> Integers:
    """Of many rows: runs of neighbours in random order, then each window of those shuffled."""
    if count <= FULLY_SHUFFLED_UP_TO:
        return rng.permutation(count)
    starts = rng.permutation(np.arange(0, count, RUN_ROWS, dtype=np.int32))
    rows: Integers = np.add.outer(starts, np.arange(RUN_ROWS, dtype=np.int32)).ravel()
    rows = rows[rows < count]
    for window in np.array_split(rows, count // WINDOW_ROWS):
        rng.shuffle(window)
    return rows


def shares(batches: Integers, replicas: int) -> Integers:
    """Each replica's rows of each batch, shape (replicas, steps, rows), padded to one length."""
    padded = np.pad(batches, ((0, 0), (0, -batches.shape[1] % replicas)), constant_values=PADDING)
    return padded.reshape(len(batches), replicas, -1).swapaxes(0, 1)
