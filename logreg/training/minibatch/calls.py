"""Cutting a run into compiled calls, and preparing the batches of each."""

from concurrent.futures import Future
from functools import cached_property
from typing import Any

import numpy as np

from logreg.arrays import Array, Integers
from logreg.parallel import in_background
from logreg.strategies import Devices
from logreg.strategies.startup import backend
from logreg.training.examples import Examples
from logreg.training.minibatch.feeds import Feed, feed_for
from logreg.training.minibatch.order import PADDING, Order, shares

WORK_A_CALL = 5e8
"""About a tenth of a second: long enough to hide the call, short enough for Ctrl-C."""
STEP_OVERHEAD, EXCHANGE_OVERHEAD = 3000, 2e6
MOST_HOST_ENTRIES = 2**21
MOST_COPIED_BYTES = 44e6
MOST_RECORDED = 2**20


class Calls:
    def __init__(
        self,
        examples: Examples,
        order: Order,
        devices: Devices,
        epochs: int,
        stride: int,
        pauses: bool,
    ) -> None:
        """A record is made every `stride` epochs. With `pauses`, each record ends its call."""
        self._examples, self._order, self._devices = examples, order, devices
        replicas = devices.replicas
        self._replicas, self._first = (replicas.count, replicas.first) if replicas else (1, 0)
        own = len(replicas.devices) if replicas else 1
        self._feeds = [feed_for(examples.matrix, order.batch, devices) for _ in range(own)]
        feed = self._feeds[0]
        self.block, self.batch = feed.block, -(-order.batch // self._replicas)
        epoch = order.steps_an_epoch
        self.total, self._stride = epochs * epoch, stride * epoch
        entries = examples.matrix.stored / order.rows * order.batch
        size = examples.outputs * (examples.matrix.width + 1)
        work = entries * (1 + examples.outputs / 4) + 4 * size + STEP_OVERHEAD
        work += EXCHANGE_OVERHEAD if replicas else 0
        prepared = MOST_HOST_ENTRIES / order.batch
        prepared = min(prepared, MOST_COPIED_BYTES / (entries * feed.bytes_an_entry + 1))
        self._repeats = order.seed is None and epoch <= max(prepared, 1)
        steps = min(WORK_A_CALL / work, np.inf if self._repeats else prepared, self.total)
        records = 1 if pauses else max(MOST_RECORDED // size, 1)
        steps = max(int(min(steps, records * self._stride)), 1)
        self._repeats &= steps >= epoch
        self._steps = steps - steps % epoch if steps >= epoch else steps
        self.most_records = min(self._steps // self._stride + 2, records)
        self._next = self._begun(0)

    def ends(self, first: int) -> list[int]:
        """The steps after which the call that starts at `first` makes its records."""
        last = min(first + self._steps, self.total)
        due = range((first // self._stride + 1) * self._stride, last, self._stride)
        return [*due, last][: self.most_records]

    def batches(self, first: int) -> Any:
        """Those of the call that starts at `first`. The next call's are prepared meanwhile."""
        if self._repeats:
            return self._one_epoch
        arrays = self._next[1].result()
        if self._next[0] != first:  # The run was resumed.
            arrays = self._prepared(first, self._steps)
        if (following := self.ends(first)[-1]) < self.total:
            self._next = self._begun(following)
        return self._sent(arrays)

    @cached_property
    def _one_epoch(self) -> Any:
        return self._sent(self._next[1].result())

    def _begun(self, first: int) -> tuple[int, Future[list[tuple[Array, ...]]]]:
        count = self._order.steps_an_epoch if self._repeats else self._steps
        return first, in_background(self._prepared, first, count)

    def _prepared(self, first: int, count: int) -> list[tuple[Array, ...]]:
        batches, examples = self._order.batches(first, count), self._examples
        counts = (batches != PADDING).sum(axis=1).astype(np.float32)

        def arrays(feed: Feed, rows: Integers) -> tuple[Array, ...]:
            present = rows != PADDING
            labels = np.where(present, examples.labels[rows], PADDING).astype(np.int32)
            weights = np.where(present, examples.weights[rows], 0).astype(np.float32)
            return *feed.arrays(rows), labels, weights, counts

        return list(map(arrays, self._feeds, shares(batches, self._replicas)[self._first :]))

    def _sent(self, by_replica: list[tuple[Array, ...]]) -> Any:
        batches = []
        for replica, (feed, arrays) in enumerate(zip(self._feeds, by_replica, strict=True)):
            with self._devices.placed(replica):
                *tensors, labels, weights, counts = map(backend().resident, arrays)
            batches.append(((*feed.fixed, *tensors), labels, weights, counts))
        return batches
