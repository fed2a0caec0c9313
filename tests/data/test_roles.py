"""Declared types, codes and identifiers, and what is said of a column that is lost."""

import io
import uuid
import warnings

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from logreg import DataError, DataWarning
from logreg.experiment.assess import assess_data
from logreg.reporting import attention

ROWS = 400


def roles(prepared):
    return prepared.dataset.source.table.roles


def told(prepared):
    return " ".join(attention.of_data(assess_data(prepared)))


def test_parquets_own_types_win(rng, labelled, table, prepared_of):
    waits = pd.to_timedelta(rng.integers(0, 900, ROWS), "ms")
    frame = labelled(
        rng.random(ROWS),
        region=pd.Categorical(rng.integers(0, 5, ROWS)),
        wait=waits,
        band=pd.cut(rng.random(ROWS), 3).astype(object),
    )
    frame = frame.astype({"band": "interval"}).set_axis(rng.permutation(10 * ROWS)[:ROWS])
    prepared = prepared_of(table(frame.to_parquet(), ".parquet"))
    assert prepared.dataset.source.table.target == "y" and not told(prepared)
    assert [*roles(prepared).values()] == [
        *("categorical", "numeric", "categorical", "numeric", "identifier")
    ]
    np.testing.assert_allclose(prepared.dataset.train.inputs["wait"], waits.total_seconds())


def test_a_uuid_is_an_identifier(rng, table, prepared_of):
    keys = pa.array([uuid.UUID(int=number).bytes for number in range(ROWS)], pa.uuid())
    columns = {
        "key": keys,
        "nothing": pa.nulls(ROWS),
        "x": rng.random(ROWS),
        "y": rng.integers(0, 2, ROWS),
    }
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    inputs = prepared_of(table(file.getvalue(), ".parquet")).dataset.train.inputs
    assert inputs["key"][3].as_py() == str(uuid.UUID(int=3))


def test_an_index_saved_in_a_csv_file_is_no_feature(rng, labelled, table, prepared_of):
    frame = labelled(rng.random(ROWS)).set_axis(rng.integers(0, 300, ROWS))
    assert prepared_of(table(frame.to_csv())).encoder.names() == ["x"]


def test_a_hidden_sheet_is_passed_over(customers, table, prepared_of):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, customers), (book.create_sheet("shown"), customers[:100])):
        for row in (list(rows), *rows.itertuples(index=False)):
            sheet.append(row)
    book.worksheets[0].sheet_state = "hidden"
    book.active = 1
    book.save(file := io.BytesIO())
    assert len(prepared_of(table(file.getvalue(), ".xlsx", target="churn")).dataset.train) == 100


def test_long_ids_keep_every_digit(rng, labelled, table, train, scores):
    ids = 1234567890123456789 + np.arange(ROWS)
    run = train(table(labelled(ids - ids[0], order_id=ids)))
    assert run.metrics["features"] == 1
    assert scores(run, f"order_id,x\n{ids[1]},0\n").order_id[0] == str(ids[1])


def test_a_blank_among_long_ids_changes_no_other_row(rng, labelled, table, train):
    shops = 2**62 + rng.integers(0, 8, ROWS)
    run = train(table(labelled(shops % 2, shop_id=shops)))
    records = [{"shop_id": 2**62 + number, "x": 0} for number in range(4)]
    alone = run.predict_proba(records)
    assert run.predict(records).tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(run.predict_proba([*records, {"shop_id": None, "x": 0}])[:4], alone)


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *((name, "categorical") for name in ("store_id", "zip", "ProductCode", "ad_id")),
        *((name, "numeric") for name in ("lines of code", "paid", "rooms")),
    ],
)
def test_whole_numbers_that_repeat_are_levels_under_a_codes_name(
    name, role, rng, labelled, table, prepared_of
):
    numbers = rng.integers(10_000, 10_040, ROWS)
    assert roles(prepared_of(table(labelled(numbers % 2, **{name: numbers}))))[name] == role


def test_spellings_fold_and_codes_do_not(rng, labelled, table, prepared_of):
    frame = labelled(
        rng.random(ROWS),
        kind=rng.choice(["Type 1", "TYPE 1", "Type 2"], ROWS),
        store_id=rng.choice(["kxqa", "KXQA", "kXqa"], ROWS),
        version=rng.choice(["1.1", "1.10", "7", "7.0"], ROWS),
        floor=rng.choice(["7", "7.0", "8"], ROWS),
    )
    prepared = prepared_of(table(frame), {"features.categorical": ["version", "floor"]})
    counts = pd.Series([term.split("=")[0] for term in prepared.encoder.names()]).value_counts()
    assert counts[["kind", "store_id", "version", "floor"]].tolist() == [2, 3, 4, 2]


def test_a_new_cell_may_match_the_only_level_that_it_could_be(rng, labelled, table, train):
    codes = rng.choice(["007", "042", "0042"], ROWS)
    run = train(table(labelled(codes == "007", code=codes)))
    with warnings.catch_warnings(action="error"):
        same = run.predict_proba({"code": [7, "007"], "x": [0, 0]})
    assert same[0, 1] == same[1, 1]
    with pytest.warns(DataWarning, match=r"unseen.*code \(1\)") as caught:
        run.predict({"code": 42, "x": 0})
    assert caught[0].filename == __file__


def test_the_level_none_survives_pandas(rng, labelled, table, train, scores):
    pools = rng.choice(["None", "Small", "Large"], ROWS)
    text = labelled(pools == "None", pool=pools).to_csv(index=False)
    run = train(table(text))
    np.testing.assert_allclose(
        run.predict_proba(pd.read_csv(io.StringIO(text)))[:, 1], scores(run, text).p_1
    )


def test_labels_keep_their_digits_and_merged_ones_are_listed(rng, table, prepared_of):
    frame = pd.DataFrame({"x": rng.random(ROWS), "y": np.resize(["042", "0042", "a", "A "], ROWS)})
    prepared = prepared_of(table(frame.replace({"a": "cat", "A ": "CAT"})))
    assert prepared.classes.names == ("0042", "042", "cat") and '"CAT" as "cat"' in told(prepared)


def test_the_label_na_is_a_class_or_is_asked_about(rng, table, prepared_of):
    def classes(labels, **data):
        frame = pd.DataFrame({"x": rng.random(ROWS), "y": np.resize(labels, ROWS)})
        return len(prepared_of(table(frame, **data)).classes)

    assert classes(["EMEA", "APAC", "LATAM", "NA"]) == 4
    with pytest.raises(DataError, match=r"data\.label_map"):
        classes(["Europe", "Asia", "NA"])
    assert [classes(["Europe", "Asia", "NA"], label_map={"NA": to}) for to in ("NA", "")] == [3, 2]


def test_short_varied_phrases_are_text(rng, labelled, table, prepared_of):
    words = [f"{a}{b}ing" for a in "bcdfg" for b in ("ak", "el", "ip", "ot", "um", "ar")]
    queries = [" ".join(rng.choice(words, 2)) for _ in range(ROWS)]
    assert roles(prepared_of(table(labelled(rng.random(ROWS), query=queries))))["query"] == "text"


LOST = {
    "price index": (lambda rng: rng.permutation(90_000)[:ROWS], "features.numeric"),
    "pressure": (
        lambda rng: [f"{a}/{b}" for a, b in rng.integers(60, 180, (ROWS, 2))],
        "mostly digits",
    ),
    "visitor": (lambda rng: [f"v{k}" for k in rng.integers(0, 3 * ROWS, ROWS)], "pooled"),
}


@pytest.mark.parametrize("name", LOST)
def test_a_column_that_is_dropped_or_flattened_is_flagged(name, rng, labelled, table, prepared_of):
    cells, phrase = LOST[name]
    config = table(labelled(rng.random(ROWS), **{name: cells(rng)}))
    assert f'"{name}"' in (sentence := told(prepared_of(config))) and phrase in sentence
    assert not told(prepared_of(config, {"features.ignore": name}))


def test_python_warns_of_a_model_that_is_no_better_than_the_baseline(rng, table, train):
    frame = pd.DataFrame({"x": rng.random(ROWS), "y": rng.integers(0, 2, ROWS)})
    with pytest.warns(DataWarning, match="no better than the baseline"):
        assert len(train(table(frame, test=0.2)).metrics["attention"]) == 1


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("telco/Telco-Customer-Churn.csv", "Churn"),
        ("adult/adult.data", -1),
        ("bank/bank.csv", "y"),
        ("penguins", None),
        ("customers", "churn"),
    ],
)
def test_ordinary_tables_raise_no_alarm(name, target, public, customers, table, train):
    if name == "penguins":
        config = {"data": {"adapter": name}}
    elif name == "customers":
        config = table(customers, test=0.2)
    else:
        config = {"data": {"path": public(name), "target": target}}
    with warnings.catch_warnings(action="error", category=DataWarning):
        assert train(config).metrics["attention"] == []
