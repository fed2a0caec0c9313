"""Sparse rows in the svmlight format: `label index:value index:value …`."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from logreg.arrays import Array, Values
from logreg.config.schema import Data, Features
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import open_bytes, reading
from logreg.errors import DataError


def load(data: Data, features: Features) -> Dataset:
    assert data.path
    values, labels = read_svmlight(data.path)
    first = 0 if (values.indices == 0).any() else 1
    width = values.shape[1] - first
    pairs = {"train": (fitted_to(values, first, width), labels)}
    for split, path in (("test", data.test_path), ("validation", data.validation_path)):
        if path:
            values, labels = read_svmlight(path)
            pairs[split] = fitted_to(values, first, width), labels
    dataset = array_dataset(str(data.path), 1.0, **pairs)
    return replace(dataset, source=replace(dataset.source, first_index=first))


def fitted_to(values: Values, first: int, width: int) -> Values:
    """The training file's columns: others have no weight, and absent ones are zero."""
    values.resize(values.shape[0], first + width)
    return values[:, first:]


def read_svmlight(path: Path) -> tuple[Values, Array]:
    """Values whose column numbers are the file's own indices, and labels."""
    with reading(path), open_bytes(path) as file:
        content = b"\n".join(file.read().removeprefix(b"\xef\xbb\xbf").splitlines())
    try:
        return _parse(content)
    except (ValueError, OverflowError) as error:
        raise DataError(
            f"{path}, line {_first_bad_line(content.splitlines())}: {error!s:.120}. "
            "Write each line as `label index:value …`, with rising indices."
        ) from None


def _parse(content: bytes) -> tuple[Values, Array]:
    values, labels = load_svmlight_file(io.BytesIO(content), zero_based=True, dtype=np.float64)
    return sparse.csr_array(values), labels


def _first_bad_line(lines: list[bytes]) -> int:
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse(b"\n".join(lines[low:middle]))
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return low + 1
