"""Cutting a run into compiled calls, and preparing the batches of each."""

import math
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from logreg.matrices.device_blocks import gains_by_panels
from logreg.runtime.arrays import Array, Integers
from logreg.runtime.threads import in_background
from logreg.strategies import Devices
from logreg.strategies.startup import backend
from logreg.training.examples import Examples
from logreg.training.minibatch.feeds import Feed, feed_for
from logreg.training.minibatch.order import PADDING, Order, shares

WORK_A_CALL = 5e8
"""In multiplications. About a tenth of a second: it hides the call, and lets Ctrl-C through."""
STEP_OVERHEAD, EXCHANGE_OVERHEAD = 3000, 2e6
MOST_PREPARED_ROWS, MOST_PREPARED_BYTES = 2**21, 44e6
LEAST_BURST = 32
MOST_RECORDED = 2**20
"""Coefficients that one call hands back, over all its records."""


@dataclass(frozen=True)
class CallPlan:
    """How a run's steps are cut into calls."""

    steps: int
    """Of a call. Whole epochs, if one fits."""
    most_records: int
    repeats: bool
    """Whether every call trains on the same batches, which are then prepared once."""

    @classmethod
    def of(
        cls,
        examples: Examples,
        order: Order,
        overhead: float,
        bytes_an_entry: int,
        total: int,
        stride: int,
        pauses: bool,
    ) -> Self:
        """A record is made every `stride` steps. With `pauses`, each record ends its call."""
        epoch, entries = order.steps_an_epoch, examples.matrix.stored / order.rows * order.batch
        coefficients = examples.outputs * (examples.matrix.width + 1)
        work_a_step = entries * (1 + examples.outputs / 4) + 4 * coefficients + overhead
        bytes_a_step = entries * bytes_an_entry + 1
        by_memory = min(MOST_PREPARED_ROWS / order.batch, MOST_PREPARED_BYTES / bytes_a_step)
        repeats = order.seed is None and epoch <= max(by_memory, 1)
        records = 1 if pauses else max(MOST_RECORDED // coefficients, 1)
        limits = (
            WORK_A_CALL / work_a_step,
            np.inf if repeats else by_memory,
            records * stride,
            total,
        )
        steps = max(int(min(limits)), 1)
        steps -= steps % epoch if steps >= epoch else 0
        records = 1 if stride % steps == 0 else min(steps // stride + 2, records)
        return cls(steps, records, repeats and steps >= epoch)


class Calls:
    """For each replica: (the feed's tensors, labels, weights and any offsets, counts), by step."""

    def __init__(
        self,
        examples: Examples,
        order: Order,
        devices: Devices,
        epochs: int,
        stride: int,
        pauses: bool,
    ) -> None:
        self._examples, self._order, self._devices = examples, order, devices
        replicas = devices.replicas
        self._replicas, self._first = (replicas.count, replicas.first) if replicas else (1, 0)
        own = len(replicas.devices) if replicas else 1
        self._feeds = [feed_for(examples.matrix, order.batch, devices) for _ in range(own)]
        self.block, self.batch = self._feeds[0].block, -(-order.batch // self._replicas)
        self.total, self._stride = epochs * order.steps_an_epoch, stride * order.steps_an_epoch
        costs = STEP_OVERHEAD + EXCHANGE_OVERHEAD * bool(replicas), self._feeds[0].bytes_an_entry
        self.plan = CallPlan.of(examples, order, *costs, self.total, self._stride, pauses)
        self._next = self._begun(0)

    @property
    def burst(self) -> int:
        """On a lone GPU, a length that divides every span between two records, if one is long."""
        if not self._devices.gpu or self._devices.replicas:
            return 1
        return max(math.gcd(self._stride, self.plan.steps), LEAST_BURST)

    @property
    def in_panels(self) -> bool:
        outputs, matrix = self._examples.outputs, self._examples.matrix
        is_dense_on_cpu = not (self._devices.gpu or matrix.is_sparse)
        return is_dense_on_cpu and gains_by_panels(outputs, matrix.width)

    def ends(self, first: int) -> list[int]:
        """The steps after which the call that starts at `first` makes its records."""
        last = min(first + self.plan.steps, self.total)
        due = range((first // self._stride + 1) * self._stride, last, self._stride)
        return [*due, last][: self.plan.most_records]

    def batches(self, first: int) -> Any:
        """Those of the call that starts at `first`. The next call's are prepared meanwhile."""
        if self.plan.repeats:
            return self._one_epoch
        arrays = self._next[1].result()
        if self._next[0] != first:  # The run was resumed.
            arrays = self._prepared(first, self.plan.steps)
        sent = self._sent(arrays)  # Before the next thread starts to compete for the interpreter.
        if (following := self.ends(first)[-1]) < self.total:
            self._next = self._begun(following)
        return sent

    @cached_property
    def _one_epoch(self) -> Any:
        return self._sent(self._next[1].result())

    def _begun(self, first: int) -> tuple[int, Future[list[tuple[Array, ...]]]]:
        count = self._order.steps_an_epoch if self.plan.repeats else self.plan.steps
        return first, in_background(self._prepared, first, count)

    def _prepared(self, first: int, count: int) -> list[tuple[Array, ...]]:
        batches, examples = self._order.batches(first, count), self._examples
        counts = (batches != PADDING).sum(axis=1).astype(np.float32)

        def arrays(feed: Feed, rows: Integers) -> tuple[Array, ...]:
            present = rows != PADDING
            labels = np.where(present, examples.labels[rows], PADDING).astype(np.int32)
            offsets = [] if examples.matrix.offsets is None else [examples.matrix.offsets[rows]]
            factors = np.stack([np.where(present, examples.weights[rows], 0), *offsets], axis=1)
            return *feed.arrays(rows), labels, factors.astype(np.float32), counts

        return list(
            map(arrays, self._feeds, shares(batches, self._replicas)[self._first :], strict=False)
        )

    def _sent(self, by_replica: list[tuple[Array, ...]]) -> Any:
        batches = []
        for replica, (feed, arrays) in enumerate(zip(self._feeds, by_replica, strict=True)):
            with self._devices.placed(replica):
                *tensors, labels, weights, counts = map(backend().resident, arrays)
            batches.append(((*feed.fixed, *tensors), labels, weights, counts))
        return batches
