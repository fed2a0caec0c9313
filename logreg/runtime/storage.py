"""Where long arrays live. Rows and matrices carry their storage, and pass it to what they make."""

import math
import mmap
import os
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from logreg.errors import TrainingError
from logreg.runtime.arrays import Array, Integers
from logreg.runtime.host import borrowed
from logreg.runtime.threads import in_threads, spans

PIECE_ENTRIES = 2**17
LEAST_BYTES = 2**16
LARGE_FILES = Path("/var/tmp")
"""Where Unix keeps large temporary files. /tmp is often memory."""


class Storage:
    """Memory."""

    on_disk = False

    def empty(self, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
        return np.empty(shape, dtype)

    def kept(self, array: Array, dtype: Any = None) -> Array:
        return np.asarray(array, dtype)

    def joined_tables(self, tables: Iterable[pa.Table]) -> pa.Table:
        return pa.concat_tables(tables)

    def taken(self, array: Array, chosen: Integers | slice) -> Array:
        """`array[chosen]`. A slice is a view."""
        is_kept = isinstance(array, np.ndarray) and not isinstance(chosen, slice)
        return self.kept(array[chosen]) if is_kept else array[chosen]

    def by_row(self, function: Callable[..., Array], *arrays: Array) -> Array:
        """`function(*arrays)`, in pieces that fit the cache, so without its temporary arrays."""
        rows = len(arrays[0])
        first, *others = spans(rows, max(PIECE_ENTRIES * rows // max(arrays[0].size, 1), 1))
        head = function(*(array[first] for array in arrays))
        if not others:
            return head
        result = self.empty((*head.shape[1:], rows), head.dtype).T
        result[first] = head

        def fill(span: slice) -> None:
            result[span] = function(*(array[span] for array in arrays))

        in_threads(fill, others)
        return result


MEMORY = Storage()


class Disk(Storage):
    """Mapped files without a name, which the system frees with their arrays, even after SIGKILL."""

    on_disk = True

    def __init__(self) -> None:
        if sys.platform != "win32":
            (limit := ExitStack()).enter_context(_many_open_files())
            weakref.finalize(self, limit.close)

    def empty(self, shape: tuple[int, ...], dtype: Any = np.float64) -> Array:
        if (size := math.prod(shape) * np.dtype(dtype).itemsize) < LEAST_BYTES:
            return np.empty(shape, dtype)
        with _nameless_file() as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # Else a full disk would end the process by SIGBUS.
                os.posix_fallocate(file.fileno(), 0, size)
            return _mapped(file, dtype).reshape(shape)

    def kept(self, array: Array, dtype: Any = None) -> Array:
        result = self.empty(array.shape, dtype or array.dtype)
        result[...] = array
        return result

    def joined_tables(self, tables: Iterable[pa.Table]) -> pa.Table:
        """Each table is written while the next is made."""
        with _nameless_file() as file, ThreadPoolExecutor(1) as thread:
            writer, writing = None, thread.submit(lambda: None)
            for table in tables:
                writing.result()
                writer = writer or pa.ipc.new_stream(file, table.schema)
                writing = thread.submit(writer.write_table, table)
            writing.result()
            if writer:
                writer.close()  # Which writes the schema, if there were no rows.
            return pa.ipc.open_stream(pa.py_buffer(_mapped(file, np.uint8))).read_all()


def joined_on_disk(pieces: Iterable[tuple[Array, ...]]) -> list[Array]:
    """For each position in the tuples, its arrays end to end in one flat array."""
    with ExitStack() as stack:
        files: list[IO[bytes]] = []
        for arrays in pieces:
            files = files or [stack.enter_context(_nameless_file()) for _ in arrays]
            for file, array in zip(files, arrays, strict=True):
                file.write(array.ravel().data)
        return [_mapped(file, array.dtype) for file, array in zip(files, arrays, strict=True)]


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
