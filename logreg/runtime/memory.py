"""Whether work fits in memory, and where in memory arrays start."""

import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from logreg.errors import DataError
from logreg.runtime.arrays import Array

ALIGNMENT = 64
NEGLIGIBLE_BYTES = 2**26
GROUP_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}
STREAM_ADVICE = "Set data.stream: true, which keeps it on disk."


def fits_in_memory(size: float) -> bool:
    return size <= NEGLIGIBLE_BYTES or size <= available_memory()


def require_memory(size: float, what: str, advice: str = "Use fewer rows or features.") -> None:
    if not fits_in_memory(size):
        raise DataError(
            f"{what} would take at least {size / 1e9:,.1f} GB of memory, and "
            f"{available_memory() / 1e9:,.1f} GB is free. {advice}"
        )


def available_memory() -> float:
    """The least that the machine, a container or `ulimit` leaves."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            room += [limit - taken for limit in process.rlimit(kind)[:1] if limit > 0]
        room += [limit - (used.rss - used.shared) for limit in _container_limits()]
    return float(max(min(room), 0))


def _container_limits() -> Iterator[int]:
    """Those of the process's control group and of the groups above it, version 1 or 2."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if name := GROUP_LIMITS.get(controller):
                for level in (Path(group), *Path(group).parents):
                    with suppress(OSError, ValueError):
                        yield int(Path(f"/sys/fs/cgroup/{controller}{level}", name).read_text())


@cache
def reuse_freed_blocks() -> None:
    """Keep glibc from handing each freed block of a few megabytes back to the system.

    Its limit for that rises to the largest block freed so far, up to 32 MB. Without this, page
    faults took a quarter of the exact solver's time.
    """
    np.empty(31 * 2**20, np.uint8)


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
