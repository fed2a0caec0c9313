"""`mirrored` and `multi_worker` on `tf.distribute`. Only sums cross between replicas."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context as eager  # No public call aborts a collective.

from logreg.config.schema import Strategy
from logreg.errors import ConfigError, TrainingError, counted
from logreg.runtime.arrays import Array, Tensor
from logreg.runtime.memory import aligned
from logreg.runtime.team import ALONE, Team
from logreg.strategies.cluster import (
    RESUME_ADVICE,
    Cluster,
    ended_after,
    read_cluster,
    wait_for_workers,
)
from logreg.strategies.watchdog import Watchdog

LOGICAL_CPUS = 2
HEARTBEAT_SECONDS = 10
"""TensorFlow's own limit on a worker's silence."""


class Replicas:
    def __init__(self, strategy: Any, cluster: Cluster | None = None, seconds: float = 0) -> None:
        self._strategy = strategy
        self._watchdog = Watchdog(seconds, _abort_exchanges) if cluster else None
        self.devices: tuple[str, ...] = strategy.extended.worker_devices
        self.count: int = strategy.num_replicas_in_sync
        """On all workers together."""
        exchanges, self._seconds = (self._added, self._gathered), seconds
        self.team = Team(cluster.index, len(cluster.addresses), *exchanges) if cluster else ALONE
        self.first = self.team.index * len(self.devices)
        """The number of this worker's first replica."""
        specs = {dtype: [tf.TensorSpec([None], dtype)] for dtype in ("float32", "float64")}
        self._add = {dtype: self.graph(self._add_vectors, spec) for dtype, spec in specs.items()}
        self._gather = self.graph(self._gather_vectors, [tf.TensorSpec([None], "int64")], False)

    def graph(self, function: Callable[..., Any], signature: Any = None, timed: bool = True) -> Any:
        """Traced but not compiled, because an all-reduce inside XLA raises or hangs."""
        traced = tf.function(function, input_signature=signature, autograph=False)
        if not self._watchdog:
            return traced
        limited = self._watchdog.limited(traced) if timed else traced

        def call(*arguments: Any) -> Any:
            try:
                return limited(*arguments)
            except tf.errors.OpError as error:
                if "ollective" not in error.message:
                    raise
                raise TrainingError(
                    "Another worker has ended, or has not answered in time (strategy.timeout is "
                    f"{self._seconds:g} seconds). {RESUME_ADVICE}"
                ) from error

        return call

    def summed(self, function: Callable[..., Tensor], own: Sequence[Any], *shared: Any) -> Tensor:
        """The sum over all replicas of `function(own[replica], *shared)`, inside a `graph`."""
        arguments = self._strategy.experimental_distribute_values_from_function(
            lambda context: own[context.replica_id_in_sync_group % len(own)]
        )
        results = self._strategy.run(function, (arguments, *shared))
        return self._strategy.reduce("SUM", results, None)

    def placed(self, replica: int) -> Any:
        """A context in which tensors and work go to one of this worker's replicas."""
        return tf.device(self.devices[replica % len(self.devices)])

    def _added(self, vector: Array) -> Array:
        return np.asarray(self._add[vector.dtype.name](_tensor(vector)))

    def _gathered(self, vector: Array) -> Array:
        return np.asarray(self._gather(_tensor(vector)))

    def _gather_vectors(self, vector: Tensor) -> Tensor:
        first = self._strategy.experimental_distribute_values_from_function(
            lambda context: vector if context.replica_id_in_sync_group == self.first else vector[:0]
        )
        return self._strategy.gather(first, axis=0)

    def _add_vectors(self, vector: Tensor) -> Tensor:
        zeros = [tf.zeros_like(vector) for _ in self.devices[1:]]
        return self.summed(tf.identity, [vector, *zeros])


def _tensor(vector: Array) -> Tensor:
    return tf.experimental.dlpack.from_dlpack(aligned(vector).__dlpack__())


def _abort_exchanges() -> None:
    eager.context().abort_collective_ops(tf.errors.DEADLINE_EXCEEDED, "A collective timed out.")


def replicas_for(settings: Strategy, gpus: int) -> Replicas:
    tf.get_logger().setLevel(logging.ERROR)
    if settings.name == "multi_worker":
        return _multi_worker(read_cluster(), settings.timeout)
    count = settings.replicas or gpus or LOGICAL_CPUS
    if count > gpus > 0:
        raise ConfigError(
            f"strategy.replicas is {count}, but this machine has {counted(gpus, 'GPU')}. Lower it."
        )
    return _mirrored("GPU" if gpus else "CPU", count)


@cache
def _mirrored(kind: str, count: int) -> Replicas:
    if kind == "CPU":
        with suppress(RuntimeError):  # Once TensorFlow runs, it maps them to the devices it has.
            cpu, part = (
                tf.config.list_physical_devices("CPU")[0],
                tf.config.LogicalDeviceConfiguration(),
            )
            tf.config.set_logical_device_configuration(cpu, [part] * count)
    devices = [f"/{kind}:{index}" for index in range(count)]
    # The sums are small, and the weights live on one device, so NCCL would gain nothing.
    return Replicas(tf.distribute.MirroredStrategy(devices, tf.distribute.ReductionToOneDevice()))


@cache
def _multi_worker(cluster: Cluster, seconds: float) -> Replicas:
    wait_for_workers(cluster, seconds)
    options = tf.distribute.experimental.CommunicationOptions(
        implementation=tf.distribute.experimental.CommunicationImplementation.RING,
    )
    message = f"A worker opened its port, but did not join. {RESUME_ADVICE}"
    try:
        with ended_after(seconds + HEARTBEAT_SECONDS, message):
            strategy = tf.distribute.MultiWorkerMirroredStrategy(None, options)
            return Replicas(strategy, cluster, seconds)
    except RuntimeError:
        raise ConfigError(
            "strategy.name is multi_worker, which cannot start once this process has used "
            "TensorFlow. Run this config in a new process."
        ) from None
