"""Whether work fits in memory, and where in memory arrays start."""

import math
from typing import Any

import numpy as np
import psutil

from logreg.arrays import Array
from logreg.errors import DataError

ALIGNMENT = 64


def require_memory(size: float, what: str) -> None:
    available = psutil.virtual_memory().available
    if size > available:
        raise DataError(
            f"{what} would take {size / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB is "
            "free. Use fewer rows or features."
        )


def aligned(array: Array) -> Array:
    """The array, or a copy of it, at an address where XLA can use it in place."""
    if array.flags.c_contiguous and array.flags.writeable and not array.ctypes.data % ALIGNMENT:
        return array
    copy = aligned_empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + ALIGNMENT, np.uint8)
    start = -room.ctypes.data % ALIGNMENT
    return room[start : start + size].view(dtype).reshape(shape)
