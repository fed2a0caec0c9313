"""A finished run in Python: tables in memory, reasons and drift."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logreg
from logreg.commands.evaluate import evaluate
from logreg.commands.predict import predict_file
from tests.features.test_shapes import SHAPED, bent
from tests.samples import shoppers


def warned(function, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(rows)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("form", [pd.DataFrame, pa.table, pl.from_pandas])
def test_a_table_in_memory_gives_the_run_of_its_file(form, table, train, new_path):
    frame = shoppers(400).astype({"shop": "category"})
    expected = train(config := table(frame, target="churn", test=None))
    run = logreg.train(data=form(frame), target="churn", out=new_path())
    assert run.metrics["test"] == pytest.approx(expected.metrics["test"])
    assert run.evaluate(form(frame)) == pytest.approx(expected.evaluate(config["data"]["path"]))
    np.testing.assert_allclose(run.predict_proba(form(frame)), expected.predict_proba(frame))
    pd.testing.assert_frame_equal(logreg.load(run.folder).coefficients, expected.coefficients)


def test_a_run_from_memory_says_that_it_needs_its_table(customers, train, new_path):
    run = logreg.train(
        {"loss": {"l2": 0.1}}, data=customers.rename(columns={"age": "=<b>"}), out=new_path()
    )
    with pytest.raises(logreg.ConfigError, match="cannot be resumed or repeated"):
        train(run.folder / "config.yaml")
    assert "=<b>" in set(run.coefficients.term) and "ROC AUC" in run._repr_html_()
    with pytest.raises(logreg.DataError, match="must be a pandas"):
        logreg.train(data=np.eye(3))


@pytest.mark.parametrize("classes", [2, 3])
def test_reasons_add_up_to_the_logit_and_average_zero_in_training(classes, new_path):
    frame = bent(1500, classes).assign(city=shoppers(1500).city, remark=shoppers(1500).remark)
    formula = "y ~ ." + " + offset(line)" * (classes == 2)
    run = logreg.train(
        None, SHAPED | {"features.formula": formula, "data.test": 0}, new_path(), data=frame
    )
    reasons, logs = run.explain(frame), np.log(run.predict_proba(frame))
    assert set(reasons) == {"u", "line", "p", "q", "p:q", "city", "remark", "baseline"}
    expected = logs[:, 1] - logs[:, 0] if classes == 2 else logs.max(axis=1) - logs.mean(axis=1)
    np.testing.assert_allclose(reasons.sum(axis=1), expected, atol=1e-9)
    assert classes > 2 or reasons.drop(columns="baseline").mean().abs().max() < 1e-9


@pytest.mark.parametrize("name", ["format1_table/rows.csv", "format1_array/rows.npz"])
def test_a_run_of_format_1_explains(name, new_path):
    rows, notes = Path(__file__).parent.parent / "store" / name, []
    predict_file(run := logreg.load(rows.parent), rows, out := new_path(), notes.append, 99)
    found = pd.read_csv(out)
    logs = np.log(found.filter(regex="^p_"))
    logits = (
        logs.iloc[:, 1] - logs.iloc[:, 0]
        if len(run.classes) == 2
        else logs.max(axis=1) - logs.mean(axis=1)
    )
    baselines = (logits - found.filter(like="_effect").sum(axis=1)).groupby(found.prediction)
    assert baselines.std().max() < 1e-9 and "Drift was not checked" in notes[-1]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return logreg.train(data=shoppers(600), target="churn", out=tmp_path_factory.mktemp("shop"))


@settings(max_examples=40)
@given(seed=st.integers(1, 999), rows=st.sampled_from([1, 3, 10, 100, 2000]))
def test_ordinary_rows_raise_nothing(seed, rows, shop):
    assert "unlike" not in warned(shop.predict_proba, shoppers(rows, seed))


@pytest.mark.parametrize("rows", [10, 500])
def test_other_units_and_a_blank_column_are_drift(rows, shop):
    frame = shoppers(rows, 1)
    assert "age (median" in warned(shop.predict, frame.assign(age=frame.age * 12))
    assert "income (100% blank" in warned(shop.evaluate, frame.assign(income=None))


def test_rescaled_and_reordered_pixels_are_drift(arrays, train):
    rng = np.random.default_rng(0)
    images = (rng.normal([90, 120, 160], 25, (500, 8, 8, 3))).astype(np.uint8)
    run = train(arrays(images, images[:, 0, 0, 0] > 90))
    assert not warned(run.predict, images[:50]) and not warned(run.predict, images[0])
    assert "a row's mean" in warned(run.predict, images / 255)
    assert "(3, 8, 8)" in warned(run.predict, images[:1].transpose(0, 3, 1, 2))
    assert "likeness" in warned(run.predict, images.transpose(0, 3, 1, 2).reshape(500, -1))


def test_a_file_is_scored_in_chunks_as_it_would_be_whole(table, train, monkeypatch, new_path):
    shoppers(900, 1).to_parquet(path := new_path(".parquet"))
    counts = {"weight": "weight", "weight_kind": "frequency", "group": "shop", "target": "churn"}
    run = train(table(shoppers(500), **counts, test=None, test_path=path), {"evaluation.by": "age"})
    monkeypatch.setattr("logreg.data.tables.parquet.CHUNK_CELLS", 1000)
    found = evaluate(run, path, None, ["age"], [].append)
    assert {name: found[name] for name in run.metrics["test"]} == pytest.approx(run.metrics["test"])
    assert found["intervals"]["roc_auc"] == pytest.approx(
        run.metrics["headline"]["intervals"]["roc_auc"]
    )
    assert found["subgroups"]["age"].keys() == run.metrics["subgroups"]["age"].keys()
