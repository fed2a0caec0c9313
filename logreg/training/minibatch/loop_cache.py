"""The loop that suits the devices. Runs that differ only in a fixed rate share its compilation."""

import json
from functools import lru_cache
from typing import Any

from logreg.config.schema import Optimizer
from logreg.strategies import Devices
from logreg.training.minibatch.loop import Loop, StepRule
from logreg.training.minibatch.replicated import ReplicatedLoop


def new_loop(rule: StepRule, settings: Optimizer, replicas: Any) -> Loop:
    return ReplicatedLoop(rule, settings, replicas) if replicas else Loop(rule, settings)


def shared_loop(rule: StepRule, settings: Optimizer, devices: Devices) -> Loop:
    """At its initial state."""
    rate = settings.learning_rate
    key = settings.model_copy(update={"learning_rate": 1.0} if isinstance(rate, float) else {})
    loop = _cached(rule, key.model_dump_json(), devices.gpu, devices.replicas)
    loop.restore(loop.initial_state)
    if isinstance(rate, float):
        loop.optimizer.learning_rate = rate
    return loop


@lru_cache(maxsize=4)
def _cached(rule: StepRule, settings: str, gpu: str | None, replicas: Any) -> Loop:
    return new_loop(rule, Optimizer(**json.loads(settings)), replicas)
