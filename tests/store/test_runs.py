import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import logreg
from logreg.commands.predict import predict_file
from logreg.store import checkpoints
from logreg.store.folder import RunFolder
from tests.samples import blobs

KILLS = int(os.environ.get("LOGREG_KILLS", 2))


def heed_interrupts():
    """A job in the background inherits a setting that ignores them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def weights(run):
    return run.predictor.coefficients


@pytest.fixture
def descent(arrays):
    config = arrays(*blobs(2000, 20), validation=200)
    config["data"]["path"] = str(config["data"]["path"])
    training = {
        "epochs": 12,
        "batch_size": 32,
        "checkpoint_seconds": 0,
        "early_stopping": {"patience": 9999},
    }
    return config | {"optimizer": {"name": "adam", "learning_rate": 0.05}, "training": training}


def test_a_format_1_run_still_opens(tmp_path):
    run = logreg.load(Path(__file__).parent / "format1")
    saved = pd.read_csv(run.folder / "predictions.csv")
    rows = pd.read_csv(Path(logreg.__file__).parent / "data/bundled/penguins.csv").iloc[
        saved.row - 2
    ]
    np.testing.assert_allclose(run.predict_proba(rows), saved.filter(like="p_"), atol=1e-12)
    np.testing.assert_allclose(run.model(run.encode(rows)), saved.filter(like="p_"), atol=1e-5)


@pytest.mark.parametrize("name", ["format1_table", "format1_array", "format2"])
def test_a_run_of_a_released_format_scores_as_it_did(name, tmp_path):
    run = logreg.load(Path(__file__).parent / name)
    (rows,), saved = run.folder.glob("rows.*"), pd.read_csv(run.folder / "predictions.csv")
    predict_file(run, rows, tmp_path / "scores.csv", print)
    scores = pd.read_csv(tmp_path / "scores.csv").iloc[saved.row - 2 * (rows.suffix == ".csv")]
    np.testing.assert_allclose(scores.filter(like="p_"), saved.filter(like="p_"), atol=1e-14)


@pytest.mark.parametrize(
    "name", ["metrics.json", "features.json", "weights.npz", "model.keras", "config.yaml"]
)
def test_a_truncated_file_is_named(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "format1", tmp_path / "run")
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(logreg.DataError, match=f"{name}: the file is missing, cut short or edited"):
        logreg.load(folder)


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "metrics.json").write_text('{"format": 3}')
    with pytest.raises(logreg.DataError, match="format 3, which is newer"):
        logreg.load(tmp_path)


def test_loading_runs_no_code(tmp_path, train):
    import keras

    from logreg.model.network import load_network

    (tmp_path / "mine.py").write_text("from tests.samples import blobs as load_data")
    run = train({"data": {"loader": f"{tmp_path}/mine.py:load_data"}})
    (tmp_path / "mine.py").write_text("raise SystemExit")
    assert logreg.load(run.folder).model.output_shape == (None, 3)
    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(lambda x: x)]).save(
        tmp_path / "other.keras"
    )
    with pytest.raises(logreg.DataError, match="not the model that the run wrote"):
        load_network(tmp_path / "other.keras")


def test_runs_never_share_a_folder(tmp_path, monkeypatch, configs):
    monkeypatch.chdir(tmp_path)
    assert len({RunFolder.claim(None, "same").path for _ in range(3)}) == 3
    with pytest.raises(logreg.ConfigError, match="already holds other files"):
        logreg.train(configs / "penguins_sigmoid.yaml", out=tmp_path)
    with pytest.raises(logreg.ConfigError, match="cannot make the run folder"):
        logreg.train(configs / "penguins_sigmoid.yaml", out=Path(__file__) / "run")


def test_the_saved_config_repeats_the_run(descent, train):
    first = train(descent)
    assert np.array_equal(weights(train(first.folder / "config.yaml")), weights(first))


def test_a_full_disk_leaves_a_run_that_resumes_unless_the_data_changed(
    descent, train, tmp_path, monkeypatch
):
    descent["training"]["callbacks"] = [
        {"name": "reduce_lr_on_plateau", "patience": 2, "factor": 0.5}
    ]
    unbroken, saves, sync = train(descent), iter(range(9)), os.fsync

    def filling(descriptor):
        if next(saves, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    with monkeypatch.context() as patch, pytest.raises(logreg.TrainingError, match="No space left"):
        patch.setattr(checkpoints, "MOST_SHARE", np.inf)
        patch.setattr(os, "fsync", filling)
        logreg.train(descent, out=tmp_path / "run")
    with pytest.raises(logreg.DataError, match="logreg resume"):
        logreg.load(tmp_path / "run")
    data = Path(descent["data"]["path"])
    original = data.read_bytes()
    np.savez(data, **dict(zip("Xy", blobs(2000, 20, seed=1), strict=True)))
    with pytest.raises(logreg.DataError, match="data has changed"):
        logreg.resume(tmp_path / "run")
    data.write_bytes(original)
    resumed = logreg.resume(tmp_path / "run")
    assert np.array_equal(weights(resumed), weights(unbroken))
    assert (resumed.folder / "history.csv").read_text() == (
        unbroken.folder / "history.csv"
    ).read_text()


def test_a_killed_run_resumes_to_the_same_weights(descent, train, tmp_path):
    descent["training"]["epochs"] = 1500
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(descent))
    unbroken, rng = train(descent), random.Random(0)
    for kill in range(KILLS):
        folder, interrupt = tmp_path / f"killed{kill}", kill % 2 == 1
        command = [sys.executable, "-m", "logreg", "train", tmp_path / "c.yaml", "--out", folder]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, preexec_fn=heed_interrupts
        ) as process:
            while not (folder / "checkpoint.npz").exists() and process.poll() is None:
                time.sleep(0.01)
            time.sleep(rng.uniform(0, 0.4) * unbroken.metrics["fit"]["seconds"])
            process.send_signal(signal.SIGINT if interrupt else signal.SIGKILL)
            assert b"Traceback" not in process.stderr.read()
        assert process.returncode == (130 if interrupt else -signal.SIGKILL)
        assert (folder / "checkpoint.npz").exists() and not (folder / "metrics.json").exists()
        assert np.array_equal(weights(logreg.resume(folder)), weights(unbroken))
        events = EventAccumulator(
            str(folder / "tensorboard/train"), purge_orphaned_data=False
        ).Reload()
        assert [event.step for event in events.Scalars("loss")] == list(range(1, 1501))
        assert (
            json.loads((folder / "metrics.json").read_text())["fit"]["best_epoch"]
            == unbroken.metrics["fit"]["best_epoch"]
        )
