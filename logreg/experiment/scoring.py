"""Scoring new labelled rows with a finished run's model, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from logreg.data.dataset import Rows
from logreg.data.labels import with_indices
from logreg.data.new_rows import Note
from logreg.errors import Alert
from logreg.evaluation.drift import Drift
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.scores import Scores
from logreg.features.encoder import unseen_levels
from logreg.runtime.arrays import Floats, Inputs


@dataclass
class Watch:
    """What is odd about new rows: levels that training lacked, and drift."""

    predictor: Predictor
    unseen: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.drift = Drift(self.predictor.encoder, self.predictor.summaries)

    def add(self, inputs: Inputs, drifts: bool = True) -> Inputs:
        self.unseen.update(self.predictor.encoder.unseen(inputs))
        if drifts:
            self.drift.add(inputs, inputs.shape[0])
        return inputs

    def alerts(self) -> Iterator[Alert]:
        yield from unseen_levels(self.unseen)
        yield from self.drift.alerts()


def scored(watch: Watch, source: Any, note: Note, by: Sequence[str] = ()) -> tuple[Rows, Scores]:
    """From a path, or from rows in memory. Only labels and scores are kept."""
    predictor, pieces = watch.predictor, list[Floats]()

    def score(inputs: Inputs) -> None:
        pieces.append(predictor.log_probabilities(watch.add(inputs)))

    rows, numbers = predictor.encoder.labelled(source, score, note, by)
    rows = with_indices(rows, predictor.classes, note)
    for sentence in watch.alerts():
        note(sentence)
    logs = np.concatenate(pieces)[np.searchsorted(numbers, rows.numbers)]
    return rows, Scores.of_logs(predictor, rows, logs)
