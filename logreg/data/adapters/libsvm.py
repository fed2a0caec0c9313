"""Sparse rows in the svmlight format: `label index:value index:value …`."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from logreg.config.schema import Data, Features
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import one_file, open_bytes, reading
from logreg.errors import DataError
from logreg.runtime.arrays import Array, Values
from logreg.runtime.threads import in_threads, spans

PIECE_LINES = 2048
QUERY = re.compile(rb"^qid:\d+\s*")


def load(data: Data, features: Features) -> Dataset:
    values, labels = read_svmlight(one_file(data.path))
    first = 0 if (values.indices == 0).any() else 1
    width = values.shape[1] - first
    pairs = {"train": (fitted_to(values, first, width), labels)}
    for split, path in (("test", data.test_path), ("validation", data.validation_path)):
        if path:
            values, labels = read_svmlight(one_file(path))
            pairs[split] = fitted_to(values, first, width), labels
    dataset = array_dataset(str(data.path), 1.0, **pairs)
    return replace(dataset, source=replace(dataset.source, first_index=first))


def fitted_to(values: Values, first: int, width: int) -> Values:
    """The training file's columns: others have no weight, and absent ones are zero."""
    if values.shape[1] != first + width:
        values.resize(values.shape[0], first + width)
    if values.indices.min(initial=first) < first:
        return values[:, first:]
    parts = values.data, values.indices - first, values.indptr
    return sparse.csr_array(parts, (values.shape[0], width))


def read_svmlight(path: Path) -> tuple[Values, Array]:
    """Values whose column numbers are the file's own indices, and labels."""
    with reading(path), open_bytes(path) as file:
        lines = file.read().removeprefix(b"\xef\xbb\xbf").splitlines()
    try:
        pieces = in_threads(lambda span: _parse(lines[span]), spans(len(lines), PIECE_LINES))
    except ValueError:
        number = _first_bad_line(lines)
        raise DataError(
            f'{path}, line {number}: "{lines[number - 1][:60].decode(errors="replace")}" is not '
            "a row. Write each line as `label index:value …`, with rising indices."
        ) from None
    labels, counts, indices, data = map(np.concatenate, zip(*pieces, strict=True))
    pointers = np.append(0, np.cumsum(counts, dtype=np.int64))
    shape = len(labels), int(indices.max(initial=0)) + 1
    return sparse.csr_array((data, indices, pointers), shape), labels


def _parse(lines: list[bytes]) -> tuple[Array, ...]:
    """Labels, each row's count of entries, and the entries' indices and values.

    Arrow does the work, because scikit-learn's reader makes a Python object of every entry.
    """
    rows = [parts for line in lines if (parts := line.partition(b"#")[0].split(None, 1))]
    labels = np.array([float(parts[0]) for parts in rows])
    rests = (parts[1].rstrip() if len(parts) > 1 else b"" for parts in rows)
    texts = [(QUERY.sub(b"", rest, 1) if rest[:1] == b"q" else rest) or None for rest in rests]
    entries = pc.ascii_split_whitespace(pa.array(texts, pa.large_binary()).view(pa.large_string()))
    pairs = pc.split_pattern(entries.flatten(), ":")
    indices = pc.list_element(pairs, 0).cast(pa.int32()).to_numpy()
    data = pc.list_element(pairs, 1).cast(pa.float64()).to_numpy()
    same_row = np.diff(pc.list_parent_indices(entries).to_numpy()) == 0
    unsorted = (same_row & (np.diff(indices) <= 0)).any()
    if unsorted or len(pairs.flatten()) != 2 * len(pairs) or indices.min(initial=0) < 0:
        raise ValueError
    return labels, pc.list_value_length(entries).fill_null(0).to_numpy(), indices, data


def _first_bad_line(lines: list[bytes]) -> int:
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse(lines[low:middle])
            low = middle
        except ValueError:
            high = middle
    return low + 1
