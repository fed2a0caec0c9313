"""Which rows each step trains on. That depends on the seed and the epoch alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from logreg.arrays import Integers

PADDING = -1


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
        rows[: order.rows] = np.random.default_rng([order.seed, epoch]).permutation(order.rows)
    return rows.reshape(-1, order.batch)
