"""A dataset checked against a config, and encoded for its trainer."""

import zlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logreg.arrays import Array, Floats
from logreg.config import Config
from logreg.config.schema import Loss
from logreg.data.copies import FEW_COPIES, surplus
from logreg.data.dataset import Dataset, Rows
from logreg.data.folds import Fold, folds
from logreg.data.labels import Classes
from logreg.errors import ConfigError, DataError, listed
from logreg.evaluation.checks import copied_from
from logreg.evaluation.inference import MAX_COEFFICIENTS
from logreg.evaluation.lost_columns import ColumnLoss, lost_columns
from logreg.features import Encoder, TableEncoder, fit_encoder
from logreg.matrices import Matrix
from logreg.memory import require_memory
from logreg.spill import spilled, spilling
from logreg.strategies import Work
from logreg.training.examples import Examples, balanced_weights

SMALL_STEP_ENTRIES = 300_000
GPU_FROM_ENTRIES = 2**25
"""On less data, the exact solver is done on the CPU before the GPU has compiled its passes."""
BYTES_A_COEFFICIENT = 200
"""The exact solver keeps about 25 float64 copies."""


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
        with spilling(self.config.data.stream):
            return matrices | ({"test": self.encoder.matrix(test.inputs)} if test else {})

    @cached_property
    def lost_columns(self) -> list[tuple[str, ColumnLoss]]:
        if not isinstance(self.encoder, TableEncoder):
            return []
        return list(lost_columns(self.dataset.train, self.encoder, self.config.features))

    @cached_property
    def copied_rows(self) -> dict[str, int]:
        """By held-out split."""
        train, *_ = (splits := self.dataset.splits).values()
        return {
            name: copied_from(train, rows) for name, rows in splits.items() if rows is not train
        }

    @cached_property
    def unseen(self) -> dict[str, int]:
        """By column: the held-out cells with a level that training lacks."""
        counts = Counter[str]()
        for rows in (self.dataset.validation, self.dataset.test):
            if rows and isinstance(self.encoder, TableEncoder):
                counts.update(self.encoder.unseen(rows.inputs))
        return dict(counts)

    def folds(self, count: int) -> list[Fold]:
        rows = self.dataset.train
        return folds(rows.labels, count, self.config.data.seed, rows.units, rows.times)

    @property
    def suits_gpu(self) -> bool:
        """Whether the exact solver gains from one."""
        return not self.train.matrix.is_sparse and self.train.matrix.stored >= GPU_FROM_ENTRIES

    @property
    def work(self) -> Work:
        matrix, size = self.train.matrix, self.config.training.batch_size
        if self.config.exact:
            return Work.LARGE_SUMS if self.suits_gpu else Work.SUMS
        share = 1 if size == "full" else min(size / matrix.rows, 1)
        return Work.SMALL_STEPS if matrix.stored * share < SMALL_STEP_ENTRIES else Work.STEPS

    @cached_property
    def fingerprint(self) -> str:
        """Of the encoded data. It ties a checkpoint to its data, and workers to each other."""
        arrays: list[Array] = [self.train.weights]
        for name, matrix in self.matrices.items():
            arrays += [self.dataset.splits[name].labels, *matrix.arrays]
        checksum = 0
        for array in arrays:
            stored = array.T if array.flags.f_contiguous else np.ascontiguousarray(array)
            checksum = zlib.crc32(stored.reshape(-1).view(np.uint8).data, checksum)
        return f"{checksum:08x}"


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
        independent &= surplus(rows.copies) < FEW_COPIES * len(rows)
        return Examples(encoder.matrix(rows.inputs), labels, weights, outputs, independent)

    validation = examples(dataset.validation) if dataset.validation else None
    return Task(config, dataset, classes, encoder, examples(train), validation)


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
    reference_class(config, classes)
    return 1 if is_sigmoid else len(classes)


def reference_class(config: Config, classes: Classes) -> int:
    label = config.model.reference_class
    return 0 if label is None else classes.index(label, "model.reference_class")


def _class_weights(loss: Loss, rows: Rows, classes: Classes) -> Floats:
    if loss.class_weight == "balanced":
        return balanced_weights(rows.labels, rows.weights, len(classes))
    weights = np.ones(len(classes))
    for label, weight in (loss.class_weight or {}).items():
        weights[classes.index(label, "loss.class_weight")] = weight
    return weights
