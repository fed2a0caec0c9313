"""The seam on JAX, where variables pass through every function as values."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

import jax
import keras

from logreg.config.schema import Strategy
from logreg.errors import ConfigError
from logreg.runtime import host


def prepared(settings: Strategy, threads: int | None) -> AbstractContextManager[None]:
    """JAX reads these when it first looks for devices."""
    is_fixed = bool(settings.memory_fraction) or not settings.memory_growth
    chosen = {"XLA_PYTHON_CLIENT_PREALLOCATE": str(is_fixed).lower()}
    if settings.memory_fraction:
        chosen["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(settings.memory_fraction)
    return host.environment(chosen, overrule=bool(settings.memory_fraction))


def has_gpu() -> bool:
    return bool(jax.default_backend() == "gpu")


def replicas(settings: Strategy) -> NoReturn:
    raise ConfigError(
        f"strategy.name is {settings.name}, which needs TensorFlow, but KERAS_BACKEND is jax. "
        "Change one of them."
    )


def limit_memory(growth: bool, limit: float | None) -> None:
    """Done in `prepared`, because looking for the GPU already starts it."""


@contextmanager
def placed_on(kind: str) -> Iterator[None]:
    with jax.default_device(jax.devices(kind)[0]), jax.default_matmul_precision("highest"):
        keras.ops.convert_to_tensor(0.0)  # The first tensor starts the device.
        yield


def resident(array: Any) -> Any:
    return jax.device_put(array)


def is_out_of_memory(error: Exception) -> bool:
    return "RESOURCE_EXHAUSTED" in str(error)


def compiled(function: Callable[..., Any], variables: Sequence[Any] = ()) -> Any:
    pure = jax.jit(_stateless(function, variables))
    return lambda *arguments: _assigned(variables, *pure(_values(variables), *arguments))


def repeat(
    first: Any, stop: Any, body: Callable[[Any, Any], Any], carry: Any, variables: Sequence[Any]
) -> Any:
    """`for i in range(first, stop): carry = body(i, carry)`, inside a compiled function."""
    pure = _stateless(body, variables)
    start = _values(variables), carry
    state = jax.lax.fori_loop(first, stop, lambda i, state: pure(state[0], i, state[1]), start)
    return _assigned(variables, *state)


def with_gradient(function: Callable[[Any], Any], argument: Any) -> tuple[Any, Any]:
    """The function's values, and the gradient of their sum."""
    values, pull_back = jax.vjp(function, argument)
    return values, pull_back(keras.ops.ones_like(values))[0]


def _stateless(function: Callable[..., Any], variables: Sequence[Any]) -> Callable[..., Any]:
    def pure(values: list[Any], *arguments: Any) -> tuple[list[Any], Any]:
        with keras.StatelessScope(list(zip(variables, values, strict=True))):
            result = function(*arguments)
            return _values(variables), result

    return pure


def _values(variables: Sequence[Any]) -> list[Any]:
    return [variable.value for variable in variables]


def _assigned(variables: Sequence[Any], values: list[Any], result: Any) -> Any:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    return result
