"""The shipped configs, and public data with published answers."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import logreg


def test_mnist_softmax_from_the_command_line(cli, configs, tmp_path):
    done = cli("train", configs / "mnist_softmax.yaml")
    assert (done.returncode, done.stderr) == (0, "")
    assert "epoch 2 " in done.stdout and "cost" in done.stdout and "epoch 3 " not in done.stdout
    (folder,) = tmp_path.glob("runs/mnist_softmax/*")
    metrics = json.loads((folder / "metrics.json").read_text())
    assert metrics["rows"] == {"train": 55000, "validation": 5000, "test": 10000}
    assert metrics["test"]["accuracy"] >= 0.912
    assert pd.read_csv(folder / "history.csv").epoch.tolist() == list(range(2, 31, 2))
    assert (folder / "figures/weights.png").exists()

    program = (
        "import sys, keras, numpy as np; sys.modules['logreg'] = None\n"
        "pixels = np.load(sys.argv[2])['x_test'].reshape(-1, 784)\n"
        "np.save('p.npy', keras.saving.load_model(sys.argv[1])(pixels))"
    )
    files = [folder / "model.keras", configs.parent / "logreg/data/bundled/mnist.npz"]
    subprocess.run([sys.executable, "-c", program, *files], cwd=tmp_path, check=True)
    saved = pd.read_csv(folder / "predictions.csv").query("split == 'test'").filter(like="p_")
    np.testing.assert_allclose(np.load(tmp_path / "p.npy"), saved, atol=1e-5)


def test_admissions_sigmoid(train, configs, public):
    path = public("admissions/ex2data1.txt")
    run = train(configs / "admissions_sigmoid.yaml", {"data.path": path})
    estimates = pd.read_csv(run.folder / "coefficients.csv").estimate
    np.testing.assert_allclose(estimates, [-15.47322273, 0.12888144, 0.12310864], rtol=1e-3)
    history = pd.read_csv(run.folder / "history.csv")
    assert len(history) == 10_000 and history.bias.iloc[-1] == pytest.approx(estimates[0])
    assert (run.folder / "figures/decision_boundary.png").exists()


def test_custom_loader(train, configs):
    assert train(configs / "custom_loader.yaml").metrics["test"]["accuracy"] == pytest.approx(
        0.908, abs=0.003
    )


def test_mnist_exact(train, configs):
    metrics = train(configs / "mnist_exact.yaml").metrics
    assert metrics["fit"]["converged"]
    assert metrics["fit"]["objective"] == pytest.approx(0.2321177, rel=1e-6)
    assert metrics["test"]["accuracy"] == pytest.approx(0.9256, abs=3e-4)


def test_fashion_mnist_from_gzipped_idx(fitted):
    from benchmarks.datasets import FASHION

    if not FASHION.exists():
        pytest.skip("needs Debian's dataset-fashion-mnist")
    fit = fitted({"data": {"path": FASHION}, "loss": {"l2": 1 / 60000}})
    assert fit.converged and fit.objective == pytest.approx(0.3498928, rel=1e-6)


def test_penguins(train, configs):
    assert train(configs / "penguins_softmax.yaml").metrics["cross_validation"]["accuracy"] > 0.97
    run = train(configs / "penguins_sigmoid.yaml")
    assert run.metrics["cross_validation"]["roc_auc"] > 0.9 and run.classes == ["female", "male"]
    assert (run.folder / "figures/decision_boundary.png").exists()


@pytest.mark.parametrize(
    ("name", "settings", "objective"),
    [
        ("bank/bank.csv", {"loss": {"l2": 1e-3, "class_weight": "balanced"}}, 0.41326237),
        ("wine/winequality-red.csv", {"loss.l2": 1e-3}, 0.92161758),
        ("wine/winequality-red.csv", {"loss": {"l2": 1e-3, "l1": 1e-2}}, 1.01048236),
        ("libsvm/a1a", {"data.adapter": "libsvm", "loss.l2": 1e-3}, 0.32639478),
        ("libsvm/a1a", {"data.adapter": "libsvm", "loss.l1": 1e-3}, 0.34429087),
        ("libsvm/heart_scale", {"data.adapter": "libsvm", "loss.l2": 0}, 0.33258845),
    ],
)
def test_reference_objectives(name, settings, objective, fitted, public):
    fit = fitted({"data": {"path": public(name), "test": 0}}, settings)
    assert fit.converged and fit.objective == pytest.approx(objective, rel=1e-6)
    if objective == 1.01048236:
        assert np.count_nonzero(fit.predictor.coefficients[:, :-1]) == 18


def test_adult_needs_only_a_label_map(train, public):
    data = {"path": public("adult/adult.data"), "test_path": public("adult/adult.test")}
    with pytest.raises(logreg.DataError, match=r'row 2: the label "<=50K\.".*label_map'):
        train({"data": data})
    data["label_map"] = {">50K.": ">50K", "<=50K.": "<=50K"}
    metrics = train({"data": data, "loss": {"l2": 1e-4}}).metrics
    assert (metrics["features"], metrics["rows"]["test"]) == (108, 16281)
    assert metrics["fit"]["objective"] == pytest.approx(0.31774987, rel=1e-6)
    scores = [metrics["test"][name] for name in ("accuracy", "roc_auc", "log_loss")]
    assert scores == pytest.approx([0.853203, 0.905672, 0.317329], abs=2e-6)


def test_microchips_with_polynomial_terms(train, public):
    config = {
        "data": {"path": public("admissions/ex2data2.txt"), "test": 0},
        "loss": {"l2": 1 / 118},
    }
    run = train(config | {"features": {"scale": "none", "polynomial": 6}})
    assert round(run.metrics["train"]["accuracy"], 3) == 0.831


@pytest.mark.parametrize(
    ("name", "target", "rows", "metric", "least"),
    [
        ("telco/Telco-Customer-Churn.csv", "Churn", 7043, "roc_auc", 0.835),
        ("titanic/train.csv", "Survived", 891, "roc_auc", 0.84),
        ("sms/SMSSpamCollection", 0, 5574, "f1", 0.92),
        ("raisin/Raisin_Dataset.xlsx", "Class", 900, "roc_auc", 0.9),
    ],
)
def test_real_tables_under_defaults(name, target, rows, metric, least, train, public):
    run = train({"data": {"path": public(name), "target": target}, "evaluation": {"folds": 5}})
    assert sum(run.metrics["rows"].values()) == rows
    assert run.metrics["cross_validation"][metric] >= least
    if target == "Survived":
        assert np.isfinite(run.predict_proba(pd.read_csv(public("titanic/test.csv")))).all()
    if target == "Churn":
        roles = run.predictor.encoder.table.roles
        assert (roles["customerID"], roles["TotalCharges"]) == ("identifier", "numeric")
