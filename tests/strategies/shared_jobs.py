"""Configs that between them reach every sum that replicas share. No row count divides evenly."""

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from tests.samples import blobs

SGD = {"optimizer": {"name": "sgd", "learning_rate": 0.1, "momentum": 0.5}}


def jobs(folder):
    def arrays(name, X, y, **data):
        np.savez(path := folder / f"{name}.npz", X=X, y=y)
        return {"data": {"path": str(path), "test": 0} | data}

    rng = np.random.default_rng(0)
    X, y = blobs(1001, 8)
    by_class = np.argsort(y)
    small = arrays("small", X[by_class], y[by_class])
    X = rng.standard_normal((12_001, 130)).astype(np.float32)
    y = (X[:, :4] + rng.gumbel(size=(len(X), 4))).argmax(axis=1)
    wide, tall = arrays("wide", X[:3001], y[:3001]), arrays("tall", X[:, :9], y % 2)
    words = sparse.random(801, 3000, 0.01, "csr", rng=rng)
    labels = words @ rng.standard_normal(3000) > 0
    dump_svmlight_file(words, labels, str(folder / "words.svm"))
    words = {"data": {"path": str(folder / "words.svm"), "test": 0}}
    return {
        "auto on sorted rows": small,
        "sampled rows": tall | {"loss": {"class_weight": "balanced"}},
        "class blocks": wide,
        "working set": words | {"loss": {"l1": 1e-3}},
        "firth": arrays("few", X[:41, :2], y[:41] % 2) | {"loss": {"firth": True}},
        "penalised steps": small
        | SGD
        | {"loss": {"l2": 0.05, "l1": 0.01}, "training": {"epochs": 2, "batch_size": 125}},
        "summed full batch": small
        | {"optimizer": "adam", "loss": {"reduction": "sum", "l2": 0.1}}
        | {"training": {"epochs": 9, "batch_size": "full"}},
        "sparse steps": words | SGD | {"training": {"epochs": 2}},
        "steered steps": arrays("steered", X[:203, :40], y[:203], validation=50)
        | SGD
        | {
            "training": {
                "batch_size": 33,
                "early_stopping": {"patience": 4},
                "callbacks": [{"name": "reduce_lr_on_plateau", "patience": 1, "factor": 0.5}],
            }
        },
    }


def assert_same_model(run, expected):
    fit = expected.metrics["fit"]
    for name in ("converged", "epochs", "best_epoch", "l2"):
        assert run.metrics["fit"].get(name) == fit.get(name)
    np.testing.assert_allclose(run.metrics["fit"]["objective"], fit["objective"], rtol=1e-6)
    if "epochs" in fit:
        weights = (each.predictor.coefficients for each in (run, expected))
        np.testing.assert_allclose(*weights, atol=2e-6)
        logs = (
            np.loadtxt(r.folder / "history.csv", delimiter=",", skiprows=1) for r in (run, expected)
        )
        np.testing.assert_allclose(*logs, rtol=1e-5)
