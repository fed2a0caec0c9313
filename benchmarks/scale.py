"""Tables on disk, and several workers."""

import contextlib
import gzip
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from scipy import sparse, special

from benchmarks import datasets
from benchmarks.harness import Row, isolated, timed
from benchmarks.minibatch import CONFIGS
from benchmarks.network import PrivateNetwork
from benchmarks.tables import fit_ours

WIDTH, L2, GAP = 60, 1e-6, 1e-3
LOGREG = sys.executable, "-m", "logreg"
GROUP_ROWS, MOST_PASSES = 250_000, 2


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


def peaks(processes):
    """The most anonymous memory, and cache on disk, that any of them held, in gigabytes."""
    memory = disk = 0
    while running := [process for process in processes if process.poll() is None]:
        for process in running:
            with contextlib.suppress(OSError, psutil.Error):
                held = psutil.Process(process.pid).memory_info()
                memory = max(memory, held.rss - held.shared)
                files = map(os.stat, Path(f"/proc/{process.pid}/fd").iterdir())
                nameless = {file.st_ino: file.st_size for file in files if not file.st_nlink}
                disk = max(disk, sum(nameless.values()))
        time.sleep(0.05)
    assert not any(process.returncode for process in processes)
    return memory / 1e9, disk / 1e9


def on_workers(count, config, *settings):
    """Of `logreg train` with one core a worker: seconds, `peaks`, `fit` and the bytes sent."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as out, PrivateNetwork() as network:
        strategy = "multi_worker" if count > 1 else "cpu"
        train = [*LOGREG, "train", config, f"strategy={strategy}", *settings, "--out", out]
        pinned = (["taskset", "-c", str(core), *train] for core in sorted(os.sched_getaffinity(0)))
        processes = [network.worker(i, count, next(pinned), stdout=DEVNULL) for i in range(count)]
        seconds, held = timed(lambda: peaks(processes))
        fit = json.loads(Path(out, "metrics.json").read_text())["fit"]
        return seconds, held, fit, network.bytes_sent()


def larger_than_memory():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        (config := Path(name, "a.yaml")).write_text("data: {path: a.parquet, stream: true}")
        isolated(partial(write_parquet, Path(name, "a.parquet"), 20_000_000))
        os.sync()
        process = subprocess.Popen(
            [*LOGREG, "train", config, "--out", f"{name}/run"], stdout=DEVNULL
        )
        seconds, (memory, disk) = timed(lambda: peaks([process]))
    job = f"`logreg train`, 20,000,000 × 60 streamed ({seconds:.0f} s, {disk:.1f} GB of disk)"
    yield Row(f"{job}: peak memory", memory, 20e6 * WIDTH * 8 / 1e9, "its matrix", "GB")


def write_mixed(path, rows):
    datasets.mixed_table(rows).rename(columns={"label": "y"}).to_parquet(path)


def partial_fit(path, optimum, **settings):
    """Seconds until the objective is within `GAP`, or None.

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
    everything = [encoded(*chunk) for chunk in chunks()]

    def objective():
        margins = np.concatenate([model.decision_function(X) * (2 * y - 1) for X, y in everything])
        return L2 / 2 * np.square(model.coef_).sum() - special.log_expit(margins).mean(dtype=float)

    for _ in range(MOST_PASSES):
        started = time.perf_counter()
        for chunk in chunks():
            model.partial_fit(*encoded(*chunk), classes=[0, 1])
            seconds += time.perf_counter() - started
            if objective() < optimum * (1 + GAP):
                return seconds
            started = time.perf_counter()
    return None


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
            runs = [seconds for seconds in runs if seconds]
        job, peer = f"Parquet to the optimum, 2,000,000 × {shape}, streamed", "`partial_fit`"
        yield Row(job, ours, min(runs), f"{peer}, tuned, stopped on arrival")


def write_part(path, seed):
    table = pa.table(datasets.mixed_table(2_000_000, seed))
    with gzip.open(path, "wb", 1) as file:
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(quoting_style="none"))


def divided():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.starmap(write_part, [(Path(name, f"{k}.csv.gz"), k) for k in range(8)])
        config = Path(name, "a.yaml")
        for stream in (False, True):
            config.write_text(f"data: {{path: '*.csv.gz', stream: {stream}}}")
            (one, alone, fit, _), (two, each, shared, sent) = (
                on_workers(n, config) for n in (1, 2)
            )
            assert abs(shared["objective"] / fit["objective"] - 1) < 1e-6
            job = f"Two workers, 8 gzipped parts of 2,000,000 × 35{', streamed' * stream}"
            yield Row(f"{job} ({sent / 1e9:.1f} GB sent)", two, one, "one worker")
            yield Row("The same, peak memory of a worker", each[0], alone[0], "one worker", "GB")
        yield Row("The same, peak disk of a worker", each[1], alone[1], "one worker", "GB")


def shared_fits():
    """Arrays, which every worker reads whole, so `fit.seconds` alone."""
    for name in ("mnist_exact", "mnist_softmax"):
        (_, _, one, _), (_, _, two, sent) = (
            on_workers(n, CONFIGS / f"{name}.yaml") for n in (1, 2)
        )
        job = f"Two workers, the fit of `{name}` ({sent / 1e6:,.0f} MB sent)"
        yield Row(job, two["seconds"], one["seconds"], "one worker")


JOBS = (larger_than_memory, against_sgd, divided, shared_fits)
