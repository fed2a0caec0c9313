"""The compiled loop: many optimizer steps in one XLA call."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import keras
import numpy as np
from keras import ops

from logreg.arrays import Array, Floats, Tensor
from logreg.config.schema import Optimizer
from logreg.model.objective import Loss, Penalty, is_correct, one_hot
from logreg.strategies import Devices
from logreg.strategies.startup import backend
from logreg.training.minibatch.feeds import BlockMaker
from logreg.training.minibatch.keras_objects import build_optimizer


@dataclass(frozen=True)
class StepRule:
    """Everything that is compiled into a loop."""

    outputs: int
    width: int
    batch: int
    steps_an_epoch: int
    initial_bias: float
    loss: Loss
    penalty: Penalty
    summed: bool
    block: BlockMaker


class Loop:
    """`run(batches, offset, edges, count, totals)` takes steps `edges[0]` to `edges[count]`.

    At each edge it records the coefficients, and the sums of the objective and of the correct rows
    since the epoch began. `offset` is how many steps into an epoch the call starts.
    """

    def __init__(self, rule: StepRule, settings: Optimizer) -> None:
        self._rule = rule
        # Classes × features, the transpose of a Dense kernel, makes both products faster.
        self._kernel = keras.Variable(
            np.zeros((rule.outputs, rule.width), np.float32), name="kernel"
        )
        self._bias = keras.Variable(
            np.full(rule.outputs, rule.initial_bias, np.float32), name="bias"
        )
        self.optimizer = build_optimizer(settings)
        self.optimizer.build([self._kernel, self._bias])
        self._variables = [self._kernel, self._bias, *self.optimizer.variables]
        self.initial_state = self.state()
        self._repeat = backend().repeat
        self.run = backend().compiled(self._run, self._variables)

    def state(self) -> list[Array]:
        return [np.array(variable.numpy()) for variable in self._variables]

    def restore(self, state: list[Array]) -> None:
        for variable, value in zip(self._variables, state, strict=True):
            variable.assign(value)

    def assign(self, coefficients: Floats) -> None:
        self._kernel.assign(coefficients[:, :-1].astype(np.float32))
        self._bias.assign(coefficients[:, -1].astype(np.float32))

    def final_coefficients(self) -> Floats:
        self.optimizer.finalize_variable_values([self._kernel, self._bias])
        return self.coefficients()

    def coefficients(self) -> Floats:
        return np.column_stack([self._kernel.numpy(), self._bias.numpy()]).astype(np.float64)

    def _run(
        self, batches: Any, offset: Tensor, edges: Tensor, count: Tensor, totals: Tensor
    ) -> Any:
        rule, variables = self._rule, self._variables

        def scored_step(index: Tensor, totals: Tensor) -> Tensor:
            batch = _Batch.at(batches, index, rule)
            added = self._scores(batch, *self._step(batch))
            return ops.where((offset + index) % rule.steps_an_epoch == 0, added, totals + added)

        def advance(first: Tensor, stop: Tensor, totals: Tensor) -> Tensor:
            if rule.steps_an_epoch > 1:
                return self._repeat(first, stop, scored_step, totals, variables)
            # Each step is an epoch, and only the last is recorded, so only the last is scored.
            batch = _Batch.at(batches, 0, rule)
            start = ops.zeros((rule.outputs, rule.batch)), ops.zeros(())
            last = self._repeat(first, stop, lambda *_: self._step(batch), start, variables)
            return self._scores(batch, *last)

        def span(index: Tensor, carry: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            totals = advance(edges[index], edges[index + 1], carry[0])
            coefficients = ops.concatenate([self._kernel.value, self._bias.value[:, None]], axis=1)
            record = ops.concatenate([ops.sum(totals, axis=1), ops.reshape(coefficients, [-1])])
            return totals, ops.slice_update(carry[1], [index, 0], record[None])

        records = ops.zeros((edges.shape[0] - 1, 2 + rule.outputs * (rule.width + 1)))
        return self._repeat(0, count, span, (totals, records), variables)

    def _step(self, batch: "_Batch") -> tuple[Tensor, Tensor]:
        """Update the weights. Gives the logits and the penalty from before the update."""
        rule, kernel = self._rule, self._kernel.value
        logits = batch.block.matmul(kernel) + self._bias.value[:, None]
        _, residuals = rule.loss(ops, logits, batch.targets)
        responses = residuals * (batch.weights if rule.summed else batch.weights / batch.count)
        gradient = batch.block.rmatmul(responses)
        if rule.penalty:
            gradient += rule.penalty.subgradient(ops, kernel) * (batch.count if rule.summed else 1)
        penalty = ops.convert_to_tensor(rule.penalty.value(ops, kernel), "float32")
        self.optimizer.apply([gradient, ops.sum(responses, axis=1)], [self._kernel, self._bias])
        return logits, penalty

    def _scores(self, batch: "_Batch", logits: Tensor, penalty: Tensor) -> Tensor:
        """Each row's objective, and whether it was right. XLA reuses the step's own work."""
        losses, _ = self._rule.loss(ops, logits, batch.targets)
        correct = ops.cast(is_correct(ops, logits, batch.targets), "float32")
        return ops.where(batch.present, ops.stack([losses * batch.weights + penalty, correct]), 0.0)


@dataclass(frozen=True)
class _Batch:
    block: Any
    targets: Tensor
    weights: Tensor
    present: Tensor
    count: Tensor

    @classmethod
    def at(cls, batches: Any, step: Tensor, rule: StepRule) -> "_Batch":
        tensors, labels, weights, counts = batches
        index = step % counts.shape[0]
        block, labels = rule.block(tensors, index, (rule.batch, rule.width)), labels[index]
        targets = one_hot(ops, labels, rule.outputs, "float32")
        return cls(block, targets, weights[index], labels >= 0, counts[index])


def loop_for(rule: StepRule, settings: Optimizer, devices: Devices) -> Loop:
    """A loop at its initial state. Runs that differ only in a fixed rate share it."""
    rate = settings.learning_rate
    shared = (
        settings.model_copy(update={"learning_rate": 1.0}) if isinstance(rate, float) else settings
    )
    loop = _shared_loop(rule, shared.model_dump_json(), devices.gpu)
    loop.restore(loop.initial_state)
    if isinstance(rate, float):
        loop.optimizer.learning_rate = rate
    return loop


@lru_cache(maxsize=4)
def _shared_loop(rule: StepRule, settings: str, gpu: str | None) -> Loop:
    return Loop(rule, Optimizer(**json.loads(settings)))
