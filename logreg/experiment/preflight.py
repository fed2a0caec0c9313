"""Refusing before the fit what would otherwise fail during it, or after it."""

import zlib
from pathlib import Path

import numpy as np

from logreg.data.counts import may_be_counts
from logreg.errors import DataError, listed
from logreg.experiment.prepare import Prepared, checksum
from logreg.strategies import Devices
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


def refuse_different(prepared: Prepared, devices: Devices) -> None:
    """Workers compare all that shapes the sums."""
    config, matrix = prepared.config, prepared.train.matrix
    settings = config.model_dump_json(
        include={"seed", "features", "model", "loss", "optimizer", "training", "evaluation"},
        exclude={"loss": {"name"}, "training": {"callbacks", "checkpoint_seconds"}},
    )
    own_code = Path(config.loss.name).name, len(config.training.callbacks)
    facts = settings, own_code, config.data.seed, prepared.classes.positive, prepared.fingerprint
    by_row = [(rows.weights, rows.units, rows.times) for rows in prepared.dataset.splits.values()]
    arrays = [a for each in ((matrix.shift, matrix.scale), *by_row) for a in each if a is not None]
    checksums = devices.team.each(checksum(arrays, zlib.crc32(repr(facts).encode())))
    if others := [index for index, own in enumerate(checksums) if own != checksums[0]]:
        devices.team.part()
        raise DataError(
            f"The data or config of worker {listed(others)} differs from the chief's. Give "
            "every worker the same. Only paths and the strategy section may differ."
        )
