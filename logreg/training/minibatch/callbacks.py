"""Keras callbacks, which see a real Keras model at each logged epoch."""

import numbers
from typing import Any

import keras
import numpy as np

from logreg.arrays import Floats
from logreg.config.keras_arguments import CALLBACKS
from logreg.config.schema import Callback, Training
from logreg.errors import ConfigError
from logreg.matrices import Matrix
from logreg.model.blueprint import Blueprint
from logreg.model.network import build_network, coefficients_of, set_coefficients
from logreg.plugins import is_plugin, load_plugin, users_code
from logreg.training.minibatch.keras_objects import build


class Callbacks:
    def __init__(self, settings: Training, matrix: Matrix, start: Floats, optimizer: Any) -> None:
        self._network = build_network(Blueprint.of(matrix, start))
        self._network.optimizer, self._network.stop_training = optimizer, False
        self._kernel_scale = matrix.scaled(np.ones_like(start)) if matrix.is_sparse else 1.0
        self._list = keras.callbacks.CallbackList(
            [_built(callback) for callback in settings.callbacks],
            model=self._network,
            epochs=settings.epochs,
            verbose=0,
        )
        self._list.on_train_begin()

    @property
    def stop(self) -> bool:
        return bool(self._network.stop_training)

    def before(self, epoch: int, coefficients: Floats) -> Floats:
        return self._with_weights(coefficients, self._list.on_epoch_begin, epoch - 1)

    def after(self, epoch: int, coefficients: Floats, metrics: dict[str, float]) -> Floats:
        return self._with_weights(coefficients, self._list.on_epoch_end, epoch - 1, dict(metrics))

    def finish(self, coefficients: Floats) -> Floats:
        return self._with_weights(coefficients, self._list.on_train_end)

    def state(self) -> list[dict[str, Any]]:
        """Each callback's numeric attributes, such as its patience so far, and any best weights."""

        def state_of(callback: Any) -> dict[str, Any]:
            scalars = {k: v for k, v in vars(callback).items() if isinstance(v, numbers.Real)}
            state = {name: np.asarray(value).item() for name, value in scalars.items()}
            if weights := getattr(callback, "best_weights", None):
                state["best_weights"] = [array.tolist() for array in weights]
            return state

        return [state_of(callback) for callback in self._list.callbacks]

    def restore(self, states: list[dict[str, Any]]) -> None:
        for callback, state in zip(self._list.callbacks, states, strict=True):
            for name, value in state.items():
                setattr(
                    callback, name, list(map(np.array, value)) if isinstance(value, list) else value
                )

    def _with_weights(self, coefficients: Floats, hook: Any, *arguments: Any) -> Floats:
        """Call the hook, and give the coefficients as it left them."""
        set_coefficients(self._network, coefficients * self._kernel_scale)
        shown = coefficients_of(self._network)
        hook(*arguments)
        left = coefficients_of(self._network)
        return coefficients if np.array_equal(left, shown) else left / self._kernel_scale


def _built(settings: Callback) -> Any:
    if not is_plugin(settings.name):
        return build(keras.callbacks, CALLBACKS, settings, "training.callbacks")
    factory = load_plugin(settings.name)
    with users_code(settings.name, ConfigError):
        callback = factory(**settings.arguments)
    if not isinstance(callback, keras.callbacks.Callback):
        raise ConfigError(f"{settings.name} must be a subclass of keras.callbacks.Callback.")
    for hook in ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end"):
        if getattr(type(callback), hook) is not getattr(keras.callbacks.Callback, hook):
            raise ConfigError(
                f"{settings.name} defines {hook}, but batches run inside compiled code, where no "
                "callback can follow. Use on_epoch_begin or on_epoch_end."
            )
    return callback
