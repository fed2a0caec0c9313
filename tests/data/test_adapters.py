import gzip
import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

import logreg
from logreg import ConfigError, DataError
from logreg.data.adapters.libsvm import read_svmlight
from logreg.data.files import BUNDLED
from tests.samples import blobs


def idx_bytes(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def test_bundled_mnist_is_the_original():
    credits = (BUNDLED / "README.md").read_text()
    for name, array in np.load(BUNDLED / "mnist.npz").items():
        row = next(line for line in credits.splitlines() if line.startswith(f"| `{name}`"))
        assert hashlib.md5(idx_bytes(array)).hexdigest() in row


def test_idx_files_plain_gzipped_and_cut_short(tmp_path, prepared_of):
    images = np.random.default_rng(0).integers(0, 256, (20, 3, 4), np.uint8)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx_bytes(images)))
    (labels := tmp_path / "train-labels-idx1-ubyte").write_bytes(
        idx_bytes(np.arange(20, dtype="u1") % 2)
    )
    prepared = prepared_of({"data": {"path": tmp_path, "test": 0}})
    np.testing.assert_allclose(prepared.train.matrix.dense(float), images.reshape(20, 12) / 255)
    labels.write_bytes(labels.read_bytes()[:-1])
    with pytest.raises(DataError, match="cut short"):
        prepared_of({"data": {"path": tmp_path}})


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.ones((4, 2)), [1, 1, 1, 1], "Two classes are needed"),
        (np.ones((40, 2)), np.linspace(0, 1, 40), "continuous"),
        (np.ones((2, 2)), [[1, 0], [1, 1]], "row 1: a one-hot label"),
        (np.ones((3, 2)), [0, 1], "3 rows but 2 labels"),
        ([[1, 2], [3, np.inf]], [0, 1], "row 1: it holds NaN or infinity"),
        (np.array([[{}], [{}]]), [0, 1], "pickle"),
        (np.ones((5000, 1)), np.arange(5000) // 2, "limit is 2,000 classes"),
    ],
)
def test_bad_arrays_are_refused(X, y, message, arrays, prepared_of):
    with pytest.raises(DataError, match=message):
        prepared_of(arrays(X, y))


@pytest.mark.parametrize(
    ("spell", "classes"),
    [
        (lambda y: y + 1, [1, 2]),
        (lambda y: 2.0 * y - 1, [-1, 1]),
        (lambda y: np.array([9, 10])[y], [9, 10]),
        (lambda y: np.array(["no", "yes"])[y], ["no", "yes"]),
        (lambda y: y > 0, [False, True]),
        (lambda y: np.eye(2)[y], [0, 1]),
        (lambda y: y[:, None], [0, 1]),
    ],
)
def test_every_spelling_of_labels_gives_the_same_model(spell, classes, arrays, fitted):
    X, y = blobs(classes=2)
    plain, spelt = (fitted(arrays(X, labels)).predictor for labels in (y, spell(y)))
    assert np.array_equal(plain.coefficients, spelt.coefficients)
    assert spelt.classes.values == classes


def test_the_positive_class_can_be_the_first(arrays, fitted):
    X, y = blobs(classes=2)
    first, second = (fitted(arrays(X, y, positive=p), {"loss.l2": 0.1}).predictor for p in (0, 1))
    np.testing.assert_allclose(first.coefficients, -second.coefficients, atol=1e-9)
    np.testing.assert_allclose(first.log_probabilities(X), second.log_probabilities(X), atol=1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.kind": "sigmoid"}, "there are 3"),
        ({"loss.class_weight": {7: 2}}, '"7" does not occur'),
    ],
)
def test_settings_that_contradict_the_labels_are_refused(settings, message, arrays, prepared_of):
    with pytest.raises(ConfigError, match=message):
        prepared_of(arrays(*blobs()), settings)


def test_an_error_in_a_loader_names_its_line(tmp_path, prepared_of):
    (tmp_path / "mine.py").write_text("def load_data():\n    return 1 / 0\n")
    with pytest.raises(DataError, match=r"mine\.py:2: ZeroDivisionError"):
        prepared_of({"data": {"loader": f"{tmp_path}/mine.py:load_data"}})


@pytest.mark.parametrize(("line", "row"), [("1 1:2\n", [2, 0, 0]), ("1 2:5 9:1\n", [0, 5, 0])])
def test_svmlight_test_files_may_be_narrower_or_wider(line, row, table, prepared_of):
    test = table(line, ".svm")["data"]["path"]
    config = table("+1 1:1 3:1\r-1 2:1\r", ".svm", test=None, test_path=test)
    assert prepared_of(config).matrices["test"].values.toarray().tolist() == [row]
    with pytest.raises(DataError, match="line 2"):
        prepared_of(table("1 1:1\n0 1:x\n1 1:1\n", ".svm"))


def test_a_missing_file_is_fetched_and_checked(tmp_path, prepared_of):
    (tmp_path / "served.csv").write_bytes(content := b"1.5,0\n2.5,1\n3.5,0\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    data = {
        "path": tmp_path / "data/a.csv",
        "sha256": hashlib.sha256(content).hexdigest(),
        "test": 0,
    }
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        data["url"] = f"http://127.0.0.1:{server.server_port}/served.csv"
        with pytest.raises(DataError, match="does not match"):
            prepared_of({"data": data | {"sha256": "0" * 64}})
        assert len(prepared_of({"data": data}).dataset.train) == 3
        server.shutdown()
    with pytest.raises(DataError, match=r"b\.csv is needed.*Put the file at .*data\.path="):
        prepared_of({"data": data | {"path": tmp_path / "b.csv"}})


@given(seed=st.integers(0, 999), gap=st.sampled_from([" ", "\t", "  "]), extras=st.booleans())
def test_svmlight_reads_as_scikit_learn_reads_it(seed, gap, extras, new_path):
    rng, lines = np.random.default_rng(seed), ["# made for a test", ""]
    for row in range(30):
        indices = np.sort(rng.choice(50, rng.integers(0, 6), replace=False))
        entries = [f"{index}:{rng.normal() * 10.0 ** rng.integers(-9, 9):+}" for index in indices]
        words = [rng.choice(["+1", "-1", "2.0"]), *[f"qid:{row}"] * extras, *entries]
        lines.append(gap.join(words) + " # a note: é" * extras)
    (path := new_path(".svm")).write_text("\n".join(lines))
    (values, labels), expected = read_svmlight(path), load_svmlight_file(path, zero_based=True)
    np.testing.assert_array_equal(values.toarray(), expected[0].toarray())
    np.testing.assert_array_equal(labels, expected[1])


@pytest.mark.parametrize(
    "line", ["1 2:1 1:1", "1 1:1 1:2", "1 3", "a 1:1", "1 1:2:3", "1 -1:1", "1:1"]
)
def test_a_bad_svmlight_line_is_refused_with_its_number(line, new_path):
    (path := new_path(".svm")).write_text(f"0 1:1\n1 2:1\n{line}\n0 1:2\n")
    with pytest.raises(logreg.DataError, match="line 3"):
        read_svmlight(path)


def test_columns_that_no_svmlight_row_uses_cost_nothing(table, train, new_path):
    indices = np.random.default_rng(0).choice(19_000_000, 30, replace=False) + 1
    lines = [f"{row % 2} {indices[row % 30]}:1 19500000:{row}" for row in range(200)]
    config = table("\n".join(lines), ".svm")
    run = train(config, {"features.scale": "standard"})
    terms = pd.read_csv(run.folder / "coefficients.csv").term
    assert set(terms) == {"intercept", "x19500000", *(f"x{index}" for index in indices)}
    assert logreg.load(run.folder).evaluate(config["data"]["path"])["accuracy"] == 1
