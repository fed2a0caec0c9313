"""The seam on TensorFlow, where variables change in place."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import tensorflow as tf

from logreg.config.schema import Strategy
from logreg.errors import ConfigError
from logreg.runtime.host import borrowed
from logreg.runtime.memory import aligned
from logreg.strategies.replicas import Replicas, replicas_for


@borrowed
def _full_precision() -> Iterator[None]:
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def prepared(settings: Strategy, threads: int | None) -> AbstractContextManager[None]:
    # Once TensorFlow has made a tensor, it refuses these and keeps what it has.
    with suppress(RuntimeError):
        if threads and not tf.config.threading.get_intra_op_parallelism_threads():
            tf.config.threading.set_intra_op_parallelism_threads(threads)
    if settings.name == "cpu":  # Else Keras would take all of an unused card's memory.
        limit_memory(True, None)
    return _full_precision()


def has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))


def replicas(settings: Strategy) -> Replicas:
    return replicas_for(settings, len(tf.config.list_physical_devices("GPU")))


def limit_memory(growth: bool, limit: float | None) -> None:
    for card in tf.config.list_physical_devices("GPU"):
        try:
            if limit:
                share = tf.config.LogicalDeviceConfiguration(memory_limit=int(limit / 2**20))
                tf.config.set_logical_device_configuration(card, [share])
            else:
                tf.config.experimental.set_memory_growth(card, growth)
        except RuntimeError, ValueError:
            if limit:
                raise ConfigError(
                    "strategy.memory_fraction cannot change once TensorFlow has used the GPU. "
                    "Run this config in a new process."
                ) from None


@contextmanager
def placed_on(kind: str) -> Iterator[None]:
    with tf.device(f"/{kind.upper()}:0"):
        tf.constant(0.0)  # The first tensor starts the device.
        yield


def resident(array: Any) -> Any:
    """An array on the device. On the CPU it shares NumPy's memory."""
    shared = tf.experimental.dlpack.from_dlpack(aligned(array).__dlpack__())
    return tf.identity(shared) if has_gpu() else shared


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, tf.errors.ResourceExhaustedError) or "Dst tensor is not" in str(error)


def compiled(function: Callable[..., Any], variables: Sequence[Any] = ()) -> Any:
    return tf.function(function, jit_compile=True, autograph=False)


def repeat(
    first: Any, stop: Any, body: Callable[[Any, Any], Any], carry: Any, variables: Sequence[Any]
) -> Any:
    """`for i in range(first, stop): carry = body(i, carry)`, inside a compiled function."""
    start = first, carry
    return tf.while_loop(lambda i, _: i < stop, lambda i, carry: (i + 1, body(i, carry)), start)[1]


def with_gradient(function: Callable[[Any], Any], argument: Any) -> tuple[Any, Any]:
    """The function's values, and the gradient of their sum."""
    with tf.GradientTape() as tape:
        tape.watch(argument)
        values = function(argument)
    return values, tape.gradient(values, argument, unconnected_gradients="zero")
