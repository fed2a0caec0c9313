"""A time limit on calls that wait for other workers."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

SECONDS_BETWEEN_LOOKS = 0.2


class Watchdog:
    """One thread for all calls.

    TensorFlow's own `timeout_seconds` leaves a thread asleep for the whole limit after every
    all-reduce, and a few thousand steps then use up all the threads that a process may have.
    """

    def __init__(self, seconds: float, abort: Callable[[], None]) -> None:
        self._seconds, self._abort, self._deadline = seconds, abort, math.inf
        threading.Thread(target=self._watch, daemon=True).start()

    def limited(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            self._deadline = time.monotonic() + self._seconds
            try:
                return function(*arguments)
            finally:
                self._deadline = math.inf

        return call

    def _watch(self) -> None:
        while time.monotonic() < self._deadline:
            time.sleep(SECONDS_BETWEEN_LOOKS)
        self._abort()
