"""The two kernels against what this machine's arithmetic and memory allow."""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets
from benchmarks.harness import Row, isolated, quickest, trained
from benchmarks.minibatch import RECIPE
from logreg.matrices import Matrix
from logreg.model.objective import Penalty
from logreg.runtime.threads import in_threads, single_threaded_blas, thread_count
from logreg.sums import HostSums
from logreg.training.exact.problem import Problem


def arithmetic(threads):
    """Float32 operations a second, in a large square product."""
    square = np.ones((2048, 2048), np.float32)
    with threadpool_limits(threads):
        return 2 * 2048**3 / quickest(lambda: square @ square)[0]


def bandwidth():
    """Bytes a second that all cores read."""
    parts = np.ones((thread_count(), 2**26))
    with single_threaded_blas():
        return parts.nbytes / quickest(lambda: in_threads(lambda part: part @ part, parts))[0]


def exact_pass():
    flops, speed = isolated(lambda: arithmetic(thread_count())), isolated(bandwidth)
    for job, (X, y), outputs in (
        ("MNIST", datasets.mnist(), 10),
        ("1,000,000 × 100", datasets.correlated(1_000_000, 100), 1),
    ):

        def one_pass(X=X, y=y, outputs=outputs):
            rows = HostSums(Matrix(X), y, np.full(len(y), 1 / len(y)), outputs)
            problem, coefficients = Problem(rows, Penalty()), np.full(rows.size.shape, 0.01)
            with single_threaded_blas():
                return quickest(lambda: problem.at(coefficients, rows.size.fast_type))[0]

        seconds = isolated(one_pass)
        limit, name = max(
            (X.nbytes / speed, f"memory, {speed / 1e9:.0f} GB/s"),
            (X.size * outputs * X.itemsize / flops, f"arithmetic, {flops / 1e9:.0f} GFLOP/s"),
        )
        yield Row(f"A pass of the exact solver, {job}", 1e3 * seconds, 1e3 * limit, name, "ms")


def mini_batch_step():
    few, many = (
        isolated(lambda n=epochs: trained(RECIPE, {"training.epochs": n})["fit"]["seconds"])
        for epochs in (10, 210)
    )
    flops = isolated(lambda: arithmetic(1))
    seconds, limit = (many - few) / (200 * 550), 4 * 100 * 784 * 10 / flops
    name = f"one core's arithmetic, {flops / 1e9:.0f} GFLOP/s"
    yield Row("A step of the MNIST recipe", 1e6 * seconds, 1e6 * limit, name, "µs")


JOBS = (exact_pass, mini_batch_step)
