"""Everything needed to score rows. Test scoring, `predict`, `evaluate` and `load` all use it."""

from dataclasses import dataclass

import numpy as np

from logreg.arrays import Floats, Inputs, Integers
from logreg.data.labels import Classes
from logreg.features import Encoder
from logreg.matrices import Matrix, by_row
from logreg.model.objective import log_probabilities
from logreg.parallel import single_threaded_blas


@dataclass(frozen=True)
class Predictor:
    encoder: Encoder
    coefficients: Floats
    """Shape (outputs, features + 1), bias last. One output describes the positive class."""
    classes: Classes
    threshold: float = 0.5

    def log_probabilities(self, inputs: Inputs) -> Floats:
        """Shape (rows, classes)."""
        return self.of_matrix(self.encoder.matrix(inputs))

    def of_matrix(self, matrix: Matrix) -> Floats:
        with single_threaded_blas():
            logits = matrix.matmul(self.coefficients).T
        result = by_row(lambda piece: log_probabilities(piece.T).T, logits)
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
