"""Tables from file to model and to predictions, and inference."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks import datasets
from benchmarks.harness import Row, isolated, peak_gigabytes, timed

L2 = 1e-5


def write(path, rows):
    table = pa.Table.from_pandas(datasets.mixed_table(rows))
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def config_for(path):
    return {"data": {"path": path, "target": "label", "test": 0}, "loss": {"l2": L2}}


def fit_ours(config):
    """From the file to a fitted predictor: the steps of a run that come before its report."""
    from logreg.config import load_config
    from logreg.fitting import fit
    from logreg.runner import load_task
    from logreg.spill import spilling
    from logreg.strategies import Devices

    checked = load_config(config)
    with spilling(checked.data.stream):
        seconds, result = timed(lambda: fit(load_task(checked), Devices()))
    return seconds, peak_gigabytes(), result


def fit_peer(path, solver, tol):
    from sklearn import compose, impute, linear_model, pipeline, preprocessing

    def run():
        frame = pd.read_csv(path, engine="pyarrow")
        labels, select = frame.pop("label"), compose.make_column_selector
        numeric = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
        columns = compose.make_column_transformer(
            (numeric, select("^n")),
            (impute.MissingIndicator(), select("^n")),
            (preprocessing.OneHotEncoder(handle_unknown="ignore"), select("^c")),
        )
        model = linear_model.LogisticRegression(C=1 / (L2 * len(frame)), solver=solver, tol=tol)
        return pipeline.make_pipeline(columns, model).fit(frame, labels)

    seconds, model = timed(run)
    return seconds, peak_gigabytes(), model


def mixed():
    import logreg
    from logreg.predicting import predict_file

    with tempfile.TemporaryDirectory() as name:
        large, small, run, out = (Path(name, n) for n in ("a.csv", "b.csv", "run", "out.csv"))
        isolated(partial(write, large, 1_000_000))
        isolated(partial(write, small, 100_000))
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
        tenth = min(isolated(lambda: fit_ours(config_for(small))[0]) for _ in range(2))
        yield Row(job, seconds, 12 * tenth, "12 times logreg on a tenth of the rows")

        def predict_peer():
            scores = peers[solver][2].predict_proba(pd.read_csv(large, engine="pyarrow"))
            table = pa.table(
                {"prediction": scores.argmax(1), "no": scores[:, 0], "yes": scores[:, 1]}
            )
            pyarrow.csv.write_csv(table, out)

        isolated(lambda: logreg.train(config_for(small), out=run).folder)
        ours = isolated(lambda: timed(lambda: predict_file(logreg.load(run), large, out, print))[0])
        yield Row("`predict`, the same file", ours, isolated(lambda: timed(predict_peer)[0]), peer)


def inference():
    X, y = datasets.correlated(1_000_000, 50)

    def ours():
        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, X=X, y=y)
            result = fit_ours({"data": {"path": file.name, "test": 0}, "loss": {"l2": 0}})[2]
        return result.seconds, result.inference.errors[0]

    def peer():
        from statsmodels.api import Logit

        design = np.column_stack([X, np.ones(len(X))])
        return timed(lambda: Logit(y, design, check_rank=False).fit(disp=0).bse)

    (seconds, errors), (peer_seconds, peer_errors) = isolated(ours), isolated(peer)
    np.testing.assert_allclose(errors, peer_errors, rtol=1e-6)
    yield Row(
        "Fit and standard errors, 1,000,000 × 50", seconds, peer_seconds, "statsmodels `Logit`"
    )


JOBS = (mixed, inference)
