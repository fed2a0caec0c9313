"""Tables on disk, and several workers."""

import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet
from scipy import sparse, special

from benchmarks import datasets
from benchmarks.harness import Row, isolated, timed
from benchmarks.minibatch import RECIPE
from benchmarks.network import PrivateNetwork
from benchmarks.tables import fit_ours

WIDTH, L2, GAP = 60, 1e-6, 1e-3
GROUP_ROWS, MOST_PASSES = 250_000, 5


def write_parquet(path, rows):
    """Float32 columns on different scales, whose neighbours have a correlation of 0.9."""
    kernel, scales = np.random.default_rng(0).standard_normal(WIDTH), 1 + np.arange(WIDTH)
    writer = None
    for seed in range(rows // GROUP_ROWS):
        X = datasets.correlated(GROUP_ROWS, WIDTH, seed=seed)[0]
        y = datasets.labels_for(X @ kernel, np.random.default_rng([1, seed]))
        columns = (X * scales + scales).T.astype(np.float32, order="C")
        table = pa.table({f"x{index}": column for index, column in enumerate(columns)} | {"y": y})
        writer = writer or pyarrow.parquet.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table)
    writer.close()


def watched(*arguments):
    """Seconds and peak anonymous gigabytes of `logreg ARGUMENTS`, sampled every 10 ms."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "logreg", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        memory = process.memory_info()
        peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.01)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e9


def larger_than_memory():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        (config := Path(name, "a.yaml")).write_text("data: {path: a.parquet, stream: true}")
        trainers = {"exact": (), "an epoch of Adam": ("optimizer=adam", "training.epochs=1")}
        results = {}
        for rows in (2_000_000, 20_000_000):
            isolated(partial(write_parquet, Path(name, "a.parquet"), rows))
            os.sync()
            for job, settings in trainers.items():
                results[job, rows] = watched(
                    "train", config, *settings, "--out", f"{name}/{job}{rows}"
                )
    for job in trainers:
        (seconds, memory), tenth = results[job, 20_000_000], results[job, 2_000_000][0]
        title = f"`logreg train`, 20,000,000 × 60 streamed, {job}"
        yield Row(title, seconds, 12 * tenth, "12 times a tenth of the rows")
        yield Row("The same, peak anonymous memory", memory, 2, "the budget", "GB")


def write_mixed(path, rows):
    datasets.mixed_table(rows).rename(columns={"label": "y"}).to_parquet(path)


def partial_fit(path, optimum, **settings):
    """Seconds until the objective is within `GAP`, and until the end of that pass.

    The peer is told for free when it has arrived: it is scored, untimed, after every chunk.
    """
    from sklearn.linear_model import SGDClassifier
    from sklearn.preprocessing import StandardScaler

    def chunks():
        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(GROUP_ROWS):
            *columns, y = batch.columns
            numbers = [c.to_numpy(False) for c in columns if pa.types.is_floating(c.type)]
            levels = [c for c in columns if pa.types.is_dictionary(c.type)]
            yield np.array(numbers).T, levels, y.to_numpy(False)

    def encoded(numbers, levels, y):
        X, y = scaler.transform(numbers), (y == "yes" if y.dtype == object else y).astype(int)
        if not levels:
            return X, y
        blank = np.isnan(X)
        hot = [sparse.eye(len(c.dictionary), format="csr")[c.indices.to_numpy()] for c in levels]
        dense = np.column_stack([np.where(blank, 0, X), blank[:, :3]])
        return sparse.hstack([sparse.csr_matrix(dense), *hot], "csr"), y

    scaler, model = StandardScaler(), SGDClassifier("log_loss", alpha=L2, **settings)
    seconds = timed(lambda: [scaler.partial_fit(chunk[0]) for chunk in chunks()])[0]
    everything, arrived = [encoded(*chunk) for chunk in chunks()], None

    def objective():
        margins = np.concatenate([model.decision_function(X) * (2 * y - 1) for X, y in everything])
        return L2 / 2 * np.square(model.coef_).sum() - special.log_expit(margins).mean(dtype=float)

    for _ in range(MOST_PASSES):
        started = time.perf_counter()
        for chunk in chunks():
            model.partial_fit(*encoded(*chunk), classes=[0, 1])
            seconds += time.perf_counter() - started
            if not arrived and objective() < optimum * (1 + GAP):
                arrived = seconds
            started = time.perf_counter()
        if arrived:
            return arrived, seconds, "arrived"
    return seconds, seconds, f"not within {GAP} after {MOST_PASSES} passes"


def against_sgd():
    tuned = {"learning_rate": "constant", "average": True, "shuffle": False}
    for shape, write in (("60 numeric", write_parquet), ("35 mixed", write_mixed)):
        with tempfile.NamedTemporaryFile(dir="/var/tmp", suffix=".parquet") as file:
            isolated(partial(write, file.name, 2_000_000))
            config = {"data": {"path": file.name, "test": 0, "stream": True}, "loss": {"l2": L2}}
            ours, _, fit = min(isolated(partial(fit_ours, config)) for _ in range(3))
            assert fit.converged
            race = partial(partial_fit, file.name, fit.objective)
            runs = [
                isolated(partial(race, eta0=rate, **tuned)) for rate in (1e-3, 3e-3, 1e-2, 3e-2)
            ]
            runs, plain = [run for run in runs if run[2] == "arrived"], isolated(race)
        job, peer = f"Parquet to the optimum, 2,000,000 × {shape}, streamed", "`partial_fit`"
        yield Row(job, ours, plain[0], f"{peer}, defaults: {plain[2]}")
        yield Row(job, ours, min(run[1] for run in runs), f"{peer}, tuned, in whole passes")
        yield Row(job, ours, min(runs)[0], f"{peer}, tuned, stopped on arrival")


def shared_fit(config, workers):
    """`fit` from `metrics.json`, and the bytes sent. Each worker has one core."""
    with tempfile.TemporaryDirectory() as out, PrivateNetwork() as network:
        strategy = "multi_worker" if workers > 1 else "cpu"
        train = [
            sys.executable,
            "-m",
            "logreg",
            "train",
            config,
            f"strategy={strategy}",
            "--out",
            out,
        ]
        cores = sorted(os.sched_getaffinity(0))
        processes = [
            network.worker(
                i, workers, ["taskset", "-c", str(cores[i]), *train], stdout=subprocess.DEVNULL
            )
            for i in range(workers)
        ]
        assert not any(process.wait() for process in processes)
        return json.loads(Path(out, "metrics.json").read_text())["fit"], network.bytes_sent()


def workers():
    def ten_classes():
        X = datasets.correlated(5_000_000, 100)[0].astype(np.float32)
        rng = np.random.default_rng(1)
        logits = X @ rng.standard_normal((100, 10)) / 6
        return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)

    problems = {
        "softmax, 5,000,000 × 100": (ten_classes, 1e-6),
        "binary, 2,000,000 × 200": (partial(datasets.correlated, 2_000_000, 200), 1e-6),
        "MNIST": (datasets.mnist, 1 / 60000),
    }
    for job, (make, l2) in problems.items():
        with tempfile.TemporaryDirectory() as name:
            np.savez(Path(name, "a.npz"), **dict(zip("Xy", make(), strict=True)))
            config = Path(name, "a.yaml")
            config.write_text(f"data: {{path: a.npz, test: 0}}\nloss: {{l2: {l2}}}")
            (one, _), (two, sent) = (
                min((shared_fit(config, count) for _ in range(2)), key=lambda r: r[0]["seconds"])
                for count in (1, 2)
            )
        assert one["converged"] and two["converged"]
        title = f"Two workers, {job} ({sent / 1e3:,.0f} kB sent, {two['iterations']} iterations)"
        yield Row(title, two["seconds"], one["seconds"], "one worker")


def shared_steps():
    (one, _), (two, sent) = (shared_fit(RECIPE, count) for count in (1, 2))
    title = f"Two workers, MNIST recipe ({sent / (30 * 550) / 1e3:.0f} kB sent a step)"
    yield Row(title, two["seconds"], one["seconds"], "one worker")


JOBS = (larger_than_memory, against_sgd, workers, shared_steps)
