import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import logreg
from logreg.data.copies import find_copies
from logreg.data.tables.frame import Frame
from logreg.experiment.assess import assess_data
from logreg.reporting import attention


@pytest.fixture
def thrice(rng):
    X = rng.normal(size=(200, 100))
    y = (X[:, 0] + rng.logistic(size=200) > 0) * 1
    order = rng.permutation(600) % 200
    return X[order], y[order], order


@pytest.mark.parametrize("kind", ["array", "table", "streamed"])
def test_copies_stay_together_in_splits_and_folds(kind, thrice, arrays, table, prepared_of, train):
    X, y, originals = thrice
    frame = pd.DataFrame(X).add_prefix("x").assign(id=[f"r{i}" for i in range(600)], y=y)
    config = arrays(X, y) if kind == "array" else table(frame, stream=kind == "streamed")
    config["data"] |= {"test": 0.2, "validation": 0.1}
    prepared, first = prepared_of(config), 0 if kind == "array" else 2
    members = [set(originals[rows.numbers - first]) for rows in prepared.dataset.splits.values()]
    assert sum(map(len, members)) == 200
    own = originals[prepared.dataset.train.numbers - first]
    assert all(
        not set(own[fit]) & set(own[held]) for fit, held in prepared.dataset.train.folds(5, 0)
    )
    metrics = train(config).metrics
    assert metrics["test"]["log_loss"] < 0.75 and metrics["test"]["roc_auc"] < 0.85
    assert "Duplicates" in metrics["attention"][0]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_copies_are_those_that_numpy_finds(form, thrice):
    X, y, _ = thrice
    X = np.where(np.abs(X) > 1, X.round(), 0)
    _, first, kinds = np.unique(X, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(find_copies([form(X[:250]), form(X[250:])], y), first[kinds])


def test_texts_that_only_begin_alike_are_no_copies(rng):
    endings = rng.integers(0, 3000, 2000)
    texts = [f"{ending % 50} {'and so on ' * 3}{ending}" for ending in endings]
    _, first, kinds = np.unique(texts, return_index=True, return_inverse=True)
    frame = Frame({"text": pa.chunked_array([texts])}, 2000)
    np.testing.assert_array_equal(find_copies([frame], endings % 2, ["text"]), first[kinds])


def test_the_estimators_auto_is_not_flattered_by_copies(rng):
    X, y = rng.normal(size=(400, 300)), rng.integers(0, 2, 400)
    assert logreg.LogisticRegression().fit(np.tile(X, (3, 1)), np.tile(y, 3)).l2_ > 0.1


@pytest.mark.parametrize("label", ["noisy", "determined"])
def test_rows_that_repeat_by_nature_are_ordinary(label, rng, table, prepared_of):
    def visits(rows):
        frame = pd.DataFrame({name: rng.integers(0, 6, rows) for name in "abcd"})
        noise = rng.logistic(size=rows) * (label == "noisy")
        return ("L" + frame.astype(str)).assign(y=(frame.a - frame.b + noise > 0) * 1)

    config = table(visits(1000), test_path=table(visits(500))["data"]["path"])
    del config["data"]["test"]
    prepared = prepared_of(config)
    assert prepared.dataset.train.copies is None and not list(
        attention.of_data(assess_data(prepared))
    )


def test_copies_in_a_test_file_are_counted(customers, table, prepared_of):
    config = table(customers[:250], test_path=table(customers[230:].iloc[:, ::-1])["data"]["path"])
    del config["data"]["test"]
    assert "Duplicates: 20 of the test rows" in " ".join(
        attention.of_data(assess_data(prepared_of(config)))
    )


def test_groups_that_share_a_copy_are_one(customers, table, prepared_of):
    frame = pd.concat([customers, customers[:60]], ignore_index=True)
    prepared = prepared_of(
        table(frame.assign(home=frame.index // 2), target="churn", group="home", test=0.3)
    )
    train, test = prepared.dataset.train, prepared.dataset.test
    assert not set(train.copies) & set(test.copies) and not set(train.groups) & set(test.groups)


@pytest.mark.parametrize("spellings", [("p{}", "P{} "), ("{}", "{}.0"), ("{}", "00{}")])
def test_a_group_is_one_however_it_is_spelt(spellings, rng, customers, table, prepared_of):
    homes = [rng.choice(spellings).format(number // 6) for number in range(300)]
    prepared = prepared_of(table(customers.assign(home=homes), target="churn", group="home"))
    assert len(set(prepared.dataset.train.groups)) == 50
