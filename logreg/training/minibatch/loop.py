"""The compiled loop: many optimizer steps in one XLA call."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from logreg.config.schema import Optimizer
from logreg.model.objective import Loss, Penalty, is_correct, one_hot
from logreg.runtime.arrays import Array, Floats, Tensor
from logreg.strategies.startup import backend
from logreg.training.minibatch.feeds import BlockMaker
from logreg.training.minibatch.keras_objects import build_optimizer


@dataclass(frozen=True)
class StepRule:
    """Everything that is compiled into a loop."""

    outputs: int
    width: int
    batch: int
    """Rows of each replica."""
    steps_an_epoch: int
    initial_bias: float
    loss: Loss
    penalty: Penalty
    summed: bool
    block: BlockMaker
    burst: int
    """Steps of an inner loop of constant length, in which a GPU need not wait for the host."""
    in_panels: bool


class Loop:
    """`run(batches, offset, ends, count, totals)` takes steps up to each of the first `count` ends.

    At each it records the sums of the objective and of the correct rows since the epoch began, the
    kernel and the bias. `offset` is how many steps into an epoch the call starts. `batches`
    has one entry for each replica.
    """

    def __init__(self, rule: StepRule, settings: Optimizer) -> None:
        self._rule, self.totals_shape = rule, (2, rule.batch)
        # Classes × features, the transpose of a Dense kernel, makes both products faster.
        self._kernel = keras.Variable(np.zeros((rule.outputs, rule.width), "f4"), name="kernel")
        self._bias = keras.Variable(np.full(rule.outputs, rule.initial_bias, "f4"), name="bias")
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

    def recorded_coefficients(self, record: Floats) -> Floats:
        outputs = self._rule.outputs
        return np.column_stack([record[2:-outputs].reshape(outputs, -1), record[-outputs:]])

    def _run(
        self, batches: Any, offset: Tensor, ends: Tensor, count: Tensor, totals: Tensor
    ) -> Any:
        def recorded(first: Tensor, stop: Tensor, totals: Tensor) -> tuple[Tensor, Tensor]:
            totals = self._advance(batches, offset, first, stop, totals)
            parts = ops.sum(totals, axis=1), ops.reshape(self._kernel.value, [-1]), self._bias.value
            return totals, ops.concatenate(parts)[None]

        def span(index: Tensor, carry: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
            totals, record = recorded(carry[0], stop := ends[index], carry[1])
            return stop, totals, ops.slice_update(carry[2], [index, 0], record)

        first = ops.zeros((), "int32")
        if ends.shape[0] == 1:  # A loop around one span would only add to the compile time.
            return recorded(first, ops.reshape(ends, ()), totals)
        records = ops.zeros((ends.shape[0], 2 + self._rule.outputs * (self._rule.width + 1)))
        return self._repeat(0, count, span, (first, totals, records), self._variables)[1:]

    def _advance(
        self, batches: Any, offset: Tensor, first: Tensor, stop: Tensor, totals: Tensor
    ) -> Tensor:
        rule = self._rule
        if rule.steps_an_epoch > 1:
            return self._step_by_step(batches, offset, first, stop, totals)
        # Each step is an epoch, and only the last is recorded, so only the last is scored.
        batch = Batch.at(batches[0], 0, rule)
        start = ops.zeros((rule.outputs, rule.batch)), ops.zeros(())
        last = self._steps(first, stop, lambda *_: self._step(batch), start)
        return self._scores(batch, *last)

    def _step_by_step(
        self, batches: Any, offset: Tensor, first: Tensor, stop: Tensor, totals: Tensor
    ) -> Tensor:
        def step(index: Tensor, totals: Tensor) -> Tensor:
            # A factor, as XLA would compile the scores once for each side of a choice.
            goes_on = ops.cast((offset + index) % self._rule.steps_an_epoch != 0, "float32")
            return totals * goes_on + self._scored_step(batches, index)

        return self._steps(first, stop, step, totals)

    def _steps(self, first: Tensor, stop: Tensor, step: Any, carry: Any) -> Any:
        """In whole bursts, and then one by one."""
        if (length := self._rule.burst) > 1:

            def burst(number: Tensor, carry: Any) -> Any:
                start = first + number * length
                return self._repeat(0, length, lambda i, c: step(start + i, c), carry, variables)

            bursts, variables = (stop - first) // length, self._variables
            carry = self._repeat(0, bursts, burst, carry, variables)
            first = first + bursts * length
        return self._repeat(first, stop, step, carry, self._variables)

    def _scored_step(self, batches: Any, index: Tensor) -> Tensor:
        batch = Batch.at(batches[0], index, self._rule)
        return self._scores(batch, *self._step(batch))

    def _step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Update the weights. Gives the logits and the penalty from before the update."""
        weights = self._kernel.value, self._bias.value
        logits, penalty, gradient, bias_gradient = self._forward_and_back(batch, *weights)
        self._update(gradient, bias_gradient, batch.count)
        return logits, penalty

    def _forward_and_back(self, batch: Batch, kernel: Tensor, bias: Tensor) -> tuple[Tensor, ...]:
        """The logits, the penalty, and these rows' part of the loss's two gradients."""
        rule = self._rule
        if rule.in_panels:
            logits = batch.block.logits_by_panels(kernel, bias)
        else:
            logits = batch.block.matmul(kernel) + bias[:, None]
        logits = logits if batch.offsets is None else logits + batch.offsets
        _, residuals = rule.loss(ops, logits, batch.targets)
        responses = residuals * (batch.weights if rule.summed else batch.weights / batch.count)
        penalty = ops.convert_to_tensor(rule.penalty.value(ops, kernel), "float32")
        return logits, penalty, batch.block.rmatmul(responses), ops.sum(responses, axis=1)

    def _update(self, gradient: Tensor, bias_gradient: Tensor, count: Tensor) -> None:
        if penalty := self._rule.penalty:
            pull = penalty.subgradient(ops, self._kernel.value)
            gradient += pull * (count if self._rule.summed else 1)
        self.optimizer.apply([gradient, bias_gradient], [self._kernel, self._bias])

    def _scores(self, batch: Batch, logits: Tensor, penalty: Tensor) -> Tensor:
        """Each row's objective, and whether it was right. XLA reuses the step's own work."""
        losses, _ = self._rule.loss(ops, logits, batch.targets)
        correct = ops.cast(is_correct(ops, logits, batch.targets), "float32")
        return ops.where(batch.present, ops.stack([losses * batch.weights + penalty, correct]), 0.0)


@dataclass(frozen=True)
class Batch:
    block: Any
    targets: Tensor
    weights: Tensor
    offsets: Tensor | None
    present: Tensor
    count: Tensor
    """Rows of all replicas together."""

    @classmethod
    def at(cls, batches: Any, step: Tensor, rule: StepRule) -> Batch:
        tensors, labels, factors, counts = batches
        index = step % counts.shape[0]
        block, labels = rule.block(tensors, index, (rule.batch, rule.width)), labels[index]
        targets = one_hot(ops, labels, rule.outputs, "float32")
        own = factors[index]
        return cls(
            block,
            targets,
            own[0],
            own[1:] if own.shape[0] > 1 else None,
            labels >= 0,
            counts[index],
        )
