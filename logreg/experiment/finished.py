"""A finished run, opened for use. Only `model` needs Keras."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from logreg.data.labels import with_indices
from logreg.data.new_rows import Note
from logreg.errors import warn_of
from logreg.evaluation.metrics import Metrics, measure
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.scores import Scores
from logreg.features.encoder import unseen_levels
from logreg.runtime.arrays import Array, Floats, Inputs, Values
from logreg.store.folder import NETWORK, RunFolder
from logreg.store.predictors import load_predictor
from logreg.strategies.startup import import_keras

DENSE_ENCODING_UP_TO = 2**27


@dataclass(frozen=True)
class Run:
    """Methods take a DataFrame for a model of a table, and an array for any other."""

    folder: Path
    metrics: dict[str, Any] = field(repr=False)
    """The content of `metrics.json`."""
    predictor: Predictor = field(repr=False)

    @cached_property
    def model(self) -> Any:
        """The Keras model, from `encode(rows)` to probabilities."""
        import_keras()
        from logreg.model.network import load_network

        return load_network(self.folder / NETWORK)

    @property
    def classes(self) -> list[Any]:
        """In the order of the columns of `predict_proba`."""
        return self.predictor.classes.values

    def encode(self, rows: Any) -> Values:
        """The model's input: a NumPy array, or a CSR array where that would take over 1 GB."""
        encoded = self.predictor.encoder.matrix(self._inputs(rows))
        small = encoded.rows * encoded.width <= DENSE_ENCODING_UP_TO
        return encoded.as_inputs().toarray() if encoded.is_sparse and small else encoded.as_inputs()

    def predict_proba(self, rows: Any) -> Floats:
        """Shape (rows, classes)."""
        return np.exp(self.predictor.log_probabilities(self._inputs(rows)))

    def predict(self, rows: Any) -> Array:
        return np.array(self.classes)[self.predictor.decide(self.predict_proba(rows))]

    def evaluate(self, path: str | PathLike[str], note: Note = warn_of) -> Metrics:
        """The metrics on a file of labelled rows. `note` hears of what was left out or unseen."""
        rows = self.predictor.encoder.labelled(Path(path), note)
        rows = with_indices(rows, self.predictor.classes, note)
        self._tell_unseen(rows.inputs, note)
        return {"rows": len(rows)} | measure(Scores.of(self.predictor, rows))

    def _inputs(self, rows: Any) -> Inputs:
        self._tell_unseen(inputs := self.predictor.encoder.read(rows, warn_of), warn_of)
        return inputs

    def _tell_unseen(self, inputs: Inputs, note: Note) -> None:
        for sentence in unseen_levels(self.predictor.encoder.unseen(inputs)):
            note(sentence)


def load(folder: str | PathLike[str]) -> Run:
    """Open a finished run. Nothing in the folder, or named by its config, is executed."""
    run = RunFolder(Path(folder))
    metrics = run.verified_metrics()
    return Run(run.path, metrics, load_predictor(run, metrics["format"]))
