"""Parts, further formats, compression, arrays and images."""

import bz2
import gzip
import lzma
import pickle
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from PIL import Image

import logreg
from logreg.commands.predict import predict_file
from logreg.data.adapters import images
from tests.samples import blobs, shoppers

FIXED = {"loss.l2": 0.01}


@pytest.fixture
def frame():
    return shoppers(400).drop(columns="weight")


def objective(fitted, path, **data):
    return fitted({"data": {"path": path, "test": 0, "target": "churn"} | data}, FIXED).objective


@pytest.mark.parametrize("form", ["folder", "pattern", "list", "partitions", "streamed"])
@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet"])
def test_parts_give_the_model_of_one_file(form, suffix, frame, table, fitted, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    pieces = {
        "10": frame[30:],
        "2": frame[1:30][frame.columns[::-1]].astype({"age": float}),
        "1": frame[:1],
        "3": frame[:0],
    }
    if form == "partitions":
        pieces = {f"shop={k}/0": rows.drop(columns="shop") for k, rows in frame.groupby("shop")}
    for name, rows in pieces.items():
        (path := folder / f"{name}{suffix}").parent.mkdir(exist_ok=True)
        (rows.to_parquet if suffix == ".parquet" else rows.to_csv)(path, index=False)
    (folder / "_SUCCESS").touch(), (folder / ".1.crc").write_bytes(b"\0\1")
    source = {"pattern": folder / f"*{suffix}", "list": sorted(folder.glob(f"*{suffix}"))}.get(
        form, folder
    )
    expected = objective(fitted, table(frame)["data"]["path"])
    assert objective(fitted, source, stream=form == "streamed") == pytest.approx(expected, rel=1e-9)


def test_parts_are_named_in_messages_and_predictions(frame, train, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for name, rows in (("a", frame[:150]), ("b", frame[150:])):
        rows.to_csv(folder / f"{name}.csv", index=False)
    run = train(config := {"data": {"path": folder, "target": "churn"}})
    last = pd.read_csv(run.folder / "predictions.csv").iloc[-1]
    assert pd.read_csv(last.file).id[last.row - 2] == last.id
    predict_file(run, folder, tmp_path / "out.csv", print)
    assert pd.read_csv(tmp_path / "out.csv").id.equals(frame.id)
    for rows, message in (
        (frame[:9].assign(age=["#DIV/0!"] + [1] * 8), r"c\.csv, row 2: column"),
        (frame[:9].drop(columns="age"), r"c\.csv: it lacks age"),
    ):
        rows.to_csv(folder / "c.csv", index=False)
        with pytest.raises(logreg.DataError, match=message):
            train(config)


PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", True),
}


def arff(rows, path):
    head = "@relation r\n@attribute income real\n@attribute age real\n@attribute shop {S1,S2,S3}\n"
    body = rows.to_csv(index=False, header=False, na_rep="?")
    path.write_text(f"{head}@attribute churn {{No,Yes}}\n@data\n{body}")


def spss(rows, path):
    coded, labels = (
        rows.assign(shop=rows.shop.str[1].astype(float)),
        {"shop": {k: f"S{k}" for k in (1, 2, 3)}},
    )
    pyreadstat.write_sav(coded, path, variable_value_labels=labels)


WRITERS = {
    ".jsonl": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    ".jsonl.zip": lambda rows, path: rows.to_json(path, orient="records", lines=True),
    ".csv.zip": lambda rows, path: rows.to_csv(path, index=False),
    ".dta": lambda rows, path: rows.astype({"shop": "category"}).to_stata(path, write_index=False),
    ".sav": spss,
    ".xpt": pyreadstat.write_xport,
    ".arff": arff,
} | {
    f".csv.{name}": lambda rows, path, pack=pack: path.write_bytes(
        pack(rows.to_csv(index=False).encode())
    )
    for name, pack in PACKERS.items()
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_model_of_csv_and_is_refused_when_cut(
    suffix, frame, table, fitted, new_path
):
    rows = frame.assign(shop=[f"S{k % 3 + 1}" for k in range(400)])[
        ["income", "age", "shop", "churn"]
    ]
    WRITERS[suffix](rows, path := new_path(suffix))
    assert objective(fitted, path) == pytest.approx(objective(fitted, table(rows)["data"]["path"]))
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(logreg.DataError, match=path.name):
        objective(fitted, path)


def test_a_file_that_is_no_table_is_named_for_what_it_is(new_path, fitted):
    with sqlite3.connect(database := new_path(".db")) as connection:
        connection.execute("CREATE TABLE t (x)")
    Image.new("L", (9, 9)).save(picture := new_path(".dat"), "PNG")
    (pickled := new_path(".pkl")).write_bytes(pickle.dumps(np.eye(9)))
    for path, name in (
        (database, "SQLite"),
        (picture, "Portable Network"),
        (pickled, "not a table"),
    ):
        with pytest.raises(logreg.DataError, match=name):
            objective(fitted, path)


def test_an_archive_that_expands_too_far_is_refused(new_path, fitted, monkeypatch):
    monkeypatch.setattr("logreg.data.files.ALWAYS_UNPACKED", 0)
    (path := new_path(".csv.xz")).write_bytes(lzma.compress(b"x,churn\n" + b"1,0\n" * 10**6))
    with pytest.raises(logreg.DataError, match="expands more than 500 times"):
        objective(fitted, path)


@pytest.mark.parametrize("heading", [None, "", "label\n"])
def test_an_npy_file_beside_its_labels_is_the_npz_file(heading, arrays, fitted, tmp_path):
    (X, y), labels = blobs(), tmp_path / ("y.npy" if heading is None else "y.txt")
    np.save(tmp_path / "x.npy", X)
    np.save(labels, y) if heading is None else labels.write_text(
        heading + "\n".join(map(str, y)) + "\n \n\n"
    )
    found = fitted({"data": {"path": tmp_path / "x.npy", "labels": labels, "test": 0}}, FIXED)
    assert found.objective == fitted(arrays(X, y), FIXED).objective


@pytest.fixture
def pictures(tmp_path):
    rng = np.random.default_rng(0)
    for split, count in (("train", 30), ("test", 6)):
        for number in range(count):
            (folder := tmp_path / "pictures" / split / ["left", "top"][number % 2]).mkdir(
                parents=True, exist_ok=True
            )
            pixels = rng.integers(0, 100, (8, 12), np.uint8)
            pixels[(slice(None), slice(4)) if folder.name == "left" else slice(3)] += 150
            Image.fromarray(pixels).save(folder / f"{number}.png")
    return tmp_path / "pictures"


def test_a_folder_of_images_trains_and_any_image_is_scored(pictures, train, tmp_path):
    run = train({"data": {"path": pictures}})
    assert run.metrics["rows"] == {"train": 30, "test": 6} and run.metrics["test"]["accuracy"] == 1
    assert run.evaluate(pictures / "test")["log_loss"] == pytest.approx(
        run.metrics["test"]["log_loss"]
    )
    Image.open(pictures / "test/top/1.png").resize((300, 200)).convert("RGB").save(
        photo := tmp_path / "a.jpg"
    )
    predict_file(run, (photo, pictures / "test/left"), out := tmp_path / "out.csv", print)
    scores = pd.read_csv(out)
    assert scores.prediction.tolist() == ["top"] + ["left"] * 3 and scores.file[0] == str(photo)


def test_helper_processes_decode_the_same_pixels(pictures, monkeypatch):
    alone = images.read_images(files := images.image_files(pictures), (9, 7, 3))
    monkeypatch.setattr(images, "BYTES_A_PROCESS", 1)
    np.testing.assert_array_equal(images.read_images(files, (9, 7, 3)), alone)


def test_a_broken_or_huge_image_is_named(pictures, train):
    (path := pictures / "train/top/bad.png").write_bytes(b"\x89PNG nothing")
    with pytest.raises(logreg.DataError, match=r"bad\.png: cannot read it"):
        train({"data": {"path": pictures}})
    with pytest.raises(logreg.DataError, match=r"bad\.heic: logreg cannot read this kind"):
        train({"data": {"path": path.rename(path.with_suffix(".heic")).parents[2]}})
    path.with_suffix(".heic").unlink()
    Image.new("1", (9000, 9000)).save(path)
    with pytest.raises(logreg.DataError, match=r"bad\.png: the limit"):
        train({"data": {"path": pictures}})


def test_a_test_file_in_the_training_folder_is_not_trained_on(customers, prepared_of, tmp_path):
    for name, rows in (("a", customers[:100]), ("b", customers[100:220]), ("c", customers[220:])):
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    dataset = prepared_of({"data": {"path": tmp_path, "test_path": tmp_path / "c.csv"}}).dataset
    assert (len(dataset.train), len(dataset.test)) == (220, 80)


def test_types_that_only_pandas_has_train_as_their_plain_forms(customers, new_path):
    bands, months = pd.cut(customers.age, [17, 30, 50, 80]), customers.joined.dt.to_period("M")
    own = customers.assign(age=bands, joined=months, income=pd.arrays.SparseArray(customers.income))
    plain = customers.assign(age=bands.astype(str), joined=months.dt.to_timestamp())
    first, second = (logreg.train(data=rows, out=new_path()) for rows in (own, plain))
    np.testing.assert_allclose(first.predict_proba(own), second.predict_proba(plain), atol=1e-6)
