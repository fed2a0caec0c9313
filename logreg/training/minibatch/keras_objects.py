"""Optimizers, schedules and losses from their settings."""

from typing import Any

import keras

from logreg.config import schema
from logreg.config.keras_arguments import OPTIMIZERS, SCHEDULES, Signature
from logreg.config.plugins import is_plugin
from logreg.config.schema import KerasObject, Optimizer, Schedule
from logreg.errors import ConfigError
from logreg.model.objective import Loss, RowLoss
from logreg.training.minibatch.user_loss import UserLoss


def build_optimizer(settings: Optimizer) -> Any:
    rate: Any = settings.learning_rate
    if isinstance(rate, Schedule):
        rate = build(keras.optimizers.schedules, SCHEDULES, rate, "optimizer.learning_rate")
    extra = {} if rate is None else {"learning_rate": rate}
    return build(keras.optimizers, OPTIMIZERS, settings, "optimizer", **extra)


def build_loss(settings: schema.Loss, outputs: int) -> Loss:
    if is_plugin(settings.name):
        return UserLoss.load(settings.name, outputs)
    return RowLoss(settings.gamma if settings.name == "focal" else 0.0, settings.label_smoothing)


def build(
    module: Any, table: dict[str, Signature], settings: KerasObject, key: str, **extra: Any
) -> Any:
    class_name = table[settings.name].class_name
    try:
        return getattr(module, class_name)(**settings.arguments, **extra)
    except ValueError as error:
        raise ConfigError(f"{key}: Keras's {class_name} refuses these settings. {error}") from None
