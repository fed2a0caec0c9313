"""From a `Task` to a `Predictor`: choose the penalty, train, choose the threshold."""

import threading
import time
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from logreg.config import Config
from logreg.data.dataset import Rows
from logreg.errors import DataError
from logreg.evaluation.inference import MAX_COEFFICIENTS, Design, Inference, infer
from logreg.evaluation.scores import Scores
from logreg.evaluation.threshold import best_threshold
from logreg.model.objective import Loss, Penalty, RowLoss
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

Steering = frozenset[int]
"""The positions of the callbacks that shape a fit. Folds run only these."""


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
    steering: Steering = frozenset()


def fit(
    task: Task,
    devices: Devices,
    observe: Observer | None = None,
    checkpoints: Checkpoints | None = None,
    only: Steering | None = None,
) -> Fit:
    if task.config.exact:
        result = _solve(task, devices, observe)
    else:
        result = _descend(task, devices, observe, checkpoints, only)
    threshold = _threshold(task, result, devices)
    return replace(result, predictor=replace(result.predictor, threshold=threshold))


def out_of_fold(
    task: Task, config: Config, count: int, devices: Devices, steering: Steering
) -> list[Scores]:
    """Repeat the whole fit inside each fold of the training rows, and score the rest."""
    # A fold may lack the reference level, which changes no prediction.
    features = config.features.model_copy(update={"reference": {}})
    config, rows, scores = config.model_copy(update={"features": features}), task.dataset.train, []
    for inside, held in task.folds(count):
        part = prepare(replace(task.dataset, train=rows.where(inside)), task.classes, config)
        scores.append(Scores.of(fit(part, devices, only=steering).predictor, rows.where(held)))
    return scores


def refuse_impossible(task: Task) -> None:
    """What would otherwise fail only after the fit."""
    rows, validation, settings = task.dataset.train, task.dataset.validation, task.config.evaluation
    if settings.folds and not task.folds(settings.folds):
        raise DataError(
            f"evaluation.folds: {rows.place} has too few rows, groups or distinct times to make "
            "folds. Remove the setting."
        )
    if isinstance(settings.threshold, float):
        return
    scored = (
        [validation.labels] if validation else [rows.labels[h] for _, h in task.folds(INNER_FOLDS)]
    )
    if len({label for labels in scored for label in np.unique(labels)}) < 2:
        raise DataError(
            f"evaluation.threshold: the held-out rows of {(validation or rows).place} lack one of "
            "the classes, so no threshold can be chosen. Give a number, or more validation rows."
        )


def rehearse(task: Task) -> None:
    """Build all that Keras or the user's own code could refuse, without training."""
    if not task.config.exact:
        from logreg.training.minibatch.callbacks import build_callback  # These import Keras.
        from logreg.training.minibatch.keras_objects import build_optimizer

        _row_loss(task)
        optimizer = build_optimizer(task.config.optimizer)
        for settings in task.config.training.callbacks:
            build_callback(settings, optimizer)


def _row_loss(task: Task) -> Loss:
    from logreg.model.user_loss import UserLoss  # Imports Keras.

    loss = task.config.loss
    if is_plugin(loss.name):
        return UserLoss.load(loss.name, task.train.outputs)
    return RowLoss(loss.gamma if loss.name == "focal" else 0.0, loss.label_smoothing)


def _optimum(task: Task, devices: Devices, observe: Observer | None) -> Optimum:
    loss, rows = task.config.loss, task.dataset.train
    assert loss.l2 is not None
    return find_optimum(
        task.train,
        loss.l2,
        loss.l1,
        lambda: task.folds(INNER_FOLDS),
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
    task: Task,
    devices: Devices,
    observe: Observer | None,
    checkpoints: Checkpoints | None,
    only: Steering | None,
) -> Fit:
    from logreg.training.minibatch.trainer import Recipe, Trainer  # Imports Keras.

    config, loss, path, started = task.config, task.config.loss, None, time.perf_counter()
    row_loss = _row_loss(task)
    if loss.l2 == "auto" or loss.l1 == "auto":
        optimum = _optimum(task, devices, None)
        penalty, path = optimum.penalty, optimum.path
    else:
        penalty = Penalty(loss.l2 or 0.0, loss.l1)
    recipe = Recipe(
        config.optimizer,
        config.training,
        row_loss,
        penalty,
        loss.reduction == "sum",
        config.model.initial_bias,
        config.seed,
        only,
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
        steering=descent.steering,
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
        if not (by_fold := out_of_fold(task, plain, INNER_FOLDS, devices, result.steering)):
            return 0.5
        scores = Scores.joined(by_fold)
    # Only a fold can lack a class here, as `refuse_impossible` has seen the whole.
    return next((best_threshold(ranking, goal) for ranking in scores.rankings.values()), 0.5)


def _observations(rows: Rows) -> float:
    """Row weights count as frequencies."""
    return float(len(rows) if rows.weights is None else rows.weights.sum())
