"""The host's side of mini-batch training: calls, logs, early stopping, callbacks, checkpoints."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from keras import ops

from logreg.config.schema import Optimizer, Training
from logreg.errors import TrainingError
from logreg.model.objective import Loss, Penalty
from logreg.runtime.arrays import Array, Floats
from logreg.runtime.threads import in_background, single_threaded_blas
from logreg.strategies import Devices
from logreg.training.distinct_columns import DistinctColumns
from logreg.training.examples import Examples, validation_metrics
from logreg.training.minibatch.callbacks import Callbacks
from logreg.training.minibatch.calls import Calls
from logreg.training.minibatch.early_stopping import Best, best_so_far, out_of_patience
from logreg.training.minibatch.loop import StepRule
from logreg.training.minibatch.loop_cache import new_loop, shared_loop
from logreg.training.minibatch.order import Order
from logreg.training.progress import Checkpoints, Observer, Progress, Snapshot

SHAPE_AWARE_OPTIMIZERS = ("adafactor", "muon")
"""Their steps depend on the kernel's shape, so that even a column of zeros changes them."""


@dataclass(frozen=True)
class Recipe:
    optimizer: Optimizer
    training: Training
    loss: Loss
    penalty: Penalty
    summed: bool
    initial_bias: float
    seed: int
    callbacks: frozenset[int] | None = None
    """Their positions, if not all of them are to run."""


@dataclass(frozen=True)
class Descent:
    coefficients: Floats
    epochs: int
    best_epoch: int | None
    steering: frozenset[int]
    """The callbacks that shaped the fit."""


class Trainer:
    def __init__(
        self, examples: Examples, validation: Examples | None, recipe: Recipe, devices: Devices
    ) -> None:
        self._validation, self._recipe, self._team = validation, recipe, devices.team
        matrix, training = examples.matrix, recipe.training
        size = training.batch_size
        batch = matrix.rows if size == "full" else min(size, matrix.rows)
        shuffled = training.shuffle and batch < matrix.rows
        self._order = order = Order(matrix.rows, batch, recipe.seed if shuffled else None)
        self._narrow = _without_unused_columns(examples, recipe, order.steps_an_epoch)
        if self._narrow:
            examples = replace(examples, matrix=(matrix := self._narrow.matrix))
        stride = 1 if training.early_stopping else training.log_every
        pauses = bool(training.callbacks)
        self._calls = calls = Calls(examples, order, devices, training.epochs, stride, pauses)
        shapes = examples.outputs, matrix.width, calls.batch, order.steps_an_epoch
        objective = recipe.loss, recipe.penalty, recipe.summed
        feeding = calls.block, calls.burst, calls.in_panels
        rule = StepRule(*shapes, recipe.initial_bias, *objective, *feeding)
        self._step, self._stopped = 0, False
        self._best: Best | None = None
        self._callbacks: Callbacks | None = None
        if training.callbacks:  # They may change the optimizer, so it is not shared.
            self._loop = new_loop(rule, recipe.optimizer, devices.replicas)
        else:
            self._loop = shared_loop(rule, recipe.optimizer, devices)
        if training.callbacks and self._team.is_chief:
            start, optimizer = np.zeros((examples.outputs, matrix.width + 1)), self._loop.optimizer
            self._callbacks = Callbacks(training, matrix, start, optimizer, recipe.callbacks)
        self._totals = ops.convert_to_tensor(np.zeros(self._loop.totals_shape, np.float32))

    def train(self, observe: Observer | None, checkpoints: Checkpoints | None = None) -> Descent:
        if latest := checkpoints and checkpoints.latest:
            self._restore(latest)
        if self._callbacks:
            self._callbacks.begin(latest.facts["callbacks"] if latest else None)
        self._follow_chief()
        steered = self._recipe.training.callbacks or self._recipe.training.early_stopping
        logging = in_background(lambda: None)
        while self._step < self._calls.total and not self._stopped:
            if checkpoints and checkpoints.is_due():
                logging.result()
                checkpoints.save(self._snapshot())
            records = self._call()
            if not records:
                continue
            logging.result()
            if steered:
                self._end_epochs(records, observe)
                self._follow_chief()
            else:  # Nothing waits for these metrics, so they are measured during the next call.
                logging = in_background(self._end_epochs, records, observe)
        logging.result()
        if checkpoints:  # What follows, such as the folds, can be long, and can fail.
            checkpoints.save(self._snapshot())
        coefficients = self._widened(self._loop.final_coefficients())
        if self._best:
            coefficients = self._best.coefficients
        if self._callbacks:
            coefficients = self._callbacks.finish(coefficients)
        (coefficients,) = self._team.agreed(coefficients)
        epochs = self._step // self._order.steps_an_epoch
        steering = frozenset(self._callbacks.steering if self._callbacks else ())
        return Descent(coefficients, epochs, self._best.epoch if self._best else None, steering)

    def _follow_chief(self) -> None:
        """Only the chief has the checkpoint, runs the callbacks and decides when to stop."""
        if self._team.size > 1:
            own = self._step, self._stopped, *self._loop.state()
            step, stopped, *state = self._team.agreed(*own)
            self._step, self._stopped = int(step), bool(stopped)
            self._loop.restore(state)

    def _call(self) -> list[tuple[int, Array]]:
        """Train on, and give the record of each epoch that ended at one of the call's edges."""
        first, length, training = self._step, self._order.steps_an_epoch, self._recipe.training
        if training.callbacks and first % (length * training.log_every) == 0:
            if self._callbacks:
                logged = min(first // length + training.log_every, training.epochs)
                self._loop.assign(self._callbacks.before(logged, self._loop.coefficients()))
            self._follow_chief()
        ends = self._calls.ends(first)
        stops = np.zeros(self._calls.plan.most_records, np.int32)
        stops[: len(ends)] = np.array(ends) - first
        numbers = np.int32(first % length), stops, np.int32(len(ends))
        arguments = *map(ops.convert_to_tensor, numbers), self._totals
        self._totals, records = self._loop.run(self._calls.batches(first), *arguments)
        records = np.asarray(records, np.float64)
        finite = np.isfinite(records).all(axis=1)
        if not finite.all():
            raise self._diverged(math.ceil(ends[finite.argmin()] / length))
        self._step = ends[-1]
        pairs = zip(ends, records, strict=False)
        return [(step // length, record) for step, record in pairs if step % length == 0]

    def _end_epochs(self, records: list[tuple[int, Array]], observe: Observer | None) -> None:
        with single_threaded_blas():
            for epoch, record in records if self._team.is_chief else ():
                self._end_epoch(epoch, record, observe)
                if self._stopped:
                    self._step = epoch * self._order.steps_an_epoch
                    return

    def _end_epoch(self, epoch: int, record: Array, observe: Observer | None) -> None:
        recipe, training = self._recipe, self._recipe.training
        logged = epoch % training.log_every == 0 or epoch == training.epochs
        if not (logged or training.early_stopping):
            return
        total, correct = record[:2].tolist()
        coefficients = self._widened(self._loop.recorded_coefficients(record))
        metrics = {"loss": total / self._order.rows, "accuracy": correct / self._order.rows}
        if recipe.summed:
            metrics["cost"] = total / self._order.steps_an_epoch
        metrics |= validation_metrics(self._validation, coefficients, recipe.loss, recipe.penalty)
        if rule := training.early_stopping:
            self._best = best_so_far(self._best, rule, epoch, metrics, coefficients)
            self._stopped = out_of_patience(self._best, rule, epoch)
        if self._callbacks and logged:
            metrics["learning_rate"] = float(self._loop.optimizer.learning_rate)
            self._loop.assign(self._callbacks.after(epoch, coefficients, metrics))
            self._stopped |= self._callbacks.stop
        if observe and (logged or self._stopped):
            observe(Progress("epoch", epoch, metrics, coefficients))

    def _widened(self, coefficients: Floats) -> Floats:
        return self._narrow.outward(coefficients) if self._narrow else coefficients

    def _diverged(self, epoch: int) -> TrainingError:
        return TrainingError(
            f"Training diverged to NaN or infinity by epoch {epoch:,}, at a learning rate of "
            f"{float(self._loop.optimizer.learning_rate):.4g}. No model was saved. Lower "
            "optimizer.learning_rate, set features.scale to standard, or use optimizer.name: exact."
        )

    def _snapshot(self) -> Snapshot:
        arrays = {f"variable{index}": value for index, value in enumerate(self._loop.state())}
        arrays["totals"] = np.asarray(self._totals)
        facts: dict[str, Any] = {"step": self._step, "stopped": self._stopped}
        facts["callbacks"] = self._callbacks and self._callbacks.state()
        if self._best:
            arrays["best"] = self._best.coefficients
            facts |= {"best_epoch": self._best.epoch, "best_score": self._best.score}
        return Snapshot(arrays, facts)

    def _restore(self, snapshot: Snapshot) -> None:
        arrays, facts = snapshot.arrays, snapshot.facts
        state = [arrays[f"variable{i}"] for i in range(len(self._loop.initial_state))]
        if (narrow := self._narrow) and state[0].shape[1] == narrow.width:  # As format 1 has it.
            state = [value[:, narrow.used] if value.ndim == 2 else value for value in state]
        self._loop.restore(state)
        self._step, self._totals = facts["step"], ops.convert_to_tensor(arrays["totals"])
        if "best" in arrays:
            self._best = Best(facts["best_epoch"], facts["best_score"], arrays["best"])
        self._stopped = facts.get("stopped", False)


def _without_unused_columns(
    examples: Examples, recipe: Recipe, steps: int
) -> DistinctColumns | None:
    """Their weights stay zero, unless a callback sets them."""
    if recipe.training.callbacks or recipe.optimizer.name in SHAPE_AWARE_OPTIMIZERS:
        return None
    matrix, outputs = examples.matrix, examples.outputs
    return DistinctColumns.of(matrix, outputs, examples.team, may_merge=False, steps_a_pass=steps)
