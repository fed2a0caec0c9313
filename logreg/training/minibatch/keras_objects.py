"""Keras optimizers and schedules from their settings."""

from typing import Any

import keras

from logreg.config.keras_arguments import OPTIMIZERS, SCHEDULES, Signature
from logreg.config.schema import KerasObject, Optimizer, Schedule
from logreg.errors import ConfigError


def build_optimizer(settings: Optimizer) -> Any:
    rate: Any = settings.learning_rate
    if isinstance(rate, Schedule):
        rate = build(keras.optimizers.schedules, SCHEDULES, rate, "optimizer.learning_rate")
    extra = {} if rate is None else {"learning_rate": rate}
    return build(keras.optimizers, OPTIMIZERS, settings, "optimizer", **extra)


def build(
    module: Any, table: dict[str, Signature], settings: KerasObject, key: str, **extra: Any
) -> Any:
    class_name = table[settings.name].class_name
    try:
        return getattr(module, class_name)(**settings.arguments, **extra)
    except ValueError as error:
        raise ConfigError(f"{key}: Keras's {class_name} refuses these settings. {error}") from None
