"""Refusing before the fit what would otherwise fail during it, or after it."""

import zlib
from pathlib import Path

import numpy as np

from logreg.config import Config
from logreg.data.counts import may_be_counts
from logreg.errors import DataError, listed
from logreg.experiment.prepare import Prepared, checksum
from logreg.runtime.team import Team
from logreg.training.exact.optimum import INNER_FOLDS


def refuse_impossible(prepared: Prepared) -> None:
    rows, validation, config = prepared.dataset.train, prepared.dataset.validation, prepared.config
    has_errors = config.unpenalised and not config.loss.class_weight
    if has_errors and not config.data.weight_kind and may_be_counts(rows.weights):
        raise DataError(
            f'{rows.place}: the weights in "{config.data.weight}" are whole numbers, and standard '
            "errors depend on what they are. Set data.weight_kind to frequency if a row stands for "
            "that many identical rows, or to sampling if they are survey or importance weights."
        )
    if config.evaluation.folds and not rows.folds(config.evaluation.folds, config.data.seed):
        raise DataError(
            f"evaluation.folds: {rows.place} has too few rows, groups or distinct times to make "
            "folds. Remove the setting."
        )
    if isinstance(config.evaluation.threshold, float):
        return
    folds = () if validation else rows.folds(INNER_FOLDS, config.data.seed)
    scored = [validation.labels] if validation else [rows.labels[held] for _, held in folds]
    if len({label for labels in scored for label in np.unique(labels)}) < 2:
        raise DataError(
            f"evaluation.threshold: the held-out rows of {(validation or rows).place} lack one of "
            "the classes, so no threshold can be chosen. Give a number, or more validation rows."
        )


def rehearse(prepared: Prepared) -> None:
    """Build all that Keras or the user's own code could refuse, without training."""
    from logreg.training.minibatch.callbacks import build_callback  # These import Keras.
    from logreg.training.minibatch.keras_objects import build_loss, build_optimizer

    build_loss(prepared.config.loss, prepared.train.outputs)
    optimizer = build_optimizer(prepared.config.optimizer)
    for settings in prepared.config.training.callbacks:
        build_callback(settings, optimizer)


def refuse_different(prepared: Prepared, team: Team) -> None:
    """Workers compare all that shapes the sums."""
    config, matrix = prepared.config, prepared.train.matrix
    facts = _settings(config), prepared.classes.positive, prepared.fingerprint
    by_row = [(rows.weights, rows.units, rows.times) for rows in prepared.dataset.splits.values()]
    arrays = [a for each in ((matrix.shift, matrix.scale), *by_row) for a in each if a is not None]
    _refuse_unequal(checksum(arrays, zlib.crc32(repr(facts).encode())), team)


def refuse_other_readings(config: Config, team: Team) -> None:
    """Before workers read together, since other settings would put them out of step."""
    own = {"path", "test_path", "validation_path", "url", "sha256", "stream"}
    data = config.data.model_dump_json(exclude=own)
    held_out = config.data.test_path is None, config.data.validation_path is None
    _refuse_unequal(zlib.crc32(repr((_settings(config), data, held_out)).encode()), team)


def _settings(config: Config) -> tuple[object, ...]:
    settings = config.model_dump_json(
        include={"seed", "features", "model", "loss", "optimizer", "training", "evaluation"},
        exclude={"loss": {"name"}, "training": {"callbacks", "checkpoint_seconds"}},
    )
    return settings, Path(config.loss.name).name, len(config.training.callbacks), config.data.seed


def _refuse_unequal(own: int, team: Team) -> None:
    checksums = team.each(own)
    if others := [index for index, each in enumerate(checksums) if each != checksums[0]]:
        team.part()
        raise DataError(
            f"The data or config of worker {listed(others)} differs from the chief's. Give "
            "every worker the same. Only paths and the strategy section may differ."
        )
