"""Keras callbacks, which see a real Keras model at each logged epoch."""

import numbers
import os
from collections.abc import Collection
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import keras
import numpy as np

from logreg.config.keras_arguments import CALLBACKS
from logreg.config.plugins import is_plugin, load_plugin, users_code
from logreg.config.schema import Callback, Training
from logreg.errors import ConfigError, TrainingError
from logreg.matrices import Matrix
from logreg.model.blueprint import Blueprint
from logreg.model.network import build_network, coefficients_of, set_coefficients
from logreg.runtime.arrays import Floats
from logreg.training.minibatch.keras_objects import build

STEERING = (keras.callbacks.EarlyStopping, keras.callbacks.ReduceLROnPlateau)


class Callbacks:
    """`only` picks some of them, by position."""

    def __init__(
        self,
        settings: Training,
        matrix: Matrix,
        start: Floats,
        optimizer: Any,
        only: Collection[int] | None = None,
    ) -> None:
        self._network = build_network(Blueprint.of(matrix, start))
        self._network.optimizer, self._network.stop_training = optimizer, False
        self._kernel_scale = matrix.scaled(np.ones_like(start)) if matrix.is_sparse else 1.0
        self._settings, self._width = settings.callbacks, matrix.width
        chosen = range(len(self._settings)) if only is None else sorted(only)
        self._callbacks = {i: build_callback(self._settings[i], optimizer) for i in chosen}
        self.steering = {i for i, each in self._callbacks.items() if isinstance(each, STEERING)}
        """Those that shape the fit, which a fold must repeat. The others only watch or write."""
        for callback in self._callbacks.values():
            callback.set_model(self._network)
            callback.set_params({"epochs": settings.epochs, "verbose": 0})

    @property
    def stop(self) -> bool:
        return bool(self._network.stop_training)

    def begin(self, states: list[dict[str, Any]] | None) -> None:
        """With `states`, from where a checkpoint left them."""
        for (index, callback), state in zip(self._callbacks.items(), states or (), strict=False):
            self.steering |= {index} if state.pop("steers", False) else set()
            if isinstance(callback, keras.callbacks.CSVLogger):
                callback.append = True
                with suppress(OSError, KeyError):  # Later epochs will be logged again.
                    os.truncate(callback.filename, min(state.pop("size"), _size(callback)))
        for index in self._callbacks:
            self._call(index, "on_train_begin", {})
        for callback, state in zip(self._callbacks.values(), states or (), strict=False):
            # Keras derives these from the arguments. It would negate min_delta a second time.
            for name in state.keys() - {"min_delta", "append", "append_header"}:
                value = state[name]
                setattr(callback, name, [*map(np.array, value)] if type(value) is list else value)

    def before(self, epoch: int, coefficients: Floats) -> Floats:
        return self._with_weights(coefficients, "on_epoch_begin", epoch - 1, {})

    def after(self, epoch: int, coefficients: Floats, metrics: dict[str, float]) -> Floats:
        return self._with_weights(coefficients, "on_epoch_end", epoch - 1, dict(metrics))

    def finish(self, coefficients: Floats) -> Floats:
        return self._with_weights(coefficients, "on_train_end", {})

    def state(self) -> list[dict[str, Any]]:
        """Each callback's numeric attributes, such as its patience so far, and any best weights."""

        def state_of(index: int, callback: Any) -> dict[str, Any]:
            scalars = {k: v for k, v in vars(callback).items() if isinstance(v, numbers.Real)}
            state = {name: np.asarray(value).item() for name, value in scalars.items()}
            if weights := getattr(callback, "best_weights", None):
                state["best_weights"] = [array.tolist() for array in weights]
            if isinstance(callback, keras.callbacks.CSVLogger):
                state["size"] = _size(callback)
            return state | {"steers": index in self.steering}

        return [state_of(*each) for each in self._callbacks.items()]

    def _with_weights(self, coefficients: Floats, hook: str, *arguments: Any) -> Floats:
        """Call the hook, and give the coefficients as it left them."""
        set_coefficients(self._network, coefficients * self._kernel_scale)
        shown = left = self._controls()
        for index in self._callbacks:
            self._call(index, hook, *arguments)
            if is_plugin(self._settings[index].name) or index in self.steering:
                earlier, left = left, self._controls()
                if not all(map(np.array_equal, earlier, left, strict=True)):
                    self.steering.add(index)
        return coefficients if np.array_equal(left[0], shown[0]) else left[0] / self._kernel_scale

    def _controls(self) -> tuple[Floats, Any, Any]:
        rate = float(self._network.optimizer.learning_rate)
        return coefficients_of(self._network, self._width), rate, self.stop

    def _call(self, index: int, hook: str, *arguments: Any) -> None:
        name = self._settings[index].name
        with users_code(name, TrainingError) if is_plugin(name) else nullcontext():
            getattr(self._callbacks[index], hook)(*arguments)


def _size(logger: Any) -> int:
    return path.stat().st_size if (path := Path(logger.filename)).exists() else 0


def build_callback(settings: Callback, optimizer: Any) -> Any:
    if is_plugin(settings.name):
        callback = _users_own(settings)
    else:
        callback = build(keras.callbacks, CALLBACKS, settings, "training.callbacks")
    # Keras would ask the compiled metrics, and this model has none.
    if getattr(callback, "mode", None) == "auto" and "accuracy" in getattr(callback, "monitor", ""):
        callback.mode = "max"
    sets_the_rate = (keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler)
    is_scheduled = isinstance(optimizer.get_config()["learning_rate"], dict)
    if isinstance(callback, sets_the_rate) and is_scheduled:
        raise ConfigError(
            f"training.callbacks: {settings.name} sets the learning rate, and so does the schedule "
            "in optimizer.learning_rate. Keep one."
        )
    return callback


def _users_own(settings: Callback) -> Any:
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
