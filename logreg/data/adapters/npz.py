"""NumPy archives that hold `x_train, y_train, x_test, y_test`, or `X` and `y`."""

import zipfile
from pathlib import Path

import numpy as np

from logreg.config.schema import Data, Features
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import one_file, reading
from logreg.errors import DataError, listed
from logreg.runtime.arrays import Array

SUFFIXES = {"train": ("_train", ""), "test": ("_test",), "validation": ("_validation", "_val")}


def load(data: Data, features: Features) -> Dataset:
    pairs = read_pairs(one_file(data.path))
    for split, path in (("test", data.test_path), ("validation", data.validation_path)):
        if path:
            pairs[split] = _pair(file := one_file(path), read_arrays(file), (*SUFFIXES[split], ""))
    return array_dataset(str(data.path), 1.0, **pairs)


def read_pairs(path: Path) -> dict[str, tuple[Array, Array]]:
    arrays = read_arrays(path)
    return {
        split: _pair(path, arrays, suffixes)
        for split, suffixes in SUFFIXES.items()
        if split == "train" or any(f"x{suffix}" in arrays for suffix in suffixes)
    }


def read_arrays(path: Path) -> dict[str, Array]:
    with reading(path), path.open("rb") as file:
        try:
            return {name.lower(): array for name, array in np.load(file).items()}
        except ValueError, AttributeError, zipfile.BadZipFile:
            raise DataError(
                f"{path}: this is not an intact .npz file of numbers and text. Save it with "
                "numpy.savez, without object arrays, which would need pickle."
            ) from None


def _pair(path: Path, arrays: dict[str, Array], suffixes: tuple[str, ...]) -> tuple[Array, Array]:
    for suffix in suffixes:
        if f"x{suffix}" in arrays and f"y{suffix}" in arrays:
            return arrays[f"x{suffix}"], arrays[f"y{suffix}"]
    raise DataError(
        f"{path}: it holds {listed(arrays) or 'no arrays'}. "
        f"Name the arrays x{suffixes[0]} and y{suffixes[0]}, or X and y."
    )
