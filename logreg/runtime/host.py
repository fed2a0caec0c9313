"""Settings of the whole process, which logreg only borrows from the program that calls it."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager

is_ours = False
"""True for the command line, which may also choose what cannot be undone."""


def borrowed(change: Callable[[], Iterator[None]]) -> Callable[[], AbstractContextManager[None]]:
    """Like `contextmanager`, but of overlapping uses the first changes and the last restores."""
    lock, undo, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def use() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                undo.enter_context(contextmanager(change)())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    undo.close()

    return use


@contextmanager
def environment(variables: Mapping[str, str], overrule: bool = False) -> Iterator[None]:
    """Set those that the user has not."""
    earlier = {n: os.environ.get(n) for n in variables if overrule or n not in os.environ}
    os.environ.update({name: variables[name] for name in earlier})
    try:
        yield
    finally:
        for name, value in () if is_ours else earlier.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
