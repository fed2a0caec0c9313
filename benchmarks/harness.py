"""The timing harness. Every contender runs alone, in a new process that inherits the data."""

import multiprocessing
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0"}


@dataclass(frozen=True)
class Row:
    job: str
    ours: float
    peer: float
    peer_name: str
    unit: str = "s"

    def __str__(self) -> str:
        ours, peer = (f"{value:.3g} {self.unit}" for value in (self.ours, self.peer))
        return f"| {self.job} | {ours} | {peer} | {self.peer_name} | {self.peer / self.ours:.1f}x |"


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def quickest(function: Callable[[], Any], seconds: float = 1.0) -> tuple[float, Any]:
    """The best of as many runs as fit in the time, at least one."""
    best = timed(function)
    spent = best[0]
    for _ in range(49):
        if spent >= seconds:
            break
        run = timed(function)
        best, spent = min(best, run, key=lambda run: run[0]), spent + run[0]
    return best


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def streamed(generate: Callable[[], Iterator[Any]], patience: Callable[[], float]) -> Iterator[Any]:
    """What the generator yields in a child process, until a value takes longer than `patience`."""
    reader, writer = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        warnings.simplefilter("ignore")
        os.environ.update(QUIET)
        for value in generate():
            writer.send(value)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    writer.close()
    try:
        while reader.poll(patience()):
            yield reader.recv()
    except EOFError:
        pass
    finally:
        child.kill()
        child.join()


def isolated(function: Callable[[], Any]) -> Any:
    return next(streamed(lambda: iter([function()]), lambda: 3600))


def median_of(count: int, seconds: Callable[[], float]) -> float:
    """Each measurement has its own process, so none finds anything compiled."""
    return statistics.median(isolated(seconds) for _ in range(count))


def trained(config: Any, overrides: dict[str, Any] | None = None) -> dict[str, Any]:
    import logreg
    from logreg.runtime import host

    host.is_ours = True  # As on the command line.

    with tempfile.TemporaryDirectory() as folder:
        return logreg.train(config, overrides, out=folder).metrics


def command(*arguments: Any) -> tuple[float, float]:
    """Seconds and peak gigabytes of `python ARGUMENTS`."""
    launcher = [sys.executable, "-I", Path(__file__).with_name("launcher.py")]
    printed = subprocess.check_output([*launcher, *map(str, arguments)], env=os.environ | QUIET)
    seconds, kilobytes = map(float, printed.split())
    return seconds, kilobytes * 1024 / 1e9
