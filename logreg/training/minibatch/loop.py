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
from logreg.model.objective import Penalty, RowLoss, is_correct, one_hot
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
    loss: RowLoss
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
        rule = self._rule

        def step(index: Tensor, totals: Tensor) -> Tensor:
            added = self._step(batches, index)
            if rule.steps_an_epoch == 1:
                return added
            return ops.where((offset + index) % rule.steps_an_epoch == 0, added, totals + added)

        def span(index: Tensor, carry: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
            totals = self._repeat(edges[index], edges[index + 1], step, carry[0], self._variables)
            coefficients = ops.concatenate([self._kernel.value, self._bias.value[:, None]], axis=1)
            record = ops.concatenate([ops.sum(totals, axis=1), ops.reshape(coefficients, [-1])])
            return totals, ops.slice_update(carry[1], [index, 0], record[None])

        records = ops.zeros((edges.shape[0] - 1, 2 + rule.outputs * (rule.width + 1)), "float32")
        return self._repeat(0, count, span, (totals, records), self._variables)

    def _step(self, batches: Any, index: Tensor) -> Tensor:
        """Update the weights. Gives each row's objective, and whether it was right, before."""
        rule, kernel = self._rule, self._kernel.value
        tensors, all_labels, all_weights, counts = batches
        index = index % counts.shape[0] if counts.shape[0] > 1 else 0
        labels, weights, count = all_labels[index], all_weights[index], counts[index]
        block = rule.block(tensors, index, (rule.batch, rule.width))

        logits = block.matmul(kernel) + self._bias.value[:, None]
        targets = one_hot(ops, labels, rule.outputs, "float32")
        losses, residuals = rule.loss(ops, logits, targets)
        responses = residuals * (weights if rule.summed else weights / count)
        gradient = block.rmatmul(responses)
        if rule.penalty:
            gradient += rule.penalty.subgradient(ops, kernel) * (count if rule.summed else 1.0)
        objectives = losses * weights + rule.penalty.value(ops, kernel)
        self.optimizer.apply([gradient, ops.sum(responses, axis=1)], [self._kernel, self._bias])

        correct = ops.cast(is_correct(ops, logits, targets), "float32")
        return ops.where(labels >= 0, ops.stack([objectives, correct]), 0.0)


def loop_for(rule: StepRule, settings: Optimizer, devices: Devices) -> Loop:
    """A loop at its initial state. Runs that differ only in a fixed rate share its compiled code."""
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
