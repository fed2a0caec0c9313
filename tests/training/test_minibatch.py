"""The contract of the gradient trainer. CI runs it on both Keras backends."""

import json
import os
import subprocess
import sys
from unittest.mock import Mock

import keras
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import logreg
from logreg import ConfigError, TrainingError
from logreg.config.keras_arguments import OPTIMIZERS
from logreg.experiment.fit import fit
from logreg.strategies import Devices
from logreg.training.minibatch import calls, feeds, trainer
from tests.samples import blobs

IN_ORDER = {"epochs": 3, "batch_size": 50, "shuffle": False}
SGD = {"optimizer": {"name": "sgd", "learning_rate": 0.1}, "training": IN_ORDER}


def keras_coefficients(X, y, optimizer, loss=None, regularizer=None, **fit):
    outputs = 1 if y.max() == 1 else y.max() + 1
    dense = keras.layers.Dense(
        int(outputs), kernel_initializer="zeros", kernel_regularizer=regularizer
    )
    model = keras.Sequential([keras.Input(X.shape[1:]), dense])
    default = (
        keras.losses.BinaryCrossentropy if outputs == 1 else keras.losses.CategoricalCrossentropy
    )
    model.compile(optimizer, loss or default(from_logits=True))
    targets = y[:, None] if outputs == 1 else np.eye(outputs)[y]
    history = model.fit(X, targets.astype("float32"), verbose=0, **IN_ORDER | fit).history
    kernel, bias = model.get_weights()
    return np.column_stack([kernel.T, bias]), history["loss"]


def assert_same(fit, expected):
    np.testing.assert_allclose(fit.predictor.coefficients, expected, rtol=1e-4, atol=3e-6)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_weights_equal_model_fit_with_a_short_last_batch(name, arrays, fitted):
    X, y = blobs(width=2 if name == "muon" else 5, classes=2 if name == "muon" else 3)
    fit = fitted(arrays(X, y) | SGD, {"optimizer": {"name": name, "learning_rate": 0.02}})
    optimizer = getattr(keras.optimizers, OPTIMIZERS[name].class_name)(0.02)
    assert_same(fit, keras_coefficients(X, y, optimizer)[0])


@pytest.mark.parametrize(
    "settings",
    [
        {"momentum": 0.9, "nesterov": True, "clipnorm": 0.1, "weight_decay": 0.1},
        {"use_ema": True, "ema_momentum": 0.8, "gradient_accumulation_steps": 2},
    ],
)
def test_schedules_clipping_and_averaging_equal_model_fit(settings, arrays, fitted):
    X, y = blobs()
    rate = {"name": "cosine_decay", "initial_learning_rate": 0.3, "decay_steps": 12}
    fit = fitted(arrays(X, y) | SGD, {"optimizer": settings | {"learning_rate": rate}})
    optimizer = keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.3, 12), **settings)
    assert_same(fit, keras_coefficients(X, y, optimizer)[0])


@pytest.mark.parametrize(
    ("classes", "settings", "name", "arguments"),
    [
        (2, {"label_smoothing": 0.2}, "BinaryCrossentropy", {"label_smoothing": 0.2}),
        (3, {"reduction": "sum"}, "CategoricalCrossentropy", {"reduction": "sum"}),
        (2, {"name": "focal", "gamma": 1.5}, "BinaryFocalCrossentropy", {"gamma": 1.5}),
        (
            3,
            {"name": "focal", "label_smoothing": 0.1},
            "CategoricalFocalCrossentropy",
            {"alpha": 1.0, "label_smoothing": 0.1},
        ),
    ],
)
def test_losses_equal_those_of_keras(classes, settings, name, arguments, arrays, fitted):
    X, y = blobs(classes=classes)
    fit = fitted(arrays(X, y) | SGD | {"loss": settings}, {"optimizer.learning_rate": 0.02})
    loss = getattr(keras.losses, name)(from_logits=True, **arguments)
    assert_same(fit, keras_coefficients(X, y, keras.optimizers.SGD(0.02), loss)[0])


def test_penalty_and_class_weights_equal_model_fit_and_so_does_the_log(arrays, fitted):
    (X, y), log = blobs(), []
    loss = {"l2": 0.1, "class_weight": {0: 3}}
    fit = fitted(arrays(X, y) | SGD | {"loss": loss}, observe=log.append)
    weights = np.where(y == 0, 3.0, 1.0)
    expected, losses = keras_coefficients(
        X,
        y,
        keras.optimizers.SGD(0.1),
        None,
        keras.regularizers.L2(0.05),
        sample_weight=weights / weights.mean(),
    )
    assert_same(fit, expected)
    np.testing.assert_allclose([entry.metrics["loss"] for entry in log], losses, rtol=1e-5)


def test_full_batch_descent_reaches_the_exact_elastic_net_objective(arrays, fitted):
    config = arrays(*blobs()) | {"loss": {"l2": 0.05, "l1": 0.01}}
    descent = {
        "optimizer": {"name": "sgd", "learning_rate": 0.02},
        "training": {"epochs": 8000, "batch_size": "full", "log_every": 8000},
    }
    assert fitted(config | descent).objective == pytest.approx(fitted(config).objective, rel=1e-4)


def test_sparse_streamed_and_chopped_runs_give_the_same_weights(
    arrays, fitted, new_path, monkeypatch
):
    X, y = blobs()
    X[np.abs(X) < 0.8] = 0
    shuffled = {"training.shuffle": True}
    expected = fitted(arrays(X, y) | SGD, shuffled).predictor.coefficients
    dump_svmlight_file(sparse.csr_matrix(X), y, str(path := new_path(".svm")))
    assert_same(fitted({"data": {"path": path, "test": 0}} | SGD, shuffled), expected)
    monkeypatch.setattr(calls, "WORK_A_CALL", 8000)
    monkeypatch.setattr("logreg.strategies.devices.RESIDENT_SHARE", -1)
    assert_same(fitted(arrays(X, y) | SGD, shuffled), expected)


@pytest.mark.parametrize(("classes", "width"), [(2, 64), (3, 70), (10, 70)])
def test_wide_rows_step_as_model_fit_does(classes, width, arrays, fitted):
    X, y = blobs(width=width, classes=classes)
    expected = keras_coefficients(X, y, keras.optimizers.SGD(0.1))[0]
    assert_same(fitted(arrays(X, y) | SGD), expected)


@pytest.fixture
def mostly_unused(new_path):
    X, y = blobs()
    wide = np.zeros((len(y), 8 * X.shape[1]), X.dtype)
    wide[:, 7::8] = X
    dump_svmlight_file(wide, y, str(path := new_path(".svm")), zero_based=False)
    return wide, y, {"data": {"path": path, "test": 0}, "training": IN_ORDER}


@pytest.mark.parametrize("name", ["adam", "adafactor"])
def test_unused_columns_change_no_step(name, mostly_unused, fitted):
    (X, y, config), logged = mostly_unused, []
    fit = fitted(config, {"optimizer": {"name": name, "learning_rate": 0.02}}, logged.append)
    expected = keras_coefficients(X, y, getattr(keras.optimizers, name.title())(0.02))[0]
    assert_same(fit, expected)
    np.testing.assert_array_equal(logged[-1].coefficients, fit.predictor.coefficients)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_only_the_shape_aware_optimizers_feel_a_column_of_zeros(name):
    def stepped(zeros):
        kernel = keras.Variable(np.zeros((3, 2 + zeros), "f4"))
        optimizer = getattr(keras.optimizers, OPTIMIZERS[name].class_name)(0.1)
        for gradient in np.random.default_rng(0).normal(size=(3, 3, 2)).astype("f4"):
            padded = np.pad(gradient, ((0, 0), (0, zeros)))
            optimizer.apply([keras.ops.convert_to_tensor(padded)], [kernel])
        return kernel.numpy()

    is_blind = np.allclose(stepped(9), np.pad(stepped(0), ((0, 0), (0, 9))), 1e-5, 0)
    assert is_blind == (name not in trainer.SHAPE_AWARE_OPTIMIZERS)


def test_a_checkpoint_resumes_with_or_without_its_unused_columns(
    mostly_unused, train, new_path, monkeypatch
):
    config = mostly_unused[2] | {"optimizer": {"name": "adam", "learning_rate": 0.02}}
    config["training"] = IN_ORDER | {"checkpoint_seconds": 0}
    monkeypatch.setattr(calls, "WORK_A_CALL", 8000)
    monkeypatch.setattr("logreg.store.checkpoints.MOST_SHARE", np.inf)
    expected = train(config).predictor.coefficients
    for most_kept, width in ((0.5, 5), (0, 40)):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("logreg.training.distinct_columns.MOST_KEPT_SHARE", most_kept)
            patch.setattr(trainer.Trainer, "_end_epochs", Mock(side_effect=KeyboardInterrupt))
            logreg.train(config, out=(folder := new_path()))
        with np.load(folder / "checkpoint.npz") as saved:
            assert saved["variable0"].shape[1] == width and saved["variable0"].any()
        assert_same(logreg.resume(folder), expected)


def test_each_kind_of_rows_compiles_once_however_many_calls_it_takes(arrays, new_path):
    X, y = blobs()
    X[np.abs(X) < 0.2] = 0
    dump_svmlight_file(X, y, str(path := new_path(".svm")))
    configs = [{"data": {"path": path, "test": 0}}, arrays(X, y), arrays(np.uint8(X > 0), y)]
    configs = [each | SGD | {"training": {"epochs": 3, "batch_size": 50}} for each in configs]
    script = """
import json, sys
from logreg.config import load_config
from logreg.experiment.fit import fit
from logreg.runner import load_prepared
from logreg.strategies import Devices, startup
startup.import_keras()
from logreg.training.minibatch import calls
calls.WORK_A_CALL = 8000
for config in json.loads(sys.argv[1]):
    fit(load_prepared(load_config(config)), Devices())
"""
    flags = {"XLA_FLAGS": f"--xla_dump_to={(dump := new_path())}"}
    command = [sys.executable, "-c", script, json.dumps(configs, default=str)]
    subprocess.run(command, env=os.environ | flags, check=True)
    compiled = [each.read_text() for each in dump.glob("*.before_optimizations.txt")]
    assert sum(" while(" in module for module in compiled) == len(configs)


def test_a_full_sparse_batch_trains_as_a_dense_one(arrays, fitted, new_path):
    (X, y), whole = blobs(classes=2), {"training.batch_size": "full"}
    dump_svmlight_file(X, y, str(path := new_path(".svm")))
    expected = keras_coefficients(X, y, keras.optimizers.SGD(0.1), batch_size=len(y))[0]
    assert_same(fitted(arrays(X, y) | SGD, whole), expected)
    assert_same(fitted({"data": {"path": path, "test": 0}} | SGD, whole), expected)


def test_bytes_train_as_their_floats_do(arrays, fitted, monkeypatch):
    X, y = blobs()
    pixels, shuffled = (X * 3 + 9).clip(0).astype(np.uint8), {"training.shuffle": True}
    slow = SGD | {"optimizer": {"name": "sgd", "learning_rate": 0.001}}
    expected = fitted(arrays(pixels * 1.0, y) | slow, shuffled).predictor.coefficients
    for threads in (1, 2):
        monkeypatch.setattr(feeds, "thread_count", lambda threads=threads: threads)
        assert_same(fitted(arrays(pixels, y) | slow, shuffled), expected)


def test_the_seed_alone_decides_the_weights(arrays, fitted):
    config = arrays(*blobs()) | SGD
    first, other, again = (
        fitted(config, {"training.shuffle": True, "seed": s}).predictor.coefficients
        for s in (1, 2, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("patience", [2, 100])
def test_early_stopping_keeps_the_best_epoch(patience, arrays, fitted):
    log, stopping = [], {"epochs": 40, "early_stopping": {"patience": patience}}
    config = arrays(*blobs(80, 40), validation=30) | SGD
    fit = fitted(config, {"training": stopping, "optimizer.learning_rate": 1}, log.append)
    best = min(log, key=lambda entry: entry.metrics["val_loss"])
    assert fit.steps == min(best.step + patience, 40) > best.step == fit.best_epoch
    assert np.array_equal(fit.predictor.coefficients, best.coefficients)


def test_callbacks_change_the_rate_and_stop_the_run(arrays, fitted, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import keras\n"
        "class Stop(keras.callbacks.Callback):\n"
        "    def __init__(self, at): self.at = at\n"
        "    def on_epoch_end(self, epoch, logs): self.model.stop_training = epoch + 1 == self.at\n"
        "class Batchwise(keras.callbacks.Callback):\n"
        "    def on_train_batch_end(self, batch, logs): pass\n"
    )
    plateau = {"name": "reduce_lr_on_plateau", "patience": 1, "min_delta": 9, "factor": 0.5}
    callbacks, log = [plateau, {"name": f"{tmp_path}/mine.py:Stop", "at": 4}], []
    config = arrays(*blobs()) | SGD
    fitted(config, {"training": {"epochs": 9, "callbacks": callbacks}}, log.append)
    assert [entry.metrics["learning_rate"] for entry in log] == pytest.approx(
        [0.1, 0.1, 0.05, 0.025]
    )
    with pytest.raises(ConfigError, match="on_train_batch_end"):
        fitted(config, {"training.callbacks": [f"{tmp_path}/mine.py:Batchwise"]})


def test_divergence_names_the_rate_and_saves_no_model(arrays, train, tmp_path):
    with pytest.raises(TrainingError, match="learning rate of 1e\\+09"):
        train(arrays(*blobs()) | SGD | {"loss": {"l2": 1}}, {"optimizer.learning_rate": 1e9})
    assert not [*tmp_path.rglob("model.keras"), *tmp_path.rglob("metrics.json")]


def test_huge_logits_give_a_finite_loss(arrays, fitted):
    X, y = blobs(classes=2)
    fit = fitted(arrays(X, y) | SGD | {"model": {"initial_bias": 1000}})
    assert fit.objective == pytest.approx(1000 * np.mean(y == 0), rel=0.01)


def test_a_summed_objective_steps_as_its_mean_does_at_a_longer_rate(arrays, fitted):
    config = arrays(*blobs(200)) | {
        "loss": {"l2": 0.5},
        "training": {"epochs": 2, "batch_size": 50},
    }
    mean = fitted(config | {"optimizer": {"name": "sgd", "learning_rate": 0.5}})
    summed = {"optimizer": {"name": "sgd", "learning_rate": 0.01}, "loss.reduction": "sum"}
    assert_same(fitted(config, summed), mean.predictor.coefficients)


@pytest.mark.parametrize("size", [7, "full"])
def test_the_bursts_of_a_gpu_take_the_same_steps(size, arrays, fitted, prepared_of, monkeypatch):
    config = arrays(*blobs()) | SGD | {"training": {"epochs": 10, "batch_size": size}}
    config["training"]["log_every"] = 4
    monkeypatch.setattr(calls, "LEAST_BURST", 3)
    on_card = fit(prepared_of(config), Devices("Test card"))
    assert_same(on_card, fitted(config).predictor.coefficients)
