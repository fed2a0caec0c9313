"""A sweep of learning rates, against as many `model.fit` calls in one process."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.harness import Row, isolated, peak_gigabytes, timed, trained
from benchmarks.minibatch import RECIPE, keras_fit


def swept(count, *settings):
    """Seconds and peak memory, with every trial's report. Neither side counts Keras's import."""
    from logreg.commands.sweep import sweep
    from logreg.reporting.terminal import Terminal
    from logreg.strategies.startup import import_keras

    import_keras()
    grid = [f"optimizer.learning_rate={','.join(map(str, rates(count)))}", *settings]
    with tempfile.TemporaryDirectory() as out:
        return timed(lambda: sweep(RECIPE, grid, Path(out), Terminal(quiet=True)))[
            0
        ], peak_gigabytes()


def rates(count):
    return np.geomspace(1e-4, 3e-2, count).round(7).tolist()


def learning_rates():
    X, y = datasets.mnist()
    fits = (keras_fit(X, y, {"name": "sgd", "learning_rate": rate}) for rate in rates(12))
    ours = isolated(lambda: swept(12)[0])
    yield Row(
        "Sweep of 12 rates on MNIST", ours, isolated(lambda: sum(fits)), "`model.fit`, defaults"
    )


def memory():
    many, few = (isolated(lambda n=count: swept(n, "training.epochs=2")[1]) for count in (50, 5))
    yield Row("Peak memory of 50 trials", many, few, "logreg, 5 trials", "GB")


def checkpoints():
    """The worst case: a checkpoint whenever the limit on their share of the time allows one."""

    def seconds(interval):
        training = {"epochs": 120, "checkpoint_seconds": interval}
        return min(
            isolated(lambda: trained(RECIPE, {"training": training})["fit"]["seconds"])
            for _ in range(2)
        )

    yield Row(
        "120 MNIST epochs, `checkpoint_seconds: 0`", seconds(0), seconds(1e9), "no checkpoints"
    )


JOBS = (learning_rates, memory, checkpoints)
