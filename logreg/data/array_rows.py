"""Checks shared by every source of arrays."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from logreg.data.dataset import Dataset, Rows, Source
from logreg.errors import DataError
from logreg.runtime.arrays import Array, Values

MAX_WIDTH = 20_000_000


def array_dataset(place: str, divisor: float = 1.0, **pairs: tuple[Any, Any]) -> Dataset:
    """A dataset from `train=(inputs, labels)`, and likewise `test` and `validation`."""
    splits = {name: array_rows(*pair, f"{place} ({name})") for name, pair in pairs.items()}
    width = splits["train"].inputs.shape[1]
    for rows in splits.values():
        if rows.inputs.shape[1] != width:
            raise DataError(
                f"{rows.place}: rows have {rows.inputs.shape[1]} values, but training rows have "
                f"{width}. Give every split the same columns."
            )
    shape = np.shape(pairs["train"][0])[1:]
    is_image = len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3))
    source = Source(image_shape=shape if is_image else None, divisor=divisor)
    return Dataset(splits["train"], splits.get("test"), splits.get("validation"), source)


def array_rows(inputs: Any, labels: Any, place: str) -> Rows:
    values, flat_labels = as_values(inputs, place), _one_label_a_row(np.asarray(labels), place)
    if values.shape[0] != len(flat_labels):
        raise DataError(
            f"{place}: there are {values.shape[0]:,} rows but {len(flat_labels):,} labels. "
            "Return inputs and labels in matching pairs, one label a row."
        )
    return Rows(values, flat_labels, place, np.arange(len(flat_labels)))


def as_values(inputs: Any, place: str) -> Values:
    """Finite numbers, one flat row an example, in the type they came in where that is usable."""
    try:
        values = sparse.csr_array(inputs) if sparse.issparse(inputs) else np.asarray(inputs)
        if values.dtype.kind not in "iufc" or values.dtype == np.float16:
            values = values.astype(np.float32 if values.dtype.kind in "bf" else np.float64)
    except (ValueError, TypeError) as error:
        raise DataError(
            f"{place}: the inputs must be an array of numbers ({error}). "
            "Save text columns in a table, and set data.path."
        ) from None
    if values.ndim == 0 or 0 in values.shape or values.dtype.kind == "c":
        raise DataError(f"{place}: the inputs must be rows of real numbers, and there are none.")
    width = math.prod(values.shape[1:])
    if width > MAX_WIDTH:
        raise DataError(f"{place}: rows have {width:,} values. The limit is {MAX_WIDTH:,}.")
    values = values.reshape(values.shape[0], width)
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            finite = np.isfinite(values.sum(axis=1))
        if not finite.all():
            raise DataError(
                f"{place}, row {finite.argmin()}: it holds NaN or infinity. Fill in or remove such "
                "values, or save the data as a table, whose blanks are imputed."
            )
    return values


def _one_label_a_row(labels: Array, place: str) -> Array:
    if labels.ndim == 1 or labels.shape[1:] == (1,):
        return labels.reshape(-1)
    if labels.ndim != 2 or labels.dtype.kind not in "biuf":
        raise DataError(f"{place}: labels have shape {labels.shape}. Give one label a row.")
    one_hot = ((labels == 1).sum(axis=1) == 1) & ((labels != 0).sum(axis=1) == 1)
    blank = pd.isna(labels).all(axis=1)
    if not (one_hot | blank).all():
        row = (one_hot | blank).argmin()
        raise DataError(
            f"{place}, row {row}: a one-hot label must hold a single 1 among zeros, and so sum "
            f"to 1, but this is {labels[row].tolist()!s:.80}. Give each row exactly one class."
        )
    return np.where(blank, np.nan, labels.argmax(axis=1))
