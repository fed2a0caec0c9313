"""Callbacks beside folds, threshold searches, schedules and resumption."""

import keras
import numpy as np
import pandas as pd
import pytest

import logreg
from logreg import runner
from logreg.commands.sweep import sweep
from logreg.config import load_config, to_yaml
from logreg.reporting.terminal import Terminal
from logreg.store import checkpoints
from tests.samples import blobs

PLUGINS = """
import keras, pathlib
class Diary(keras.callbacks.Callback):
    def on_train_begin(self, logs):
        with open("diary.txt", "a") as file: file.write("began ")
class Zero(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        self.model.set_weights([0 * array for array in self.model.get_weights()])
class Fail(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        if epoch == 5 and pathlib.Path("broken").exists(): 1 / 0
class Plateau(keras.callbacks.ReduceLROnPlateau): pass
"""


@pytest.fixture
def config(arrays, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGINS)
    plain = arrays(*blobs(classes=2))

    def with_callbacks(*callbacks, **sections):
        training = {"epochs": 9, "checkpoint_seconds": 0, "callbacks": list(callbacks)}
        optimizer = {"name": "sgd", "learning_rate": 0.1}
        return plain | {"optimizer": optimizer, "training": training} | sections

    return with_callbacks


def test_folds_and_threshold_searches_leave_callbacks_files_alone(config, train, tmp_path):
    callbacks = [
        {"name": "csv_logger", "filename": "log.csv"},
        {"name": "model_checkpoint", "filepath": "kept.keras", "monitor": "loss"},
        "mine.py:Diary",
    ]
    run = train(
        config(*callbacks, evaluation={"folds": 2, "threshold": "f1"}), {"training.epochs": 2}
    )
    np.testing.assert_allclose(
        pd.read_csv("log.csv").loss, pd.read_csv(run.folder / "history.csv").loss
    )
    kernel = keras.saving.load_model("kept.keras", compile=False).get_weights()[0]
    np.testing.assert_allclose(kernel.T, run.predictor.coefficients[:, :-1])
    assert (tmp_path / "diary.txt").read_text() == "began "


def test_each_trial_of_a_sweep_keeps_its_own_files(config, tmp_path):
    settings = config({"name": "csv_logger", "filename": "log.csv"})
    (source := tmp_path / "a.yaml").write_text(to_yaml(load_config(settings)))
    rates = ["optimizer.learning_rate=0.01,0.1,1", "training.epochs=2"]
    runs = sweep(source, rates, tmp_path / "sweep", Terminal(quiet=True))["runs"]
    assert len(runs) == len(list(tmp_path.glob("*log.csv"))) == 3
    for folder in runs:
        logged, history = (
            pd.read_csv(f"{folder[-8:]}_log.csv"),
            pd.read_csv(f"{folder}/history.csv"),
        )
        np.testing.assert_allclose(logged.loss, history.loss)


def test_folds_repeat_a_callback_that_shapes_the_fit(config, train):
    run = train(config("mine.py:Zero", evaluation={"folds": 2}))
    assert run.metrics["cross_validation"]["log_loss"] == pytest.approx(np.log(2))


def test_a_resumed_run_keeps_its_log_and_its_min_delta(config, train, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_SHARE", np.inf)
    settings = config(
        {"name": "csv_logger", "filename": "log.csv"},
        {"name": "reduce_lr_on_plateau", "monitor": "loss", "min_delta": 1, "patience": 2},
        {"name": "early_stopping", "monitor": "val_accuracy", "patience": 99},
        "mine.py:Fail",
    )
    unbroken, log = train(settings), (tmp_path / "log.csv").read_text()
    assert pd.read_csv("log.csv").learning_rate.nunique() > 3
    (tmp_path / "broken").touch()
    with pytest.raises(logreg.TrainingError, match=r"mine\.py:11: ZeroDivisionError"):
        logreg.train(settings, out="run")
    (tmp_path / "broken").unlink()
    resumed = logreg.resume("run")
    np.testing.assert_array_equal(resumed.predictor.coefficients, unbroken.predictor.coefficients)
    assert (tmp_path / "log.csv").read_text() == log


SCHEDULE = {"name": "cosine_decay", "initial_learning_rate": 0.1, "decay_steps": 9}


@pytest.mark.parametrize(
    ("callback", "rate", "message"),
    [
        ("reduce_lr_on_plateau", SCHEDULE, "schedule"),
        ("mine.py:Plateau", SCHEDULE, "schedule"),
        ("mine.py:Absent", 0.1, "no function or class"),
        ({"name": "csv_logger", "filename": "absent/log.csv"}, 0.1, "folder that exists"),
        ({"name": "csv_logger", "filename": "file0.npz"}, 0.1, "overwrite the data"),
        ({"name": "model_checkpoint", "filepath": "kept.txt"}, 0.1, "ModelCheckpoint refuses"),
        ({"name": "model_checkpoint", "filepath": "{auc}.keras"}, 0.1, "cannot be filled in"),
    ],
)
def test_check_refuses_a_callback_that_would_fail(callback, rate, message, config):
    with pytest.raises(logreg.ConfigError, match=message):
        runner.check(load_config(config(callback), {"optimizer.learning_rate": rate}), Terminal())
