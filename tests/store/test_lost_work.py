"""Nothing that a user has, or has waited for, is lost."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest

import logreg
from logreg import runner
from logreg.commands.predict import predict_file
from logreg.config import load_config
from logreg.reporting.terminal import Terminal
from logreg.store.atomic import replacing


def test_what_can_be_known_before_training_is_refused_by_check(customers, table):
    one_class = table(customers[customers.churn == "No"])["data"]["path"]
    for data, evaluation, message in (
        ({"validation_path": one_class}, {"threshold": "f1"}, "lack one of the classes"),
        ({"time": "same"}, {"folds": 3}, "too few rows, groups or distinct times"),
    ):
        config = table(customers.assign(same=1), target="churn", **data)
        config["features"] = {"ignore": "same"}
        with pytest.raises(logreg.DataError, match=message):
            runner.check(load_config(config | {"evaluation": evaluation}), Terminal())


def test_a_fold_that_lacks_the_reference_level_still_runs(customers, table, train):
    customers.loc[0, "city"] = "Rome"
    settings = {"loss.l2": 0, "features.reference": {"city": "Rome"}, "evaluation.folds": 2}
    assert train(table(customers), settings).metrics["cross_validation"]["roc_auc"] > 0.6


def test_a_late_error_leaves_the_fit_and_its_checkpoint(customers, table, tmp_path, monkeypatch):
    def fail(*_):
        raise logreg.DataError("late")

    config = table(customers) | {"optimizer": "sgd", "training": {"epochs": 2}}
    with monkeypatch.context() as patch, pytest.raises(logreg.DataError, match="late"):
        patch.setattr("logreg.runner.assess_fit", fail)
        logreg.train(config, out=tmp_path / "run")
    kept = np.load(tmp_path / "run/weights.npz")["coefficients"]
    monkeypatch.setattr("logreg.training.minibatch.trainer.Trainer._call", fail)
    np.testing.assert_array_equal(logreg.resume(tmp_path / "run").predictor.coefficients, kept)


def test_predict_replaces_nothing_precious(customers, table, train, tmp_path):
    data, new = ((config := table(customers))["data"]["path"], table(customers)["data"]["path"])
    run = train(config)
    (tmp_path / "link.csv").symlink_to(data)
    os.mkfifo(tmp_path / "pipe")
    precious = data, new, tmp_path / "link.csv", run.folder / "figures/confusion_matrix.png"
    before = [path.read_bytes() for path in precious]
    for out in (*precious, tmp_path / "pipe", tmp_path):
        with pytest.raises(logreg.ConfigError, match="--out"):
            predict_file(run, new, out, print)
    assert [path.read_bytes() for path in precious] == before and (tmp_path / "pipe").is_fifo()
    (out := tmp_path / "private.csv").touch(0o600)
    predict_file(run, new, out, print)
    assert len(pd.read_csv(out)) == 300 and out.stat().st_mode & 0o777 == 0o600


def test_of_two_writers_one_wins_whole(tmp_path):
    both_began = threading.Barrier(2)

    def write(text):
        with replacing(tmp_path / "out") as partial, partial.open("w") as file:
            print(text, file=file, flush=True)
            both_began.wait()
            print(text, file=file)

    threads = [threading.Thread(target=write, args=[text]) for text in ("a", "bb")]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert [path.read_text() for path in tmp_path.iterdir()] in (["a\na\n"], ["bb\nbb\n"])


def test_predict_cleans_up_after_sigterm(customers, table, train, tmp_path):
    run, (heading, rows) = train(table(customers)), customers.to_csv(index=False).split("\n", 1)
    (tmp_path / "long.csv").write_text(f"{heading}\n{rows * 3000}")
    (folder := tmp_path / "out").mkdir()
    arguments = "predict", run.folder, tmp_path / "long.csv", "--out", folder / "scores.csv"
    with subprocess.Popen([sys.executable, "-m", "logreg", *arguments]) as process:
        while not any(folder.iterdir()) and process.poll() is None:
            time.sleep(0.002)
        process.terminate()
    assert (process.returncode, list(folder.iterdir())) == (128 + signal.SIGTERM, [])
