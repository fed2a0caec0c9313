"""The whole GPU check: `python -m benchmarks gpu`. It runs on either Keras backend.

Set ADMISSIONS to a copy of ex2data1.txt on a machine that cannot fetch it.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from functools import partial

import numpy as np

import logreg
from benchmarks import datasets
from benchmarks.harness import Row, isolated, timed, trained
from benchmarks.minibatch import CONFIGS, RECIPE, best_keras_fit, keras_fit
from logreg.runtime.threads import limited_threads
from logreg.strategies.startup import import_keras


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


def torch_lbfgs(X, y, l2, goal):
    """Seconds until it is within 1e-5 of the goal, in float32 and with the transfer."""
    import torch

    torch.zeros(1, device="cuda")
    started = time.perf_counter()
    rows, labels = torch.from_numpy(X).cuda(), torch.from_numpy(y).cuda()
    layer = torch.nn.Linear(X.shape[1], int(y.max()) + 1, device="cuda")
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    limits = {"max_iter": 5000, "tolerance_grad": 0, "tolerance_change": 0}
    optimizer = torch.optim.LBFGS(layer.parameters(), line_search_fn="strong_wolfe", **limits)

    def objective():
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(layer(rows), labels)
        (value := loss + l2 / 2 * layer.weight.square().sum()).backward()
        if value.item() <= goal * (1 + 1e-5):
            raise StopIteration
        return value

    with contextlib.suppress(StopIteration):
        optimizer.step(objective)
    return time.perf_counter() - started


def thousand_classes():
    """The peer needs PyTorch. Keras is imported before the clock starts, as PyTorch is."""
    (X, y), l2 = datasets.embeddings(1_280_000, 768, 1000), 1 / 1_280_000

    def solve(l2, threads=None):
        import_keras()
        with limited_threads(threads):
            seconds, model = timed(lambda: logreg.LogisticRegression(l2).fit(X, y))
        assert model.converged_
        return seconds, model.objective_

    seconds, optimum = isolated(partial(solve, l2))
    job, peer = (
        "GPU: 1,280,000 × 768, 1,000 classes",
        isolated(lambda: torch_lbfgs(X, y, l2, optimum)),
    )
    yield Row(job, seconds, peer, "`torch.optim.LBFGS`")
    for threads in (1, 4, 16):
        seconds, _ = isolated(partial(solve, "auto", threads))
        yield Row(f"{job}, `l2: auto`, {threads} threads", seconds, 60, "the goal")


def threads():
    for count in (1, 4, 16):
        cpu, gpu = (
            on(device, CONFIGS / "mnist_exact.yaml", {"strategy.threads": count})["fit"]["seconds"]
            for device in ("cpu", "gpu")
        )
        yield Row(f"`mnist_exact` on {count} CPU threads", cpu, gpu, "logreg on the GPU")


JOBS = (recipe, agreement, thousand_classes, threads, memory, larger_than_the_card)
