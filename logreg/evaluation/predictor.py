"""Everything needed to score rows. Test scoring, `predict`, `evaluate` and `load` all use it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logreg.data.labels import Classes
from logreg.evaluation.drift import Summaries
from logreg.features import Encoder
from logreg.matrices import Matrix
from logreg.model.objective import log_probabilities
from logreg.runtime.arrays import Floats, Inputs, Integers
from logreg.runtime.threads import single_threaded_blas


@dataclass(frozen=True)
class Scorer:
    """From encoded rows."""

    coefficients: Floats
    """Shape (outputs, features + 1), bias last. One output describes the positive class."""
    classes: Classes
    threshold: float = 0.5

    def of_matrix(self, matrix: Matrix, dtype: Any = np.float64) -> Floats:
        """Log-probabilities, shape (rows, classes). They are computed in float64 in any case."""
        with single_threaded_blas():
            result = matrix.matmul(self.coefficients, log_probabilities, dtype).T
        flipped = len(self.coefficients) == 1 and self.classes.positive == 0
        return result[:, ::-1] if flipped else result

    def decide(self, probabilities: Floats) -> Integers:
        positive = self.classes.positive
        if positive is None:
            return np.asarray(probabilities.argmax(axis=1))
        return np.where(probabilities[:, positive] >= self.threshold, positive, 1 - positive)

    @property
    def output_names(self) -> list[str]:
        if len(self.coefficients) > 1:
            return list(self.classes.names)
        return [self.classes.names[self.classes.positive or 0]]


@dataclass(frozen=True, kw_only=True)
class Predictor(Scorer):
    encoder: Encoder
    means: Floats = field(default_factory=lambda: np.zeros(0))
    """The average training row: its features, and then any offsets. Folds have none."""
    summaries: Summaries | None = None

    def log_probabilities(self, inputs: Inputs) -> Floats:
        return self.of_matrix(self.encoder.matrix(inputs))
