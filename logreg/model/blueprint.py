"""The Keras model as plain data, from which Keras builds it. Stock layers only.

Saving it needs no Keras, whose import takes longer than most exact fits and their reports.
"""

import io
import json
import time
import zipfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from logreg.arrays import Floats
from logreg.matrices import Matrix

PROBE_ROWS = 500
MOST_LOGIT_ROUNDING = 5e-5


@dataclass(frozen=True)
class Blueprint:
    config: dict[str, Any]
    """As `keras.saving.serialize_keras_object` would give it, without the defaults."""
    weights: list[Floats]
    """The Dense layer's kernel and bias."""

    @classmethod
    def of(cls, matrix: Matrix, coefficients: Floats) -> Self:
        """A model from rows stored as `matrix` stores them to probabilities."""
        dtype = "float32" if _float32_suffices(matrix, coefficients) else "float64"
        layers = [_layer("InputLayer", "rows", dtype, batch_shape=[None, matrix.width])]
        if matrix.scale is not None and not matrix.is_sparse and dtype == "float32":
            offset = 0.0 if matrix.shift is None else (-matrix.shift * matrix.scale).tolist()
            scale = (matrix.scale[0] if np.ptp(matrix.scale) == 0 else matrix.scale).tolist()
            layers.append(_layer("Rescaling", "rescaling", dtype, scale=scale, offset=offset))
        else:  # Rescaling takes no sparse tensor and rounds to float32, so the kernel does its job.
            coefficients = matrix.scaled(coefficients).copy()
            if matrix.shift is not None:
                coefficients[:, -1] -= coefficients[:, :-1] @ matrix.shift
        units = len(coefficients)
        dense = {
            "activation": "sigmoid" if units == 1 else "softmax",
            "kernel_initializer": "zeros",
        }
        layers.append(_layer("Dense", "dense", dtype, units=units, **dense))
        config = {
            "module": "keras",
            "class_name": "Sequential",
            "config": {"name": "logreg", "layers": layers},
            "build_config": {"input_shape": [None, matrix.width]},
        }
        weights = [coefficients[:, :-1].T.astype(dtype), coefficients[:, -1].astype(dtype)]
        return cls(config, weights)

    def save(self, path: Path) -> None:
        """In the `.keras` format: a zip file of the config, the weights and a version."""
        with h5py.File(stored := io.BytesIO(), "w") as file:
            file.create_group("vars")
            for layer in self.config["config"]["layers"][1:]:
                variables = file.create_group(f"layers/{layer['config']['name']}/vars")
            for index, array in enumerate(self.weights):
                variables[str(index)] = array
        saved = time.strftime("%Y-%m-%d@%H:%M:%S")
        marks = {"keras_version": metadata.version("keras"), "date_saved": saved}
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("metadata.json", json.dumps(marks))
            archive.writestr("config.json", json.dumps(self.config))
            archive.writestr("model.weights.h5", stored.getvalue())


def _layer(class_name: str, name: str, dtype: str, **settings: Any) -> dict[str, Any]:
    config = {"name": name, "dtype": dtype} | settings
    return {"module": "keras.layers", "class_name": class_name, "config": config}


def _float32_suffices(matrix: Matrix, coefficients: Floats) -> bool:
    """False for inputs such as 1e9 ± 1, whose signal float32 would round away."""
    probe = matrix.take(slice(None, None, -(-matrix.rows // PROBE_ROWS)))
    terms = Matrix(probe.values.astype(np.float64) ** 2).matmul(matrix.scaled(coefficients) ** 2)
    return bool(np.sqrt(terms.max()) * np.finfo(np.float32).eps < MOST_LOGIT_ROUNDING)
