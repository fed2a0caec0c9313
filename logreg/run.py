"""A finished run, opened for use. Only `model` needs Keras."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from logreg.arrays import Array, Floats, Inputs, Values
from logreg.data import new_rows
from logreg.data.labels import with_indices
from logreg.errors import warn_of
from logreg.evaluation.metrics import Metrics, measure
from logreg.evaluation.scores import Scores
from logreg.features import TableEncoder
from logreg.features.categorical import unseen_levels
from logreg.model.predictor import Predictor
from logreg.parallel import spans
from logreg.store.folder import NETWORK, RunFolder
from logreg.store.predictors import load_predictor
from logreg.strategies.startup import import_keras

CHUNK_ROWS = 2**17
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
        return encoded.values.toarray() if encoded.is_sparse and small else encoded.values

    def predict_proba(self, rows: Any) -> Floats:
        """Shape (rows, classes)."""
        return np.exp(self.predictor.log_probabilities(self._inputs(rows)))

    def predict(self, rows: Any) -> Array:
        return np.array(self.classes)[self.predictor.decide(self.predict_proba(rows))]

    def evaluate(self, path: str | PathLike[str], note: new_rows.Note = warn_of) -> Metrics:
        """The metrics on a file of labelled rows. `note` hears of rows that were left out."""
        encoder = self.predictor.encoder
        if isinstance(encoder, TableEncoder):
            rows = new_rows.labelled_table(Path(path), encoder.table, note)
        else:
            rows = new_rows.labelled_array(Path(path), encoder.inputs, encoder.first_index)
        labelled = with_indices(rows, self.predictor.classes, note)
        self._tell_unseen(labelled.inputs, note)
        return {"rows": len(labelled)} | measure(Scores.of(self.predictor, labelled))

    def chunks(self, path: Path, note: new_rows.Note) -> Iterator[Inputs]:
        """A file's rows, in pieces that the predictor takes."""
        encoder = self.predictor.encoder
        if isinstance(encoder, TableEncoder):
            yield from new_rows.table_chunks(path, encoder.table, note)
            return
        values, _ = new_rows.array_file(path, encoder.inputs, encoder.first_index)
        yield from (values[rows] for rows in spans(values.shape[0], CHUNK_ROWS))

    def _inputs(self, rows: Any) -> Inputs:
        encoder = self.predictor.encoder
        if not isinstance(encoder, TableEncoder):
            return new_rows.array_in_memory(rows, encoder.inputs)
        frame = new_rows.table_in_memory(rows, encoder.table, warn_of)
        self._tell_unseen(frame, warn_of)
        return frame

    def _tell_unseen(self, inputs: Inputs, note: new_rows.Note) -> None:
        if isinstance(encoder := self.predictor.encoder, TableEncoder):
            for sentence in unseen_levels(encoder.unseen(inputs)):
                note(sentence)


def load(folder: str | PathLike[str]) -> Run:
    """Open a finished run. Nothing in the folder, or named by its config, is executed."""
    run = RunFolder(Path(folder))
    metrics = run.verified_metrics()
    return Run(run.path, metrics, load_predictor(run, metrics["format"]))
