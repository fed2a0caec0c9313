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
from typing import Any, Protocol, Self

import h5py
import numpy as np

from logreg.runtime.arrays import Floats, Values

PROBE_ROWS = 500
MOST_LOGIT_ROUNDING = 5e-5


class StoredRows(Protocol):
    """The features are (values − shift) · scale."""

    @property
    def values(self) -> Values: ...
    @property
    def shift(self) -> Floats | None: ...
    @property
    def scale(self) -> Floats | None: ...
    @property
    def offsets(self) -> Floats | None: ...


@dataclass(frozen=True)
class Blueprint:
    config: dict[str, Any]
    """As `keras.saving.serialize_keras_object` would give it, without the defaults."""
    weights: list[Floats]
    """The Dense layer's kernel and bias."""

    @classmethod
    def of(cls, matrix: StoredRows, coefficients: Floats) -> Self:
        """From rows as `matrix` stores them, and then any offsets, to probabilities."""
        stored = coefficients * (1 if matrix.scale is None else np.append(matrix.scale, 1.0))
        dtype = "float32" if _float32_suffices(matrix.values, stored) else "float64"
        width, is_dense = matrix.values.shape[1], isinstance(matrix.values, np.ndarray)
        if matrix.offsets is not None:
            stored, width = np.insert(stored, -1, 1.0, axis=1), width + 1
        layers = [_layer("InputLayer", "rows", dtype, batch_shape=[None, width])]
        if matrix.scale is not None and is_dense and dtype == "float32":
            offset = 0.0 if matrix.shift is None else (-matrix.shift * matrix.scale).tolist()
            scale = (matrix.scale[0] if np.ptp(matrix.scale) == 0 else matrix.scale).tolist()
            layers.append(_layer("Rescaling", "rescaling", dtype, scale=scale, offset=offset))
        else:  # Rescaling takes no sparse tensor and rounds to float32, so the kernel does its job.
            coefficients = stored
            if matrix.shift is not None:
                coefficients[:, -1] -= coefficients[:, :-1] @ matrix.shift
        units = len(coefficients)
        activation = "sigmoid" if units == 1 else "softmax"
        dense = {"activation": activation, "kernel_initializer": "zeros"}
        layers.append(_layer("Dense", "dense", dtype, units=units, **dense))
        config = {
            "module": "keras",
            "class_name": "Sequential",
            "config": {"name": "logreg", "layers": layers},
            "build_config": {"input_shape": [None, width]},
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


def _float32_suffices(values: Values, coefficients: Floats) -> bool:
    """False for inputs such as 1e9 ± 1, whose signal float32 would round away."""
    probe, squares = values[:: -(-values.shape[0] // PROBE_ROWS)], coefficients**2
    terms = probe.astype(np.float64) ** 2 @ squares[:, :-1].T + squares[:, -1]
    return bool(np.sqrt(terms.max()) * np.finfo(np.float32).eps < MOST_LOGIT_ROUNDING)
