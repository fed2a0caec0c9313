"""Step two: choose the penalty, train, and choose the threshold."""

import threading
import time
from dataclasses import replace
from functools import partial
from typing import Any

from logreg.config import Config
from logreg.evaluation.findings import Fit
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.scores import Scores
from logreg.evaluation.threshold import best_threshold
from logreg.experiment.holdout import changed
from logreg.experiment.infer import with_inference
from logreg.experiment.prepare import Prepared, prepare
from logreg.model.objective import Penalty
from logreg.runtime.threads import single_threaded_blas
from logreg.strategies import Devices
from logreg.sums.placement import placed
from logreg.training.exact.optimum import INNER_FOLDS, Optimum, find_optimum
from logreg.training.progress import Checkpoints, Observer

_DESCENDING = threading.Lock()
"""Runs share compiled loops, variables included, so one descends at a time."""


def fit(
    prepared: Prepared,
    devices: Devices,
    observe: Observer | None = None,
    checkpoints: Checkpoints | None = None,
    callbacks: frozenset[int] | None = None,
) -> Fit:
    """By the exact solver or a Keras optimizer. A fold picks its `callbacks`, by position."""
    if prepared.config.exact:
        result = _solve(prepared, devices, observe, infers=callbacks is None)
    else:
        result = _descend(prepared, devices, observe, checkpoints, callbacks)
    threshold = _threshold(prepared, result, devices)
    return replace(result, predictor=replace(result.predictor, threshold=threshold))


def out_of_fold(
    prepared: Prepared, config: Config, count: int, devices: Devices, callbacks: frozenset[int]
) -> list[Scores]:
    """Repeat the whole fit inside each fold of the training rows, and score the rest."""
    # A fold may lack the reference level, which changes no prediction.
    config, rows, scores = changed(config, "features", reference={}), prepared.dataset.train, []
    for inside, held in rows.folds(count, config.data.seed):
        dataset = replace(prepared.dataset, train=rows.where(inside))
        result = fit(prepare(dataset, prepared.classes, config), devices, callbacks=callbacks)
        scores.append(Scores.of(result.predictor, rows.where(held)))
    return scores


def _optimum(prepared: Prepared, devices: Devices, observe: Observer | None) -> Optimum:
    loss, rows = prepared.config.loss, prepared.dataset.train
    folds = partial(rows.folds, seed=prepared.config.data.seed)
    place = partial(placed, devices, are_divided=not rows.share.is_whole)
    firth_count = rows.observations if loss.firth else 0
    strengths: dict[str, Any] = {"l2": loss.l2 or 0.0, "l1": loss.l1}
    strengths |= {prepared.path.name: prepared.path.chosen} if prepared.path else {}
    l2, l1 = strengths.values()
    found = find_optimum(
        prepared.train, l2, l1, folds, prepared.validation, observe, place, firth_count
    )
    return replace(found, path=found.path or prepared.path)


def _solve(prepared: Prepared, devices: Devices, observe: Observer | None, infers: bool) -> Fit:
    started, found = time.perf_counter(), _optimum(prepared, devices, observe)
    predictor = Predictor(found.coefficients, prepared.classes, encoder=prepared.encoder)
    result = Fit(
        predictor, found.objective, found.penalty, found.converged, found.iterations, found.path
    )
    result = replace(
        result, reference_class=prepared.reference_class, is_unpenalised=prepared.config.unpenalised
    )
    result = with_inference(prepared, result) if infers and result.is_unpenalised else result
    return replace(result, seconds=time.perf_counter() - started)


def _descend(
    prepared: Prepared,
    devices: Devices,
    observe: Observer | None,
    checkpoints: Checkpoints | None,
    callbacks: frozenset[int] | None,
) -> Fit:
    from logreg.training.minibatch.keras_objects import build_loss  # These import Keras.
    from logreg.training.minibatch.trainer import Recipe, Trainer

    config, train, started = prepared.config, prepared.train, time.perf_counter()
    loss, path = build_loss(config.loss, train.outputs), None
    if config.loss.l2 == "auto" or config.loss.l1 == "auto":
        optimum = _optimum(prepared, devices, None)
        penalty, path = optimum.penalty, optimum.path
    else:
        penalty = Penalty(config.loss.l2 or 0.0, config.loss.l1)
    summed, bias = config.loss.reduction == "sum", config.model.initial_bias
    recipe = Recipe(
        config.optimizer, config.training, loss, penalty, summed, bias, config.seed, callbacks
    )
    searching = time.perf_counter() - started
    with _DESCENDING:
        started = time.perf_counter()
        descent = Trainer(train, prepared.validation, recipe, devices).train(observe, checkpoints)
        seconds = searching + time.perf_counter() - started
    with single_threaded_blas():
        objective = train.measure(descent.coefficients, loss, penalty)["loss"]
    predictor = Predictor(descent.coefficients, prepared.classes, encoder=prepared.encoder)
    result = Fit(predictor, objective, penalty, None, descent.epochs, path, seconds)
    return replace(
        result,
        best_epoch=descent.best_epoch,
        steering=descent.steering,
        reference_class=prepared.reference_class,
    )


def _threshold(prepared: Prepared, result: Fit, devices: Devices) -> float:
    """From the validation rows, else from folds."""
    config, goal = prepared.config, prepared.config.evaluation.threshold
    if isinstance(goal, float):
        return goal
    if prepared.dataset.validation and prepared.validation:
        matrix = prepared.validation.matrix
        parts = [Scores.of(result.predictor, prepared.dataset.validation, matrix)]
    else:
        plain = changed(config, "evaluation", threshold=0.5)
        plain = changed(plain, "loss", **vars(result.penalty))
        parts = out_of_fold(prepared, plain, INNER_FOLDS, devices, result.steering)
    # Only a fold can lack a class here, as `refuse_impossible` has seen the whole.
    rankings = Scores.joined(parts).rankings.values() if parts else ()
    return next((best_threshold(ranking, goal) for ranking in rankings), 0.5)
