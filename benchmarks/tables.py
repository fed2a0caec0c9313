"""Tables in Python, without the imports: fits, predictions, folds, the report and inference."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.model_selection import cross_val_predict

import logreg
from benchmarks import datasets, plain_sklearn
from benchmarks.harness import Row, isolated, peak_gigabytes, quickest, timed
from benchmarks.terms import TABLES, public
from logreg.commands.export import Request, export
from logreg.config import load_config
from logreg.experiment.fit import fit, out_of_fold
from logreg.reporting.terminal import Terminal
from logreg.runner import load_prepared, start
from logreg.store.folder import RunFolder
from logreg.strategies import Devices

L2 = 1e-5


def write(path, rows):
    table = pa.Table.from_pandas(datasets.mixed_table(rows))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def config_for(path):
    return {"data": {"path": path, "target": "label", "test": 0}, "loss": {"l2": L2}}


def fit_ours(config):
    """From the file to a fitted predictor: the steps of a run that come before its report."""
    checked = load_config(config)
    seconds, result = timed(lambda: fit(load_prepared(checked), Devices()))
    return seconds, peak_gigabytes(), result


def fit_peer(path, solver, tol):
    def run():
        X, y = plain_sklearn.read(path)
        return plain_sklearn.model(len(y), L2, solver, tol).fit(X, y)

    return timed(run)[0], peak_gigabytes()


def mixed():
    with tempfile.TemporaryDirectory() as name:
        isolated(partial(write, large := Path(name, "a.csv"), 1_000_000))
        seconds, memory = min(isolated(lambda: fit_ours(config_for(large))[:2]) for _ in range(2))
        # Each peer stops at scikit-learn's default tolerance, or sooner.
        peers = {
            solver: isolated(partial(fit_peer, large, solver, tol))
            for solver, tol in (("newton-cholesky", 1e-3), ("newton-cg", 1e-4), ("lbfgs", 1e-4))
        }
        solver = min(peers, key=lambda solver: peers[solver][0])
        peer, job = f"pandas, `ColumnTransformer`, {solver}", "CSV to model, 1,000,000 × 36"
        yield Row(job, seconds, peers[solver][0], peer)
        yield Row("The same, peak memory", memory, peers[solver][1], peer, "GB")


def predict():
    frame = datasets.mixed_table(1_000_000)
    X, y = frame.drop(columns="label"), frame["label"]
    peer = plain_sklearn.model(10_000, L2).fit(X[:10_000], y[:10_000])
    with tempfile.TemporaryDirectory() as folder:
        isolated(partial(write, path := Path(folder, "a.csv"), 10_000))
        isolated(lambda: logreg.train(config_for(path), out=f"{folder}/run").folder)
        run = logreg.load(f"{folder}/run")
    for size, rows in (("100 rows", X[:100]), ("1,000,000 rows", X)):
        works = (partial(model.predict_proba, rows) for model in (run, peer))
        times = [isolated(lambda work=work: quickest(work, 2.0)[0]) for work in works]
        yield Row(f"`run.predict_proba`, {size}", *times, "a scikit-learn pipeline")


def one_row():
    """One row of the telco table if PUBLIC_DATA names its folder, else of the generated one."""
    import onnxruntime

    frame = datasets.mixed_table(10_000)
    for _, X, y in public({"telco": TABLES["telco"]}):
        frame = X.assign(label=y)
    X = frame.drop(columns="label")
    peer, row = plain_sklearn.model(len(X), L2).fit(X, frame["label"]), X[:1]
    with tempfile.TemporaryDirectory() as folder:
        run = logreg.train(data=frame, out=f"{folder}/run")
        export(run, Request("onnx", "raw"), path := Path(folder, "model.onnx"))
        session = onnxruntime.InferenceSession(path)
    types = {each.name: object if "string" in each.type else float for each in session.get_inputs()}
    cells = {name: row[name].to_numpy(kind) for name, kind in types.items()}
    theirs = quickest(lambda: peer.predict_proba(row))[0]
    for job, work in (
        ("raw ONNX", lambda: session.run(None, cells)),
        ("`run.predict_proba`", lambda: run.predict_proba(row)),
    ):
        yield Row(
            f"One row through {job}",
            1000 * quickest(work)[0],
            1000 * theirs,
            "a scikit-learn pipeline",
            "ms",
        )


def folds():
    def ours(path):
        prepared = load_prepared(load_config(config_for(path)))
        return quickest(lambda: out_of_fold(prepared, prepared.config, 5, Devices(), frozenset()))[
            0
        ]

    def peer(path):
        X, y = plain_sklearn.read(path)
        model = plain_sklearn.model(0.8 * len(y), L2)
        return quickest(lambda: cross_val_predict(model, X, y, method="predict_proba"))[0]

    for rows in (1000, 200_000):
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            isolated(partial(write, file.name, rows))
            times = [isolated(partial(work, file.name)) for work in (ours, peer)]
        yield Row(f"Five folds, {rows:,} × 36", *times, "`cross_val_predict`")


def report():
    def ours(path):
        prepared = load_prepared(load_config(config_for(path), {"data.test": 0.2}))
        with tempfile.TemporaryDirectory() as out:
            folders = (RunFolder.claim(Path(out, str(n)), "") for n in itertools.count())
            seconds, run = quickest(
                lambda: start(prepared, next(folders), Terminal(quiet=True)), 2.0
            )
        return seconds - run.metrics["fit"]["seconds"]

    def peer(path):
        X, y = plain_sklearn.read(path)
        model, cut = plain_sklearn.model(10_000, L2).fit(X[:10_000], y[:10_000]), len(y) // 5
        splits = [(X[cut:], y[cut:]), (X[:cut], y[:cut])]
        with tempfile.TemporaryDirectory() as out:
            return quickest(lambda: plain_sklearn.report(model, splits, out), 2.0)[0]

    for rows in (1000, 1_000_000):
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            isolated(partial(write, file.name, rows))
            times = [isolated(partial(work, file.name)) for work in (ours, peer)]
        job = f"The run folder and report, {rows:,} × 36"
        yield Row(job, *times, "scikit-learn's metrics and four figures")


def inference():
    def ours(X, y):
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, X=X, y=y)
            prepared = load_prepared(
                load_config({"data": {"path": file.name, "test": 0}, "loss.l2": 0})
            )
        seconds, result = quickest(lambda: fit(prepared, Devices()))
        return seconds, result.inference.errors[0]

    def peer(X, y):
        from statsmodels.api import Logit

        design = np.column_stack([X, np.ones(len(X))])
        return quickest(lambda: Logit(y, design, check_rank=False).fit(disp=0).bse)

    for shape in ((1000, 10), (1_000_000, 50)):
        X, y = datasets.correlated(*shape)
        times, errors = zip(*(isolated(partial(work, X, y)) for work in (ours, peer)), strict=True)
        np.testing.assert_allclose(*errors, rtol=1e-6)
        yield Row(
            "Fit, standard errors and effects, {:,} × {}".format(*shape),
            *times,
            "statsmodels `Logit`, no effects",
        )


JOBS = (mixed, predict, one_row, folds, report, inference)
