"""Arrays that live on disk while a run streams its data, and in memory otherwise.

Their files have no name, so the system frees each one with its array, even after SIGKILL.
"""

import math
import mmap
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from logreg.arrays import Array, Integers
from logreg.errors import TrainingError
from logreg.host import borrowed

LEAST_BYTES = 2**16
LARGE_FILES = Path("/var/tmp")
"""Where Unix keeps large temporary files. /tmp is often memory."""

_spilling = ContextVar("spilling", default=False)


@contextmanager
def spilling(active: bool) -> Iterator[None]:
    token = _spilling.set(active)
    try:
        with _many_open_files() if active and sys.platform != "win32" else nullcontext():
            yield
    finally:
        _spilling.reset(token)


@borrowed
def _many_open_files() -> Iterator[None]:
    """Each column is one. macOS refuses a limit above its own, even where it reports none."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in (hard, *(2**power for power in range(18, 8, -1) if 2**power > soft)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
            break
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def is_spilling() -> bool:
    return _spilling.get()


def empty(shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not is_spilling() or size < LEAST_BYTES:
        return np.empty(shape, dtype)
    with _nameless_file() as file:
        file.truncate(size)
        if hasattr(os, "posix_fallocate"):  # Else a full disk would end the process by SIGBUS.
            os.posix_fallocate(file.fileno(), 0, size)
        return _mapped(file, dtype).reshape(shape)


def spilled(array: Array, dtype: Any = None) -> Array:
    if not is_spilling():
        return np.asarray(array, dtype)
    result = empty(array.shape, dtype or array.dtype)
    result[...] = array
    return result


def taken(array: Array, chosen: Integers | slice) -> Array:
    """`array[chosen]`. A slice is a view."""
    return array[chosen] if isinstance(chosen, slice) else spilled(array[chosen])


def joined(pieces: Iterable[tuple[Array, ...]]) -> list[Array]:
    """For each position in the tuples, its arrays end to end in one flat array on disk."""
    with ExitStack() as stack:
        files: list[IO[bytes]] = []
        for arrays in pieces:
            files = files or [stack.enter_context(_nameless_file()) for _ in arrays]
            for file, array in zip(files, arrays, strict=True):
                file.write(array.ravel().data)
        return [_mapped(file, array.dtype) for file, array in zip(files, arrays, strict=True)]


def joined_tables(tables: Iterable[pa.Table]) -> pa.Table:
    """On disk, each table is written while the next is made."""
    if not is_spilling():
        return pa.concat_tables(tables)
    with _nameless_file() as file, ThreadPoolExecutor(1) as thread:
        writer, writing = None, thread.submit(lambda: None)
        for table in tables:
            writing.result()
            writer = writer or pa.ipc.new_stream(file, table.schema)
            writing = thread.submit(writer.write_table, table)
        writing.result()
        return pa.ipc.open_stream(pa.py_buffer(_mapped(file, np.uint8))).read_all()


@contextmanager
def _nameless_file() -> Iterator[IO[bytes]]:
    usual = LARGE_FILES if os.access(LARGE_FILES, os.W_OK) else tempfile.gettempdir()
    folder = os.environ.get("TMPDIR") or usual
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            yield file
    except OSError as error:
        raise TrainingError(
            f"data.stream cannot write its cache in {folder}: {error.strerror or error}. "
            "Free some space, or set the environment variable TMPDIR to a folder on a larger disk."
        ) from None


def _mapped(file: IO[bytes], dtype: Any) -> Array:
    size = file.seek(0, os.SEEK_END)
    if not size:
        return np.empty(0, dtype)
    mapping = mmap.mmap(file.fileno(), size)
    with suppress(AttributeError, OSError):  # Large pages make a pass a third faster.
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapping, dtype)
