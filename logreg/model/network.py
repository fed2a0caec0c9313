"""The Keras model: stock layers only, so that it loads without this package."""

import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from logreg.arrays import Floats
from logreg.errors import DataError
from logreg.matrices import Matrix

STOCK_CLASSES = (
    "Sequential",
    "InputLayer",
    "Rescaling",
    "Dense",
    "DTypePolicy",
    "Zeros",
    "__tuple__",
)
PROBE_ROWS = 500
MOST_LOGIT_ROUNDING = 5e-5


def build_network(matrix: Matrix, coefficients: Floats) -> Any:
    """A model from rows stored as `matrix` stores them to probabilities."""
    dtype = "float32" if _float32_suffices(matrix, coefficients) else "float64"
    layers = [keras.Input((matrix.width,), dtype=dtype, name="rows")]
    if matrix.scale is not None and not matrix.is_sparse and dtype == "float32":
        offset = 0.0 if matrix.shift is None else (-matrix.shift * matrix.scale).tolist()
        scale = matrix.scale[0] if np.ptp(matrix.scale) == 0 else matrix.scale
        layers.append(keras.layers.Rescaling(scale.tolist(), offset, dtype=dtype, name="rescaling"))
    else:  # Rescaling takes no sparse tensor and rounds to float32, so the kernel does its job.
        coefficients = matrix.scaled(coefficients).copy()
        coefficients[:, -1] -= 0 if matrix.shift is None else coefficients[:, :-1] @ matrix.shift
    activation = "sigmoid" if len(coefficients) == 1 else "softmax"
    dense = keras.layers.Dense(
        len(coefficients), activation, kernel_initializer="zeros", dtype=dtype, name="dense"
    )
    network = keras.Sequential([*layers, dense], name="logreg")
    set_coefficients(network, coefficients)
    return network


def load_network(path: Path) -> Any:
    """Keras would import any module that the file names, so all but our own layers are refused."""
    try:
        with zipfile.ZipFile(path) as archive:
            json.loads(archive.read("config.json"), object_hook=_refuse_foreign)
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path}: this is not the model that the run wrote ({error!s:.100}). "
            "Restore it from a copy, or train again."
        ) from None


def _refuse_foreign(entry: dict[str, Any]) -> dict[str, Any]:
    module, name = entry.get("module", "keras"), entry.get("class_name", "Dense")
    if str(module).split(".")[0] != "keras" or name not in STOCK_CLASSES:
        raise ValueError(f"it holds {module}.{name}")
    return entry


def set_coefficients(network: Any, coefficients: Floats) -> None:
    network.set_weights([coefficients[:, :-1].T, coefficients[:, -1]])


def coefficients_of(network: Any) -> Floats:
    kernel, bias = network.get_weights()
    return np.column_stack([kernel.T, bias]).astype(np.float64)


def _float32_suffices(matrix: Matrix, coefficients: Floats) -> bool:
    """False for inputs such as 1e9 ± 1, whose signal float32 would round away."""
    probe = matrix.take(slice(None, None, -(-matrix.rows // PROBE_ROWS)))
    terms = Matrix(probe.values.astype(np.float64) ** 2).matmul(matrix.scaled(coefficients) ** 2)
    return bool(np.sqrt(terms.max()) * np.finfo(np.float32).eps < MOST_LOGIT_ROUNDING)
