import errno
import mmap
import os
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import logreg
from logreg.runtime import memory
from logreg.training.minibatch import order
from tests.samples import shoppers

NUMBERS = {"features.use": ["income", "age"]}
ADAM = {"optimizer": "adam", "training.epochs": 2, "training.batch_size": 64}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    """So that a small table takes the paths of a huge one."""
    for name, value in {
        "runtime.storage.LEAST_BYTES": 1,
        "data.tables.delimited.BLOCK_BYTES": 2**14,
        "data.tables.parquet.CHUNK_CELLS": 2**11,
        "features.assembly.PIECE_ENTRIES": 2**13,
        "features.terms.text.MOST_CHUNK_ROWS": 300,
        "matrices.matrix.COPIED_ENTRIES": 2**8,
        "runtime.storage.PIECE_ENTRIES": 2**8,
        "experiment.save.PIECE_PROBABILITIES": 200,
    }.items():
        monkeypatch.setattr(f"logreg.{name}", value)


@pytest.fixture
def saved(new_path):
    def config(frame, suffix):
        path = new_path(suffix)
        frame.to_parquet(path) if suffix == ".parquet" else frame.to_csv(path, index=False)
        return {"data": {"path": path, "target": "churn"}}

    return config


def is_on_disk(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", None), mmap.mmap)


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        (".csv", {"data.group": "shop", "data.weight": "weight", "evaluation.threshold": "f1"}),
        (".parquet", {"data.time": "joined", "loss.l1": 0.002, "evaluation.folds": 2}),
        (".parquet", NUMBERS | {"loss.l2": 0, "features.polynomial": 2, "data.test": 0}),
        (".csv.gz", ADAM | {"data.validation": 0.1}),
        (".parquet", ADAM | NUMBERS | {"training.batch_size": "full"}),
    ],
)
def test_a_streamed_run_writes_what_a_run_in_memory_writes(suffix, settings, saved, train):
    config = saved(shoppers(1500), suffix)
    plain, streamed = (train(config, settings | {"data.stream": on}) for on in (False, True))
    for key in plain.metrics.keys() & {"train", "validation", "test", "cross_validation"}:
        assert streamed.metrics[key] == pytest.approx(plain.metrics[key], rel=1e-6)
    assert streamed.metrics["fit"]["objective"] == pytest.approx(plain.metrics["fit"]["objective"])
    assert streamed.metrics["attention"] == plain.metrics["attention"]
    for name in ("coefficients.csv", "predictions.csv"):
        tables = (pd.read_csv(run.folder / name) for run in (plain, streamed))
        pd.testing.assert_frame_equal(*tables, atol=1e-6)


@given(seed=st.integers(0, 999), suffix=st.sampled_from([".csv", ".parquet"]), text=st.booleans())
def test_streaming_encodes_the_same_rows_and_keeps_them_on_disk(
    seed, suffix, text, saved, prepared_of
):
    frame = shoppers(400 + seed, seed).drop(columns=[] if text else ["remark", "joined", "shop"])
    frame.loc[: seed % 390, "income"] = np.nan
    frame.loc[seed % 7 :: 50, "churn"] = None
    config = saved(frame, suffix)
    plain, streamed = (prepared_of(config, {"data.stream": on}) for on in (False, True))
    assert streamed.encoder.model_dump() == plain.encoder.model_dump()
    for name, matrix in plain.matrices.items():
        np.testing.assert_array_equal(streamed.matrices[name].dense(float), matrix.dense(float))
    assert all(map(is_on_disk, streamed.train.matrix.arrays))


def test_roles_come_from_the_whole_file_and_not_from_its_start(saved, prepared_of, monkeypatch):
    monkeypatch.setattr("logreg.data.tables.roles.LONG_COLUMN", 100)
    monkeypatch.setattr("logreg.data.tables.roles.FIRST_ROWS", 1200)
    frame = shoppers(4000)
    frame["joined"] = np.where(frame.index < 3900, "01/02/2024", "25/02/2024")
    frame["card"] = [f"K{number % 1500}" for number in range(len(frame))]
    table = prepared_of(saved(frame, ".csv"), {"data.stream": True}).dataset.source.table
    roles = [table.roles[name] for name in ("id", "card", "remark")]
    assert roles == ["identifier", "categorical", "text"]
    assert table.readings["joined"].way == "day first"


def test_a_bad_cell_late_in_a_streamed_file_is_refused_with_its_row(saved, prepared_of):
    frame = shoppers(2000).astype({"age": object})
    frame.loc[1900, "age"] = "#DIV/0!"
    with pytest.raises(logreg.DataError, match="row 1902"):
        prepared_of(saved(frame, ".csv"), {"data.stream": True})


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of mapped files")
def test_the_cache_has_no_name_and_goes_with_the_run(saved, train, tmp_path, monkeypatch):
    (cache := tmp_path / "cache").mkdir()
    monkeypatch.setenv("TMPDIR", str(cache))
    during = []

    def look(*_):
        during.append((str(cache) in Path("/proc/self/maps").read_text(), list(cache.iterdir())))

    monkeypatch.setattr("logreg.reporting.console.show_findings", look)
    train(saved(shoppers(500), ".csv"), {"data.stream": True})
    look()
    assert during == [(True, []), (False, [])]


def test_a_full_cache_disk_names_the_remedy(saved, prepared_of, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    with pytest.raises(logreg.TrainingError, match=r"No space.*TMPDIR"):
        prepared_of(saved(shoppers(300), ".csv"), {"data.stream": True})


@pytest.mark.parametrize("suffix", [".parquet", ".csv.gz"])
def test_a_small_file_that_unpacks_past_the_memory_is_refused_with_the_advice(
    suffix, saved, prepared_of, monkeypatch
):
    config = saved(pd.DataFrame({"a": [1.5] * 100_000, "churn": [0, 1] * 50_000}), suffix)
    monkeypatch.setattr(memory, "NEGLIGIBLE_BYTES", 0)
    monkeypatch.setattr(memory, "available_memory", lambda: 500_000)
    with pytest.raises(logreg.DataError, match=r"data\.stream: true"):
        prepared_of(config)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits")
def test_a_limit_on_the_process_counts_as_the_memory(tmp_path):
    zeros = np.zeros(2_000_000, np.int8)
    pyarrow.parquet.write_table(
        pa.table({f"x{i}": zeros for i in range(80)}), tmp_path / "a.parquet"
    )
    (tmp_path / "a.yaml").write_text("data: {path: a.parquet}")
    done = subprocess.run(
        [sys.executable, "-m", "logreg", "check", tmp_path / "a.yaml"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "data.stream: true" in done.stderr) == (2, True), done.stderr


def test_a_long_epoch_takes_each_row_once_and_mixes_a_sorted_file():
    rows = order.FULLY_SHUFFLED_UP_TO + 12_345
    plan = order.Order(rows, 1000, seed=0)
    batches = plan.batches(0, plan.steps_an_epoch)
    np.testing.assert_array_equal(np.sort(batches[batches != order.PADDING]), np.arange(rows))
    assert np.abs((batches[:-1] < rows / 2).mean(axis=1) - 0.5).max() < 0.1
