"""The live Keras model: built from its blueprint, or loaded from a run folder."""

import json
import zipfile
from pathlib import Path
from typing import Any

import keras
import numpy as np

from logreg.errors import DataError
from logreg.model.blueprint import Blueprint
from logreg.runtime.arrays import Floats

STOCK_LAYERS = ("InputLayer", "Rescaling", "Dense")
STOCK_CLASSES = ("Sequential", *STOCK_LAYERS, "DTypePolicy", "Zeros", "__tuple__")


def build_network(blueprint: Blueprint) -> Any:
    network = keras.saving.deserialize_keras_object(blueprint.config)
    network.set_weights(blueprint.weights)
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
    """The weight of an offset, which is the last input, stays 1."""
    kernel, _ = network.get_weights()
    kernel[: coefficients.shape[1] - 1] = coefficients[:, :-1].T
    network.set_weights([kernel, coefficients[:, -1]])


def coefficients_of(network: Any, width: int) -> Floats:
    kernel, bias = network.get_weights()
    return np.column_stack([kernel[:width].T, bias]).astype(np.float64)
