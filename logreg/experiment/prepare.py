"""Step one: the data, checked against the config and encoded. It needs no Keras."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from logreg.config import Config
from logreg.config.formula import parse
from logreg.data.copies import FEW_COPIES, surplus
from logreg.data.dataset import Dataset, Rows
from logreg.data.labels import Classes
from logreg.data.loading import load_splits
from logreg.errors import ConfigError, DataError, listed
from logreg.experiment.holdout import default_test, recorded
from logreg.experiment.shaping import shaped
from logreg.features import Encoder, fit_encoder
from logreg.inference.wald import MAX_COEFFICIENTS
from logreg.matrices import Matrix
from logreg.model.objective import PenaltyPath
from logreg.runtime.arrays import Array, Floats
from logreg.runtime.memory import require_memory
from logreg.runtime.team import ALONE, Team
from logreg.strategies import Work
from logreg.sums.placement import work_of
from logreg.training.examples import Examples

SMALL_STEP_ENTRIES = 300_000
BYTES_A_COEFFICIENT = 200
"""The exact solver keeps about 25 float64 copies."""


@dataclass(frozen=True)
class Prepared:
    config: Config
    dataset: Dataset
    classes: Classes
    encoder: Encoder
    train: Examples
    validation: Examples | None
    class_weights: Floats
    path: PenaltyPath | None = None
    """If `auto` has already chosen."""
    has_own_folds: bool = True
    """Whether the config asked for `evaluation.folds`. If not, the fit stands without them."""

    @cached_property
    def matrices(self) -> dict[str, Matrix]:
        """By split."""
        matrices, test = {"train": self.train.matrix}, self.dataset.test
        matrices |= {"validation": self.validation.matrix} if self.validation else {}
        return matrices | ({"test": self.encoder.matrix(test.inputs)} if test else {})

    @property
    def reference_class(self) -> int | None:
        return None if self.train.outputs == 1 else _reference_class(self.config, self.classes)

    @property
    def work(self) -> Work:
        matrix, training = self.train.matrix, self.config.training
        if self.config.exact:
            loss = self.config.loss
            return work_of(matrix, self.train.outputs, "auto" in (loss.l2, loss.l1))
        flops = 4 * matrix.stored * self.train.outputs
        batches = 1 if training.batch_size == "full" else -(-matrix.rows // training.batch_size)
        is_small = matrix.stored / batches < SMALL_STEP_ENTRIES
        return Work(training.epochs * batches, flops / batches, is_small)

    @cached_property
    def fingerprint(self) -> str:
        """Of the encoded data. It ties a checkpoint to its data, and workers to each other."""
        arrays: list[Array] = [] if self.train.share else [self.train.weights]
        for name, matrix in self.matrices.items():
            arrays.append((rows := self.dataset.splits[name]).labels)
            if rows.share.is_whole:  # Else each worker has other rows.
                arrays += [*matrix.arrays, *([] if matrix.offsets is None else [matrix.offsets])]
        return f"{checksum(arrays):08x}"


def loaded(config: Config, frame: Any = None, team: Team = ALONE) -> tuple[Dataset, Classes]:
    return load_splits(
        config.data, config.features, config.evaluation.by, default_test(config), frame, team
    )


def prepare(dataset: Dataset, classes: Classes, config: Config) -> Prepared:
    outputs, train = _outputs(config, classes), dataset.train
    encoder = fit_encoder(train, dataset.source, config.features, config.unpenalised)
    size = outputs * (encoder.width + 1)
    require_memory(size * BYTES_A_COEFFICIENT, f"{size:,} coefficients")
    if config.loss.firth and size > MAX_COEFFICIENTS:
        raise ConfigError(
            f"loss.firth: the limit is {MAX_COEFFICIENTS:,} coefficients, not {size:,}."
        )
    stated = config.loss.class_weight or {}
    by_index = None
    if stated != "balanced":
        by_index = {classes.index(label, "loss.class_weight"): w for label, w in stated.items()}
    by_class = class_weights(train, len(classes), by_index)
    positive = classes.positive if outputs == 1 else None

    def examples(encoder: Encoder, rows: Rows) -> Examples:
        least = 1 if rows is dataset.validation else 2
        return examples_of(rows, encoder.matrix(rows.inputs), by_class, positive, least)

    is_shaped = config.features.curves or config.features.pairs
    encoder, path = shaped(encoder, train, examples, config) if is_shaped else (encoder, None)
    validation = examples(encoder, dataset.validation) if dataset.validation else None
    asked = bool(config.evaluation.folds)
    config = recorded(config, dataset, encoded := examples(encoder, train))
    return Prepared(config, dataset, classes, encoder, encoded, validation, by_class, path, asked)


def class_weights(rows: Rows, classes: int, stated: dict[int, float] | None) -> Floats:
    """Those stated, by index. With None, those that give all classes the same total."""
    if stated is not None:
        return np.array([stated.get(index, 1.0) for index in range(classes)])
    totals = np.bincount(rows.labels, rows.weights, classes)
    return np.divide(1.0, totals, out=np.zeros(classes), where=totals > 0)


def examples_of(
    rows: Rows, matrix: Matrix, by_class: Floats, positive: int | None, least_classes: int = 2
) -> Examples:
    """For a sigmoid that describes the `positive` class, or without one for a softmax."""
    weights = by_class[rows.labels] * (1 if rows.weights is None else rows.weights)
    if np.count_nonzero(np.bincount(rows.labels, weights)) < least_classes:
        raise DataError(
            f"{rows.place}: only one class has any weight, so there is nothing to tell apart. "
            "Check the weights of the rows and of the classes."
        )
    kept, outputs = rows.storage.kept, len(by_class) if positive is None else 1
    labels = rows.labels if positive is None else kept(rows.labels == positive, np.int32)
    has_copies = surplus(rows.copies) >= FEW_COPIES * len(rows)
    independent = rows.groups is None and rows.times is None and not has_copies
    own, share = rows.share.span, None if rows.share.is_whole else rows.share
    weights = kept(weights[own] / weights.mean())
    return Examples(matrix, labels[own], weights, outputs, independent, share)


def _reference_class(config: Config, classes: Classes) -> int:
    label = config.model.reference_class
    return 0 if label is None else classes.index(label, "model.reference_class")


def checksum(arrays: list[Array], start: int = 0) -> int:
    for array in arrays:
        stored = array.T if array.flags.f_contiguous else np.ascontiguousarray(array)
        start = zlib.crc32(stored.reshape(-1).view(np.uint8).data, start)
    return start


def _outputs(config: Config, classes: Classes) -> int:
    is_sigmoid = len(classes) == 2 and config.model.kind != "softmax"
    found = f"there are {len(classes)}: {listed(classes.names)}"
    if config.model.kind == "sigmoid" and not is_sigmoid:
        raise ConfigError(f"model.kind: sigmoid needs two classes, but {found}. Use softmax.")
    if config.evaluation.threshold != 0.5 and len(classes) > 2:
        raise ConfigError(f"evaluation.threshold needs two classes, but {found}. Remove it.")
    if config.loss.firth and not is_sigmoid:
        raise ConfigError("loss.firth needs a sigmoid model, and so two classes. Remove it.")
    if config.features.formula and parse(config.features.formula).offsets and not is_sigmoid:
        raise ConfigError("features.formula: offset() needs a sigmoid model, and so two classes.")
    if config.model.reference_class is not None and is_sigmoid:
        raise ConfigError(
            "model.reference_class does nothing in a sigmoid model. Use data.positive."
        )
    _reference_class(config, classes)
    return 1 if is_sigmoid else len(classes)
