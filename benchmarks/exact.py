"""The exact solver, run to its proof, against the time that peers take to come within 1e-5."""

import itertools
import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy import sparse, special
from sklearn import linear_model
from sklearn.metrics import log_loss

from benchmarks import datasets
from benchmarks.harness import Row, isolated, quickest, streamed
from logreg import LogisticRegression

GAP = 1e-5
PATIENCE = 12
"""A peer gets this many times our time."""
TOLERANCES = [10 ** (-half / 2) for half in range(2, 21)]
WARM_UP_SECONDS = 120
"""Peers compile on a few rows first, and that time is not counted."""


def objective(model, X, y, l2, l1):
    kernel = np.atleast_2d(model.coef_).astype(np.float64)
    logits = X @ kernel.T + np.asarray(model.intercept_, np.float64)
    logits = np.column_stack([0 * logits, logits]) if len(kernel) == 1 else logits
    loss = -special.log_softmax(logits, axis=1)[np.arange(len(y)), y].mean()
    return loss + l2 / 2 * np.square(kernel).sum() + l1 * np.abs(kernel).sum()


def scikit_learn(solver, rows, l2, l1, tol):
    # liblinear penalises the intercept, unless its column is made large.
    return linear_model.LogisticRegression(
        alpha=rows * (l2 + l1),
        l1_ratio=l1 / (l2 + l1),
        solver=solver,
        tol=tol,
        max_iter=10_000,
        **({"intercept_scaling": 100} if solver == "liblinear" else {}),
    )


def glum(rows, l2, l1, tol):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(
        family="binomial", alpha=l2 + l1, l1_ratio=l1 / (l2 + l1), gradient_tol=tol
    )


def skglm(rows, l2, l1, tol):
    from skglm import SparseLogisticRegression

    return SparseLogisticRegression(alpha=l2 + l1, l1_ratio=l1 / (l2 + l1), tol=tol, max_iter=200)


def peers(X, y, l2, l1):
    """Each with the layouts and types that may suit it, the likely winners first."""
    binary, wide = y.max() == 1, X.shape[1] * int(y.max()) > 2000
    solvers = ["newton-cholesky"] * (not wide) + ["newton-cg", "lbfgs", "sag"] if not l1 else []
    solvers += ["newton-cd-gram"] * (not wide) + ["newton-cd"]
    solvers += ["liblinear"] * int(binary and not (l1 and l2)) + ["saga"]
    if not (binary or l1):  # There they take many times as long as the others.
        solvers = [solver for solver in solvers if not solver.startswith("sag")]
    makers = {f"scikit-learn {solver}": partial(scikit_learn, solver) for solver in solvers}
    if binary:
        others = {"skglm": skglm} | ({} if wide else {"glum": glum})
        makers = others | makers if l1 else makers | others
    for (name, make), dtype in itertools.product(makers.items(), (np.float32, np.float64)):
        if dtype == np.float64 or name not in ("skglm", "scikit-learn liblinear"):
            yield name, make, dtype


def attempts(name, make, dtype, X, y, l2, l1):
    """Seconds and objective at ever tighter tolerances."""
    data = X.astype(dtype, copy=False)
    if name in ("glum", "skglm"):
        data = data.tocsc() if sparse.issparse(data) else np.asfortranarray(data)
        few = data[:300] if sparse.issparse(data) else np.asfortranarray(data[:300])
        make(300, l2, l1, 0.1).fit(few, y[:300])
    yield None
    for tol in TOLERANCES:
        seconds, model = quickest(lambda tol=tol: make(len(y), l2, l1, tol).fit(data, y), 0.1)
        yield seconds, objective(model, X, y, l2, l1)


def adelie(X, y, l2, l1):
    """Its seconds and objectives, if ADELIE_PYTHON names an interpreter that has it."""
    if "ADELIE_PYTHON" in os.environ and l1 and y.max() == 1 and sparse.issparse(X):
        with tempfile.TemporaryDirectory() as folder:
            sparse.save_npz(rows := f"{folder}/X.npz", X, compressed=False)
            np.save(labels := f"{folder}/y.npy", y)
            script = Path(__file__).with_name("plain_adelie.py")
            command = [os.environ["ADELIE_PYTHON"], "-I", script, rows, labels, str(l2), str(l1)]
            lines = subprocess.check_output(command).splitlines()
        for seconds, kernel, bias in map(json.loads, lines):
            yield seconds, objective(SimpleNamespace(coef_=kernel, intercept_=bias), X, y, l2, l1)


def race(job, X, y, l2=0.0, l1=0.0, patience=PATIENCE, seconds=2.0):
    def solve():
        best, model = quickest(lambda: LogisticRegression(l2=l2, l1=l1).fit(X, y), seconds)
        assert model.converged_
        return best, objective(model, X, y, l2, l1)

    ours, optimum = isolated(solve)
    best, winner = patience * ours, "none within this time"
    for seconds, value in adelie(X, y, l2, l1):
        if value <= optimum * (1 + GAP) and seconds < best:
            best, winner = seconds, "adelie, float32"
    finished = set()  # On long jobs, float64 is tried only where float32 ran out of digits.
    for name, make, dtype in peers(X, y, l2, l1):
        if name in finished:
            continue
        limits = itertools.chain([WARM_UP_SECONDS], itertools.repeat(1.1 * best + 0.3))
        results = streamed(partial(attempts, name, make, dtype, X, y, l2, l1), limits.__next__)
        outcomes = 0
        for seconds, value in filter(None, results):
            assert value > optimum * (1 - 1e-6), f"{name} found a lower objective"
            outcomes += 1
            if value <= optimum * (1 + GAP) and seconds < best:
                best, winner = seconds, f"{name}, {dtype.__name__}"
            if seconds >= best:
                break
        results.close()
        if best > 1 and outcomes < len(TOLERANCES):
            finished.add(name)
    return Row(job, ours, best, winner)


def mnist():
    yield race("MNIST softmax, L2", *datasets.mnist(), l2=1 / 60000)


def tall():
    yield race("Binary, 1,000,000 × 100, correlated", *datasets.correlated(1_000_000, 100), l2=1e-6)


def lasso():
    yield race("Binary lasso, 300,000 × 200", *datasets.correlated(300_000, 200, 0.2), l1=1e-3)


def elastic_net():
    X, y = datasets.fashion_mnist() if datasets.FASHION.exists() else datasets.mnist()
    name = "Fashion-MNIST" if datasets.FASHION.exists() else "MNIST"
    yield race(f"Softmax elastic net, 10,000 {name} rows", X[:10000], y[:10000], l2=1e-4, l1=1e-3)


def many_classes():
    yield race("60,000 × 512, 300 classes", *datasets.embeddings(60_000, 512, 300), l2=1 / 60000)


def banking77():
    for variable, name, load in (
        ("BANKING77_EMBEDDINGS", "embeddings, 10,003 × 384", datasets.banking77_embeddings),
        ("BANKING77", "n-grams, 10,003 × 24,410", datasets.banking77_ngrams),
    ):
        if variable in os.environ:
            yield race(f"BANKING77 {name}, 77 classes", *load(), l2=1 / 300_090)


def heavy_tails():
    X, y = datasets.heavy_tailed(700_000, 130)
    for dtype in ("float64", "float32"):
        yield race(f"Binary, 700,000 × 130, heavy tails, {dtype}", X.astype(dtype), y, l2=1e-6)


def sparse_ridge():
    yield race("Sparse L2, 200,000 × 100,000", *datasets.documents(200_000, 100_000), l2=5e-6)


def sparse_lasso():
    yield race("Sparse L1, 200,000 × 100,000", *datasets.documents(200_000, 100_000), l1=5e-6)


def small():
    for rows, width in ((100, 2), (1000, 20), (5000, 50)):
        yield race(f"Small, {rows:,} × {width}", *datasets.correlated(rows, width), l2=1 / rows)


def auto():
    problems = {
        "2,000 × 50": datasets.correlated(4000, 50),
        "100,000 × 100": datasets.correlated(200_000, 100),
        "500 × 5,000": datasets.correlated(1000, 5000, 0.2),
        "sparse 20,000 × 20,000": datasets.documents(40_000, 20_000),
    }
    for size, (X, y) in problems.items():
        yield search_race(size, X, y, len(y) // 2)


def banking77_auto():
    if "BANKING77_EMBEDDINGS" in os.environ:
        X, y = datasets.banking77_embeddings(("train", "test"))
        yield search_race("BANKING77 embeddings", X, y, 10_003)


def search_race(size, X, y, half):
    """The peer's fastest solver whose test loss is within 0.5% of ours, or else its best."""

    def attempt(model):
        seconds, _ = quickest(lambda: model.fit(X[:half], y[:half]))
        return seconds, log_loss(y[half:], model.predict_proba(X[half:]))

    ours, loss = isolated(partial(attempt, LogisticRegression()))
    results = []
    for solver in ("lbfgs", "newton-cg") + ("newton-cholesky",) * int(X.shape[1] * y.max() < 2000):
        peer = linear_model.LogisticRegressionCV(
            solver=solver, scoring="neg_log_loss", max_iter=1000
        )
        seconds, its_loss = isolated(partial(attempt, peer))
        results.append((max(its_loss, 1.005 * loss), seconds, its_loss, solver))
    _, seconds, its_loss, solver = min(results)
    job = f"`l2: auto`, {size} (test loss {loss:.4f})"
    return Row(job, ours, seconds, f"`LogisticRegressionCV` {solver} ({its_loss:.4f})")


JOBS = (mnist, many_classes, banking77, tall, heavy_tails, lasso, elastic_net)
JOBS += (sparse_ridge, sparse_lasso, small, auto, banking77_auto)
