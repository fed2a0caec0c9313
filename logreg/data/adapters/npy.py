"""An .npy file of rows, which is mapped and not read, beside a file of labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from logreg.config.schema import Data, Features, Layout
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import one_file, reading
from logreg.data.tables.levels import as_levels
from logreg.data.tables.raw import Request
from logreg.data.tables.sources import read_table
from logreg.errors import DataError
from logreg.runtime.arrays import Array


def load(data: Data, features: Features) -> Dataset:
    assert data.labels
    values = mapped(path := one_file(data.path))
    return array_dataset(str(path), train=(values, _labels(data.labels, len(values))))


def mapped(path: Path) -> Array:
    with reading(path):
        try:
            return np.atleast_1d(np.asarray(np.load(path, mmap_mode="r")))
        except ValueError:
            raise DataError(
                f"{path}: this is not an intact .npy file of numbers or text. Save it with "
                "numpy.save, without objects, which would need pickle."
            ) from None


def _labels(path: Path, rows: int) -> Array:
    """One a line. Further blank lines count for nothing, and a further first line is a heading."""
    if path.suffix.lower() == ".npy":
        return mapped(path)
    request = Request(Layout(header=False, separator="tab"), keeps_empty_rows=True)
    raw = read_table(path, request, "Save it as .npy.")
    labels = np.asarray(as_levels(raw.column(raw.names[-1]), ()))
    labels = labels[: max(np.flatnonzero(pd.notna(labels)).max(initial=0) + 1, rows)]
    if len(raw.names) > 1 or (
        any("," in str(label) for label in labels[:1]) and len(set(labels)) > len(labels) / 2
    ):
        raise DataError(
            f"{path}: it has several columns. Give data.labels a file with one label a line."
        )
    return labels[1:] if len(labels) == rows + 1 and labels[0] not in labels[1:] else labels
