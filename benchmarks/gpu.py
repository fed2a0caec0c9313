"""The whole GPU check: `python -m benchmarks gpu`. It runs on either Keras backend.

Set ADMISSIONS to a copy of ex2data1.txt on a machine that cannot fetch it.
"""

import os
import subprocess
import tempfile
from functools import partial

import numpy as np

import logreg
from benchmarks import datasets
from benchmarks.harness import Row, isolated, trained
from benchmarks.minibatch import CONFIGS, RECIPE, best_keras_fit, keras_fit


def on(device, config, overrides=None):
    return isolated(lambda: trained(config, {"strategy.name": device} | (overrides or {})))


def megabytes(quantity):
    query = ["nvidia-smi", f"--query-gpu=memory.{quantity}", "--format=csv,noheader,nounits"]
    return float(subprocess.check_output(query).split()[0])


def recipe():
    seconds = min(on("gpu", RECIPE)["fit"]["seconds"] for _ in range(2))
    X, y = datasets.mnist()
    yield Row(
        "GPU: MNIST recipe", seconds, isolated(lambda: keras_fit(X, y)), "`model.fit`, defaults"
    )
    yield Row("GPU: MNIST recipe", seconds, best_keras_fit(X, y), "`model.fit`, best settings")


def agreement():
    """The shipped recipes and the exact solver give on the GPU what they give on the CPU."""
    admissions = {"data.path": os.environ["ADMISSIONS"]} if "ADMISSIONS" in os.environ else {}
    for name, overrides, tolerance in (
        ("mnist_softmax", {}, 1e-2),
        ("custom_loader", {}, 1e-4),
        ("mnist_exact", {}, 1e-6),
        ("admissions_sigmoid", admissions, 1e-4),
    ):
        gpu, cpu = (on(device, CONFIGS / f"{name}.yaml", overrides) for device in ("gpu", "cpu"))
        gap = abs(gpu["fit"]["objective"] / cpu["fit"]["objective"] - 1)
        assert gpu["fit"]["device"] != "CPU" and gap < tolerance, (name, gap)
        accuracy = gpu[gpu["headline"]["split"]]["accuracy"]
        job = f"GPU: `{name}` (accuracy {accuracy:.4f}, objectives differ by {gap:.0e})"
        yield Row(job, gpu["fit"]["seconds"], cpu["fit"]["seconds"], "logreg on the CPU")
        auto = on("auto", CONFIGS / f"{name}.yaml", overrides)["fit"]
        best = min(each["fit"]["seconds"] for each in (gpu, cpu))
        yield Row(
            f"`auto`: `{name}`, on {auto['device']}", auto["seconds"], best, "the better device"
        )


def memory():
    def used(settings):
        trained(RECIPE, {"strategy": {"name": "gpu"} | settings, "training.epochs": 1})
        return megabytes("used") / 1000

    total = megabytes("total") / 1000
    growing, third = (isolated(partial(used, s)) for s in ({}, {"memory_fraction": 0.333}))
    assert growing < 0.1 * total and 0.32 * total < third < 0.36 * total, (growing, third)
    yield Row("GPU memory in use, with growth", growing, total, "the card", "GB")
    yield Row("GPU memory in use, `memory_fraction: 0.333`", third, total, "the card", "GB")


def larger_than_the_card():
    """With 0.5 GB of the card and 0.8 GB of data, both trainers stream, and one batch cannot."""
    X, y = datasets.correlated(1_000_000, 200)
    cramped = {"strategy.memory_fraction": 500 / megabytes("total")}
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, X=X.astype(np.float32), y=y)
        data = {"data": {"path": file.name, "test": 0}, "loss": {"l2": 1e-6}}
        descent = {"optimizer": "sgd", "training": {"epochs": 2, "batch_size": 1000}}
        for job, config in (("exact", data), ("SGD", data | descent)):
            streamed, resident = (on("gpu", config, more)["fit"] for more in (cramped, {}))
            assert abs(streamed["objective"] / resident["objective"] - 1) < 1e-6
            name = f"GPU: {job}, 1,000,000 × 200, streamed"
            yield Row(name, streamed["seconds"], resident["seconds"], "logreg, data on the card")

        def failure():
            try:
                trained(data | descent, cramped | {"training.batch_size": "full"})
            except logreg.TrainingError as error:
                return str(error)

        assert "Lower training.batch_size" in isolated(failure)


JOBS = (recipe, agreement, memory, larger_than_the_card)
