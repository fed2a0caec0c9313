"""From a `Task` to a `Predictor`: choose the penalty, train, choose the threshold."""

import threading
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logreg.config import Config
from logreg.data.dataset import Rows
from logreg.data.folds import folds
from logreg.errors import DataError
from logreg.evaluation.inference import MAX_COEFFICIENTS, Design, Inference, infer
from logreg.evaluation.scores import Scores
from logreg.evaluation.threshold import best_threshold
from logreg.model.objective import Penalty, RowLoss
from logreg.model.predictor import Predictor
from logreg.parallel import single_threaded_blas
from logreg.plugins import is_plugin
from logreg.strategies import Devices
from logreg.task import Task, prepare, reference_class
from logreg.training.exact.optimum import INNER_FOLDS, Centred, Optimum, SummerMaker, find_optimum
from logreg.training.exact.path import PenaltyPath
from logreg.training.progress import Observer
from logreg.training.snapshots import Checkpoints

_DESCENDING = threading.Lock()
"""Runs share compiled loops, variables included, so one descends at a time."""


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
    loss, rows = task.config.loss, task.dataset.train
    assert loss.l2 is not None
    return find_optimum(
        task.train,
        loss.l2,
        loss.l1,
        lambda: folds(rows.labels, INNER_FOLDS, task.config.data.seed, rows.groups, rows.times),
        task.validation,
        observe,
        _summer_maker(task, devices),
        _observations(rows) if loss.firth else None,
        devices.team,
    )


def _summer_maker(task: Task, devices: Devices) -> SummerMaker | None:
    mirrored = devices.replicas and devices.team.size == 1 and devices.replicas.count > 1
    if not ((mirrored and not task.train.matrix.is_sparse) or (devices.gpu and task.suits_gpu)):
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
    reference = reference_class(config, task.classes) if len(coefficients) > 1 else None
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


def _observations(rows: Rows) -> float:
    """Row weights count as frequencies."""
    return float(len(rows) if rows.weights is None else rows.weights.sum())
