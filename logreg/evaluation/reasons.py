"""A row's log-odds as a baseline, plus a part for each column and for each product of columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logreg.evaluation.predictor import Predictor
from logreg.features.parts import numbered, parts_of
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Inputs, Integers
from logreg.runtime.threads import spans

PIECE_ENTRIES = 2**20


@dataclass(frozen=True)
class Explainer:
    """The baseline is the logit of the average training row. A softmax's logits are centred."""

    predictor: Predictor

    @cached_property
    def _groups(self) -> tuple[list[tuple[str, ...]], Integers]:
        encoder = self.predictor.encoder
        return numbered([*encoder.owners(), *((name,) for name in encoder.offset_columns())])

    @cached_property
    def names(self) -> list[str]:
        return [":".join(owner) for owner in self._groups[0]]

    def parts(self, inputs: Inputs, matrix: Matrix, predicted: Integers) -> tuple[Floats, Floats]:
        """Shape (rows, names), and the baselines: for the positive class, or the `predicted`."""
        coefficients, width = self.predictor.coefficients, self.predictor.encoder.width
        positions, means = self._groups[1], self.predictor.means
        coefficients = coefficients - (coefficients.mean(axis=0) if len(coefficients) > 1 else 0)
        outputs = predicted if len(coefficients) > 1 else np.zeros(matrix.rows, int)
        parts, baselines = np.zeros((matrix.rows, len(self.names))), np.empty(matrix.rows)
        for output in np.unique(outputs):
            rows = np.flatnonzero(outputs == output) if len(coefficients) > 1 else slice(None)
            own = parts_of(matrix.take(rows), coefficients[output], positions[:width])
            parts[rows, : own.shape[1]] = own
            usual = np.bincount(
                positions, np.append(coefficients[output, :-1], np.ones(len(means) - width)) * means
            )
            parts[rows] -= usual
            baselines[rows] = coefficients[output, -1] + usual.sum()
        for position, values in zip(
            positions[width:], self.predictor.encoder.offset_values(inputs), strict=True
        ):
            parts[:, position] += values
        return parts, baselines

    def strongest(
        self, inputs: Inputs, matrix: Matrix, predicted: Integers, count: int
    ) -> tuple[Integers, Floats]:
        """The positions and sizes of the parts that lie furthest from zero, shape (count, rows)."""
        encoder, count = self.predictor.encoder, min(count, len(self.names))
        chosen, effects = np.empty((count, matrix.rows), np.int32), np.empty((count, matrix.rows))
        for span in spans(matrix.rows, PIECE_ENTRIES // len(self.names) + 1):
            some = (
                encoder.take(inputs, span, names) if (names := encoder.offset_columns()) else None
            )
            parts, _ = self.parts(some, matrix.take(span), predicted[span])
            sizes, rows = np.abs(parts), np.arange(len(parts))
            for rank in range(count):
                chosen[rank, span] = best = sizes.argmax(axis=1)
                effects[rank, span], sizes[rows, best] = parts[rows, best], -1
        return chosen, effects
