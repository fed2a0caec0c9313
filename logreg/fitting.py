"""From training rows to a `Predictor`: encode, choose the penalty, train, choose the threshold."""

import threading
import time
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from logreg.arrays import Array, Floats
from logreg.config import Config
from logreg.config.schema import Loss
from logreg.data.dataset import Dataset, Rows
from logreg.data.folds import folds
from logreg.data.labels import Classes
from logreg.errors import ConfigError, DataError, listed
from logreg.evaluation.inference import MAX_COEFFICIENTS, Design, Inference, infer
from logreg.evaluation.scores import Scores
from logreg.evaluation.threshold import best_threshold
from logreg.features import Encoder, fit_encoder
from logreg.matrices import Matrix
from logreg.memory import require_memory
from logreg.model.objective import Penalty, RowLoss
from logreg.model.predictor import Predictor
from logreg.parallel import single_threaded_blas
from logreg.plugins import is_plugin
from logreg.spill import spilled, spilling
from logreg.strategies import Devices, Work
from logreg.training.exact.optimum import INNER_FOLDS, Centred, Optimum, SummerMaker, find_optimum
from logreg.training.exact.path import PenaltyPath
from logreg.training.examples import Examples, balanced_weights
from logreg.training.progress import Observer
from logreg.training.snapshots import Checkpoints

SMALL_STEP_ENTRIES = 300_000
GPU_FROM_ENTRIES = 2**25
"""On less data, the exact solver is done on the CPU before the GPU has compiled its passes."""
BYTES_A_COEFFICIENT = 200
"""The exact solver keeps about 25 float64 copies."""
_DESCENDING = threading.Lock()
"""Runs share compiled loops, variables included, so one descends at a time."""


@dataclass(frozen=True)
class Task:
    """A dataset made ready for one config's trainer."""

    config: Config
    dataset: Dataset
    classes: Classes
    encoder: Encoder
    train: Examples
    validation: Examples | None

    @cached_property
    def matrices(self) -> dict[str, Matrix]:
        """By split."""
        matrices = {"train": self.train.matrix}
        matrices |= {"validation": self.validation.matrix} if self.validation else {}
        test = self.dataset.test
        return matrices | ({"test": self.encoder.matrix(test.inputs)} if test else {})

    @property
    def work(self) -> Work:
        matrix, size = self.train.matrix, self.config.training.batch_size
        if self.config.exact:
            return Work.LARGE_SUMS if _suits_gpu(matrix) else Work.SUMS
        share = 1 if size == "full" else min(size / matrix.rows, 1)
        return Work.SMALL_STEPS if matrix.stored * share < SMALL_STEP_ENTRIES else Work.STEPS

    @cached_property
    def fingerprint(self) -> str:
        """Of the encoded data. It ties a checkpoint to its data, and workers to each other."""
        with spilling(self.config.data.stream):
            arrays: list[Array] = [self.train.weights]
            for name, matrix in self.matrices.items():
                arrays += [self.dataset.splits[name].labels, *matrix.arrays]
        checksum = 0
        for array in arrays:
            stored = array.T if array.flags.f_contiguous else np.ascontiguousarray(array)
            checksum = zlib.crc32(stored.reshape(-1).view(np.uint8).data, checksum)
        return f"{checksum:08x}"


@dataclass(frozen=True)
class Fit:
    predictor: Predictor
    objective: float
    penalty: Penalty
    converged: bool | None
    steps: int
    """Iterations of the exact solver, or epochs."""
    best_epoch: int | None = None
    path: PenaltyPath | None = None
    inference: Inference | None = None
    reference_class: int | None = None
    seconds: float = 0.0


def prepare(dataset: Dataset, classes: Classes, config: Config) -> Task:
    """Check the config against the data, and encode the rows. Needs no Keras."""
    outputs, train = _outputs(config, classes), dataset.train
    encoder = fit_encoder(train, dataset.source, config.features, config.unpenalised)
    size = outputs * (encoder.width + 1)
    require_memory(size * BYTES_A_COEFFICIENT, f"{size:,} coefficients")
    if config.loss.firth and size > MAX_COEFFICIENTS:
        raise ConfigError(
            f"loss.firth: the limit is {MAX_COEFFICIENTS:,} coefficients, not {size:,}."
        )
    by_class = _class_weights(config.loss, train, classes)

    def examples(rows: Rows) -> Examples:
        weights = by_class[rows.labels] * (1 if rows.weights is None else rows.weights)
        if np.count_nonzero(np.bincount(rows.labels, weights)) < (2 if rows is train else 1):
            raise DataError(
                f"{rows.place}: the weights leave fewer than two classes to tell apart. "
                "Check data.weight and loss.class_weight."
            )
        labels = spilled(rows.labels == classes.positive, np.int32) if outputs == 1 else rows.labels
        weights = spilled(weights / weights.mean())
        independent = rows.groups is None and rows.times is None
        return Examples(encoder.matrix(rows.inputs), labels, weights, outputs, independent)

    validation = examples(dataset.validation) if dataset.validation else None
    return Task(config, dataset, classes, encoder, examples(train), validation)


def fit(
    task: Task,
    devices: Devices,
    observe: Observer | None = None,
    checkpoints: Checkpoints | None = None,
) -> Fit:
    if task.config.exact:
        result = _solve(task, devices, observe)
    else:
        result = _descend(task, devices, observe, checkpoints)
    threshold = _threshold(task, result, devices)
    return replace(result, predictor=replace(result.predictor, threshold=threshold))


def out_of_fold(task: Task, config: Config, count: int, devices: Devices) -> list[Scores]:
    """Repeat the whole fit inside each fold of the training rows, and score the rest."""
    rows, scores = task.dataset.train, []
    for inside, held in folds(rows.labels, count, config.data.seed, rows.groups, rows.times):
        part = prepare(replace(task.dataset, train=rows.where(inside)), task.classes, config)
        scores.append(Scores.of(fit(part, devices).predictor, rows.where(held)))
    if not scores:
        raise DataError(f"{rows.place}: there are too few rows or groups to make folds.")
    return scores


def _optimum(task: Task, devices: Devices, observe: Observer | None) -> Optimum:
    loss, rows, matrix = task.config.loss, task.dataset.train, task.train.matrix
    assert loss.l2 is not None
    return find_optimum(
        task.train,
        loss.l2,
        loss.l1,
        lambda: folds(rows.labels, INNER_FOLDS, task.config.data.seed, rows.groups, rows.times),
        task.validation,
        observe,
        _summer_maker(matrix, devices),
        _observations(rows) if loss.firth else None,
        devices.team,
    )


def _suits_gpu(matrix: Matrix) -> bool:
    return not matrix.is_sparse and matrix.stored >= GPU_FROM_ENTRIES


def _summer_maker(matrix: Matrix, devices: Devices) -> SummerMaker | None:
    mirrored = devices.replicas and devices.team.size == 1 and devices.replicas.count > 1
    if not ((mirrored and not matrix.is_sparse) or (devices.gpu and _suits_gpu(matrix))):
        return None
    from logreg.training.exact.on_device import DeviceSummer  # Imports Keras.

    return partial(DeviceSummer, devices=devices)


def _solve(task: Task, devices: Devices, observe: Observer | None) -> Fit:
    started = time.perf_counter()
    optimum = _optimum(task, devices, observe)
    predictor = Predictor(task.encoder, optimum.coefficients, task.classes)
    result = Fit(
        predictor,
        optimum.objective,
        optimum.penalty,
        optimum.converged,
        optimum.iterations,
        path=optimum.path,
    )
    result = _with_inference(task, result) if task.config.unpenalised else result
    return replace(result, seconds=time.perf_counter() - started)


def _with_inference(task: Task, result: Fit) -> Fit:
    config, rows, coefficients = task.config, task.dataset.train, result.predictor.coefficients
    reference = _reference_class(config, task.classes) if len(coefficients) > 1 else None
    if reference is not None:
        coefficients = coefficients - coefficients[reference]
    if coefficients.size <= MAX_COEFFICIENTS:
        units = task.encoder.units()
        design = Design(_observations(rows), reference, *units, rows.groups, config.loss.firth)
        with single_threaded_blas(), np.errstate(all="ignore"):
            inference = infer(Centred.of(task.train), coefficients, design)
        objective = inference.statistics["deviance"] / (2 * design.observations)
        if config.loss.class_weight:  # The weighted loss is no likelihood.
            inference = replace(inference, errors=inference.errors * np.nan, statistics={})
        coefficients = inference.coefficients
        result = replace(result, objective=objective, inference=inference)
    predictor = replace(result.predictor, coefficients=coefficients)
    return replace(result, predictor=predictor, reference_class=reference)


def _descend(
    task: Task, devices: Devices, observe: Observer | None, checkpoints: Checkpoints | None
) -> Fit:
    from logreg.model.user_loss import UserLoss  # These import Keras.
    from logreg.training.minibatch.trainer import Recipe, Trainer

    config, loss, path, started = task.config, task.config.loss, None, time.perf_counter()
    if loss.l2 == "auto" or loss.l1 == "auto":
        optimum = _optimum(task, devices, None)
        penalty, path = optimum.penalty, optimum.path
    else:
        penalty = Penalty(loss.l2 or 0.0, loss.l1)
    row_loss = (
        UserLoss.load(loss.name, task.train.outputs)
        if is_plugin(loss.name)
        else RowLoss(loss.gamma if loss.name == "focal" else 0.0, loss.label_smoothing)
    )
    recipe = Recipe(
        config.optimizer,
        config.training,
        row_loss,
        penalty,
        loss.reduction == "sum",
        config.model.initial_bias,
        config.seed,
    )
    searching = time.perf_counter() - started
    with _DESCENDING:
        started = time.perf_counter()
        descent = Trainer(task.train, task.validation, recipe, devices).train(observe, checkpoints)
        seconds = searching + time.perf_counter() - started
    with single_threaded_blas():
        objective = task.train.measure(descent.coefficients, row_loss, penalty)["loss"]
    predictor = Predictor(task.encoder, descent.coefficients, task.classes)
    return Fit(
        predictor,
        objective,
        penalty,
        None,
        descent.epochs,
        descent.best_epoch,
        path,
        seconds=seconds,
    )


def _threshold(task: Task, result: Fit, devices: Devices) -> float:
    config, goal = task.config, task.config.evaluation.threshold
    if isinstance(goal, float):
        return goal
    if task.dataset.validation and task.validation:
        scores = Scores.of(result.predictor, task.dataset.validation, task.validation.matrix)
    else:
        plain = config.model_copy(
            update={
                "evaluation": config.evaluation.model_copy(update={"threshold": 0.5}),
                "loss": config.loss.model_copy(
                    update={"l2": result.penalty.l2, "l1": result.penalty.l1}
                ),
            }
        )
        scores = Scores.joined(out_of_fold(task, plain, INNER_FOLDS, devices))
    for ranking in scores.rankings.values():
        return best_threshold(ranking, goal)
    raise DataError(
        "evaluation.threshold: the held-out rows lack one of the classes, so no threshold can be "
        "chosen. Give a number, or more validation rows."
    )


def _outputs(config: Config, classes: Classes) -> int:
    is_sigmoid = len(classes) == 2 and config.model.kind != "softmax"
    found = f"there are {len(classes)}: {listed(classes.names)}"
    if config.model.kind == "sigmoid" and not is_sigmoid:
        raise ConfigError(f"model.kind: sigmoid needs two classes, but {found}. Use softmax.")
    if config.evaluation.threshold != 0.5 and len(classes) > 2:
        raise ConfigError(f"evaluation.threshold needs two classes, but {found}. Remove it.")
    if config.loss.firth and not is_sigmoid:
        raise ConfigError("loss.firth needs a sigmoid model, and so two classes. Remove it.")
    if config.model.reference_class is not None and is_sigmoid:
        raise ConfigError(
            "model.reference_class does nothing in a sigmoid model. Use data.positive."
        )
    _reference_class(config, classes)
    return 1 if is_sigmoid else len(classes)


def _reference_class(config: Config, classes: Classes) -> int:
    label = config.model.reference_class
    return 0 if label is None else classes.index(label, "model.reference_class")


def _class_weights(loss: Loss, rows: Rows, classes: Classes) -> Floats:
    if loss.class_weight == "balanced":
        return balanced_weights(rows.labels, rows.weights, len(classes))
    weights = np.ones(len(classes))
    for label, weight in (loss.class_weight or {}).items():
        weights[classes.index(label, "loss.class_weight")] = weight
    return weights


def _observations(rows: Rows) -> float:
    """Row weights count as frequencies."""
    return float(len(rows) if rows.weights is None else rows.weights.sum())
