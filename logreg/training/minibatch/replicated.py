"""The loop over several replicas: each sums its rows of a batch, and one update follows."""

from typing import Any

from keras import ops

from logreg.config.schema import Optimizer
from logreg.runtime.arrays import Tensor
from logreg.strategies.startup import backend
from logreg.training.minibatch.loop import Batch, Loop, StepRule


class ReplicatedLoop(Loop):
    """Every worker applies the same update to its own copy of the variables."""

    def __init__(self, rule: StepRule, settings: Optimizer, replicas: Any) -> None:
        super().__init__(rule, settings)
        self._replicas, self.totals_shape = replicas, (2, 1)
        self._own_sums, self._apply = map(backend().compiled, (self._sums, self._applied))
        self.run = replicas.graph(self._run)

    def _advance(self, *arguments: Any) -> Tensor:
        return self._step_by_step(*arguments)

    def _scored_step(self, batches: Any, index: Tensor) -> Tensor:
        weights = (ops.copy(variable.value) for variable in (self._kernel, self._bias))
        return self._apply(self._replicas.summed(self._own_sums, batches, index, *weights))

    def _sums(self, batches: Any, index: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        """One vector: the two scores, the count of rows, and the loss's gradient."""
        # A loop of one turn, because XLA compiles anew for each value of an argument that indexes.
        start = ops.zeros((3 + self._rule.outputs * (self._rule.width + 1),))
        return self._repeat(
            index, index + 1, lambda i, _: self._at(batches, i, kernel, bias), start, ()
        )

    def _at(self, batches: Any, index: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        batch = Batch.at(batches, index, self._rule)
        logits, penalty, *gradients = self._forward_and_back(batch, kernel, bias)
        scores = ops.sum(self._scores(batch, logits, penalty), axis=1)
        count = ops.sum(ops.cast(batch.present, "float32"))
        return ops.concatenate([ops.reshape(part, [-1]) for part in (scores, count, *gradients)])

    def _applied(self, sums: Tensor) -> Tensor:
        outputs = self._rule.outputs
        self._update(ops.reshape(sums[3:-outputs], (outputs, -1)), sums[-outputs:], sums[2])
        return sums[:2, None]
