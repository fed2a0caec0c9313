"""Workers that each read their own parts, against one that reads them all. Threads stand in."""

import threading
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import logreg
from logreg.data.tables import consensus, divided, sources
from logreg.strategies import Devices
from tests.samples import in_parts, smooth_rows
from tests.teams import in_team

ROWS = 700
pytestmark = pytest.mark.filterwarnings("ignore::logreg.DataWarning")


@pytest.fixture
def together(monkeypatch, new_path):
    """Each worker's run, or its error."""
    local = threading.local()

    def started(*_):
        replicas = SimpleNamespace(team=local.team, count=1)
        return nullcontext(Devices(replicas=replicas))

    monkeypatch.setattr(consensus, "LEAST_ROWS", 90)
    for module in ("runner", "experiment.readers"):
        monkeypatch.setattr(f"logreg.{module}.start_strategy", started)
    monkeypatch.setattr("logreg.runner.is_chief", lambda _: local.team.is_chief)

    def train(size, config, last_only=None):
        out = new_path()

        def work(team):
            local.team = team
            try:
                own = (last_only or {}) if team.index == size - 1 else {}
                return logreg.train(config, {"strategy": "multi_worker"} | own, out=out)
            except logreg.DataError as error:
                return error

        return in_team(size, work)

    return train


def awkward_table(seed=0):
    rng, position = np.random.default_rng(seed), np.arange(ROWS)
    x, words = rng.normal(size=ROWS), np.array(["red", "green", "blue", "dark", "pale", "sea"])
    score = x + np.sin(3 * x) + rng.logistic(size=ROWS)
    return pd.DataFrame(
        {
            "id": [f"C{k:04}" for k in position],
            "key": rng.permutation(ROWS),
            "visitor": [f"V{k % 330}" for k in position],
            "x": np.where(position % 50, x.round(4), np.nan),
            "far": (1e9 + rng.normal(size=ROWS)).round(2),
            "price": [f"${k + rng.integers(99)}" for k in position],
            "late": np.where(position > 620, rng.integers(0, 9, ROWS), np.nan),
            "city": np.where(position > 680, "Lima", rng.choice(["Oslo", "Rome", "None"], ROWS)),
            "day": (pd.Timestamp("2001-01-01") + pd.to_timedelta(9 * position, "D")).astype(str),
            "note": [" ".join(rng.choice(words, 6)) for _ in position],
            "share": rng.uniform(0.1, 1, ROWS).round(3),
            "w": rng.integers(0, 4, ROWS),
            "y": np.where(position > 690, "rare", np.where(score > 0, "yes", "no")),
        }
    )


def assert_same_run(run, expected):
    for name in ("classes", "rows", "features", "fingerprints", "attention"):
        assert run.metrics[name] == expected.metrics[name]
    assert run.metrics["fit"]["objective"] == pytest.approx(expected.metrics["fit"]["objective"])
    for split in {"train", "test", "validation", "cross_validation"} & set(expected.metrics):
        assert run.metrics[split] == pytest.approx(expected.metrics[split], abs=2e-3)
    assert run.predictor.encoder.table == expected.predictor.encoder.table
    assert run.predictor.encoder.names() == expected.predictor.encoder.names()
    np.testing.assert_allclose(run.predictor.means, expected.predictor.means, atol=1e-6)
    for name in ("predictions.csv", "terms.csv"):
        tables = (pd.read_csv(each.folder / name) for each in (run, expected))
        pd.testing.assert_frame_equal(*tables, atol=2e-3)


TWO = {"label_map": {"rare": "no"}}
CASES = {
    "defaults": (3, {}),
    "a worker with none": (
        6,
        {"data": {"weight": "share", "stream": True}, "features": {"polynomial": 2}},
    ),
    "groups, weights and validation": (
        2,
        {
            "data": TWO | {"group": "visitor", "weight": "w", "validation": 0.2},
            "features": {"scale": "none", "missing": "drop", "ignore": ["late", "note"]},
            "evaluation": {"by": ["city"], "threshold": "f1"},
        },
    ),
    "time, curves and folds": (
        2,
        {
            "data": TWO | {"time": "day", "weight": "w", "weight_kind": "frequency"},
            "features": {"curves": True, "pairs": True, "use": ["x", "city", "price"]},
            "evaluation": {"folds": 2},
        },
    ),
    "a formula": (
        3,
        {"data": TWO, "features": {"formula": "y ~ ns(x, 3) * city + offset(w)"}},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_any_number_of_workers_gives_the_run_of_one(name, together, new_path):
    (size, config), suffix = CASES[name], ".parquet" if "formula" in name else ".csv.gz"
    data = {"path": in_parts(awkward_table(), new_path(), suffix), "target": "y"}
    config = config | {"data": data | config.get("data", {})}
    (alone,), (chief, *others) = together(1, config), together(size, config)
    assert_same_run(chief, alone)
    assert all(other.metrics["train"] == chief.metrics["train"] for other in others)


def test_workers_make_the_span_of_wide_rows_together(together, new_path):
    X, y = smooth_rows(120, 420, 2)
    frame = pd.DataFrame({"pixels": list(X), "y": y})
    path = in_parts(frame, new_path(), ".parquet", cuts=(0, 50, 120))
    config = {"data": {"path": path, "target": "y", "test": 0, "stream": True}}
    (alone,), (chief, *_) = together(1, config), together(3, config)
    assert alone.metrics["fit"]["iterations"] == 1
    assert chief.metrics["fit"]["objective"] == pytest.approx(alone.metrics["fit"]["objective"])


def test_copies_stay_together_across_workers_and_held_out_parts_are_divided(together, new_path):
    frame = awkward_table()[["x", "far", "city", "y"]].iloc[np.arange(ROWS) % 500]
    test = in_parts(awkward_table(1)[:680], new_path(), cuts=(0, 300, 680))
    data = {"path": in_parts(frame, new_path()), "test_path": test, "validation": 0.2}
    (alone,), (chief, _) = (together(size, {"data": data}) for size in (1, 2))
    assert_same_run(chief, alone)


def test_a_worker_reads_only_its_row_groups_and_keeps_plain_columns(
    together, new_path, monkeypatch
):
    frame, read, fetched = awkward_table()[["x", "key", "city", "day", "y"]], [], set()
    frame.to_parquet(path := new_path(".parquet"), row_group_size=175)
    (alone,) = together(1, config := {"data": {"path": path}})
    chunks, column = sources.READERS[".parquet"], divided.DividedTable.column

    def counted(*arguments):
        read.append(sum(map(len, found := list(chunks(*arguments)))))
        return iter(found)

    monkeypatch.setitem(sources.READERS, ".parquet", counted)
    monkeypatch.setattr(
        divided.DividedTable, "column", lambda *a, **k: fetched.add(a[1]) or column(*a, **k)
    )
    assert_same_run(together(2, config)[0], alone)
    assert (read, fetched) == ([350, 350], {"key"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda part: part.drop(columns="x"), "part3.csv: it lacks x"),
        (lambda part: part.assign(x=[*part.x[:-1], "n.a."]), 'part3.csv, row 101: column "x"'),
    ],
)
def test_all_workers_name_the_part_that_one_of_them_refuses(damage, message, together, new_path):
    folder = in_parts(awkward_table(), new_path())
    damage(awkward_table()[600:]).to_csv(folder / "part3.csv", index=False)
    assert all(message in str(error) for error in together(3, {"data": {"path": folder}}))


@pytest.mark.parametrize(
    ("shared", "other"),
    [({}, {"data.test": 0.3}), ({}, {"loss.l2": 0}), ({"loss.l2": 0}, {"features.scale": "none"})],
)
def test_workers_with_other_settings_are_refused(shared, other, together, new_path):
    config = {"data": {"path": in_parts(awkward_table()[["x", "y"]], new_path())}} | shared
    assert all("worker 1 differs" in str(error) for error in together(2, config, other))


def test_workers_with_other_files_are_refused(together, new_path):
    mine, yours = (in_parts(awkward_table(seed)[["x", "y"]], new_path()) for seed in (0, 1))
    errors = together(2, {"data": {"path": mine}}, {"data.path": yours})
    assert all("files that worker 1 finds differ" in str(error) for error in errors)


def test_what_cannot_be_divided_says_so(together, new_path, table):
    frame = awkward_table()[["x", "y"]]
    parts = {"data": {"path": in_parts(frame, new_path())}, "loss": {"l2": 0}}
    for config, words in ((table(frame), "reads all of it"), (parts, "need all rows")):
        assert words in (together(2, config)[0].folder / "report.html").read_text()
