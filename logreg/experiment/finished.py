"""A finished run, opened for use. Only `model` needs Keras."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from logreg.errors import warn_of
from logreg.evaluation.drift import LEAST_ROWS
from logreg.evaluation.metrics import Metrics, measure
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.reasons import Explainer
from logreg.experiment.scoring import Watch, scored
from logreg.reporting.notebook import render_summary
from logreg.reporting.tables import read_csv
from logreg.runtime.arrays import Array, Floats, Inputs, Values
from logreg.runtime.memory import require_memory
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

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """The content of `coefficients.csv`."""
        return read_csv(
            self.folder / "coefficients.csv", ("class", "term", "reference", "reference_class")
        )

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

    def explain(self, rows: Any) -> pd.DataFrame:
        """Log-odds by column or pair, against the average training row. With `baseline`, a row
        sums to its logit: that of the positive class, or of a softmax's predicted one."""
        predictor, explainer = self.predictor, Explainer(self.predictor)
        matrix = predictor.encoder.matrix(inputs := self._inputs(rows))
        require_memory(
            16 * matrix.rows * len(explainer.names), "The reasons", "Explain fewer rows."
        )
        parts, baselines = explainer.parts(
            inputs, matrix, predictor.decide(np.exp(predictor.of_matrix(matrix)))
        )
        names = [f"{name} (input)" if name == "baseline" else name for name in explainer.names]
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.DataFrame(np.column_stack([parts, baselines]), index, [*names, "baseline"])

    def evaluate(self, rows: Any) -> Metrics:
        """The metrics on a labelled file or table, or for arrays a pair of inputs and labels."""
        _, scores = scored(Watch(self.predictor), rows, warn_of)
        return {"rows": scores.count} | measure(scores)

    def lacks(self) -> list[str]:
        """Notes on what a run of an earlier format cannot do."""
        note = "Drift was not checked: this run has no summary of its rows. Train it again for one."
        return [] if self.predictor.summaries else [note]

    def _repr_html_(self) -> str:
        return render_summary(self.folder, self.metrics)

    def _inputs(self, rows: Any) -> Inputs:
        inputs, watch = self.predictor.encoder.read(rows, warn_of), Watch(self.predictor)
        watch.add(inputs, drifts=inputs.shape[0] >= LEAST_ROWS)
        for sentence in watch.alerts():
            warn_of(sentence)
        return inputs


def load(folder: str | PathLike[str]) -> Run:
    """Open a finished run. Nothing in the folder, or named by its config, is executed."""
    run = RunFolder.latest(Path(folder))
    metrics = run.verified_metrics()
    return Run(run.path, metrics, load_predictor(run, metrics))
