"""The package's worker threads. NumPy, SciPy and Arrow release the interpreter while they work."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any

import threadpoolctl

from logreg.runtime.host import borrowed

_in_worker = threading.local()
_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@cache
def _cores() -> int:
    """No more than OMP_NUM_THREADS, by which clusters and joblib share out a machine."""
    own = os.process_cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(allowed) or own, own) if allowed.isdecimal() else own


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def thread_count() -> int:
    if getattr(_in_worker, "busy", False):
        return 1
    return min(_thread_limit.get() or _cores(), _cores())


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool a process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(_cores(), "logreg", lambda: setattr(_in_worker, "busy", True))


def in_background[Result](function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    # A copy of the context carries NumPy's error state to the worker.
    return _pool(os.getpid()).submit(copy_context().run, function, *arguments)


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], at_once: int | None = None
) -> list[Result]:
    most = at_once or (thread_count() if thread_count() < _cores() else len(items))
    return list(ahead(function, items, min(most, len(items))))


def ahead[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
) -> Iterator[Result]:
    """The results in order, with no more than `at_once` of them under way or waiting."""
    at_once = at_once or thread_count()
    if at_once < 2 or thread_count() == 1:
        yield from map(function, items)
        return
    jobs: deque[Future[Result]] = deque()
    for item in items:
        finished = [jobs.popleft().result()] if len(jobs) == at_once else []
        jobs.append(in_background(function, item))
        yield from finished
    while jobs:
        yield jobs.popleft().result()


def spans(count: int, length: int) -> list[slice]:
    """Slices that cover `count` rows, `length` at a time. No rows give one empty slice."""
    return [slice(first, min(first + length, count)) for first in range(0, max(count, 1), length)]


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


@borrowed
def single_threaded_blas() -> Iterator[None]:
    """Blocks of rows already run in parallel, so BLAS threads would only compete with them."""
    with _blas().limit(limits=1):
        yield
