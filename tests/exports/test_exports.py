"""Exports, run by the systems that they are for."""

import getpass
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
import psycopg
import pytest
import sqlglot

import logreg
from logreg.commands import export as exporting
from logreg.commands.export import Request, export
from logreg.commands.predict import predict_file
from tests.samples import blobs, shoppers

ODD_NAME = 'it\'s "a" \\ --; %s'
LEVELS = ["Oslo", "OSLO", "Zürich", "ZÜRICH", "New  York", "x'); DROP TABLE t; --", "back\\", None]
FEATURES = [
    {},
    {"polynomial": 2, "scale": "none"},
    {"curves": True, "pairs": "auto"},
    {"formula": f"ns(x, 3)*`{ODD_NAME}` + log(z):store_id + bins(x, 3):poly(z, 2) + joined"},
    {"formula": f"`{ODD_NAME}`:store_id + ns(joined, 2) + bins(sqrt(z), [1]):log1p(z) + at"},
]


def rows_of(count, classes, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"id": [f"C{k}" for k in range(count)], "x": rng.normal(1e6, 9, count).round(1)}
    )
    frame["z"], frame[ODD_NAME] = (
        rng.lognormal(size=count),
        rng.choice(np.array(LEVELS, object), count),
    )
    frame["store_id"], frame["flag"] = rng.integers(1, 4, count), rng.random(count) < 0.5
    frame["joined"] = pd.Timestamp("1968-01-01") + pd.to_timedelta(
        rng.integers(0, 2 * 10**8, count), "s"
    )
    frame["at"] = frame.joined.dt.floor("min").dt.time
    signal = 3 * np.cos(frame.x / 4) + 4 * (frame.flag == (frame.z > 1)) + (frame.store_id == 2) - 2
    frame["y"] = np.array(["a'", "B", "c"])[
        np.digitize(signal + rng.logistic(size=count), [0, 2][: classes - 1])
    ]
    return frame.assign(
        **{name: frame[name].mask(rng.random(count) < 0.05) for name in ("x", "joined")}
    )


def new_rows(classes, seed):
    frame = rows_of(150, classes, seed + 1)
    frame.loc[:9, ODD_NAME], frame.loc[10:19, ODD_NAME] = "Rome", " oSLo "
    frame.loc[5:14, "store_id"], frame.loc[20:24, "z"], frame.loc[25, "x"] = 9, np.nan, 1e6 + 900
    return frame


def exported(run, path, *request):
    export(run, Request(*request), path)
    return path


def predicted(run, frame, path):
    frame.to_csv(path, index=False)
    predict_file(run, path, out := path.with_suffix(".out"), [].append)
    return pd.read_csv(out)


def in_duckdb(query, t):
    return duckdb.sql(query).df()


def in_sqlite(query, frame):
    frame.to_sql("t", database := sqlite3.connect(":memory:"))
    return pd.read_sql(query, database)


def in_onnx(path, frame):
    session, inputs = onnxruntime.InferenceSession(path), {}
    for each in session.get_inputs():
        column = frame[each.name]
        if each.type == "tensor(string)":
            inputs[each.name] = column.astype("str").fillna("").to_numpy(object)
        elif each.name == "at":
            inputs[each.name] = pd.to_timedelta(column.astype("str")).dt.total_seconds().to_numpy()
        else:
            is_date = column.dtype.kind == "M"
            column = (column - pd.Timestamp(0)).dt.total_seconds() if is_date else column
            inputs[each.name] = column.to_numpy(float)
    return session.run(["probabilities"], inputs)[0]


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("seed", range(int(os.environ.get("EXPORT_SEEDS", "1"))))
def test_sql_and_onnx_give_what_predict_does(features, seed, new_path):
    classes = 2 + (seed + FEATURES.index(features) + 1) % 2
    config = {"features": features, "loss": {"l2": 1e-3}}
    if classes == 2:
        config |= {
            "evaluation": {"threshold": 0.3},
            "data": {"positive": "a'" if seed % 2 else "B"},
        }
    run = logreg.train(config, out=new_path(), data=rows_of(1200, classes, seed), target="y")
    expected = predicted(run, frame := new_rows(classes, seed), new_path(".csv"))
    for dialect, execute in (("duckdb", in_duckdb), ("sqlite", in_sqlite)):
        query = exported(run, new_path(), "sql", None, dialect, "t").read_text()
        pd.testing.assert_frame_equal(execute(query, frame), expected, False, rtol=0, atol=1e-6)
    found = in_onnx(exported(run, new_path(), "onnx", "raw"), frame)
    np.testing.assert_allclose(found, expected.filter(like="p_"), atol=1e-6)


@pytest.fixture
def postgres():
    if not (programs := sorted(Path("/usr/lib/postgresql").glob("*/bin"))):
        pytest.skip("needs Debian's postgresql package")
    user = "postgres" if os.geteuid() == 0 else getpass.getuser()
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, user)

        def call(program, *arguments):
            quiet = {"stdout": subprocess.DEVNULL, "check": True, "cwd": folder}
            subprocess.run(
                [programs[-1] / program, "-D", f"{folder}/db", *arguments], user=user, **quiet
            )

        call("initdb", "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8", "--auth=trust")
        call("pg_ctl", "start", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            with psycopg.connect(host=folder, user=user, dbname="postgres") as connection:
                yield connection
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


def test_postgresql_gives_what_predict_does(postgres, new_path):
    formula = f"ns(x, 3)*`{ODD_NAME}` + z + store_id + joined + at + flag + offset(log(w))"
    config = {"features": {"formula": formula, "curves": True, "pairs": "auto"}}
    run = logreg.train(config, out=new_path(), data=rows_of(1200, 2, 0).assign(w=2.0), target="y")
    frame = new_rows(2, 0).assign(w=np.arange(150) + 0.5)
    frame.loc[30:31, "x"] = -1e9, 1e9
    kinds = "text", "float8", "float8", "text", "int", "bool", "timestamp", "time", "text", "float8"
    names = (psycopg.sql.Identifier(name).as_string() for name in frame)
    postgres.execute(f"CREATE TABLE t ({', '.join(map(' '.join, zip(names, kinds, strict=True)))})")
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    postgres.cursor().executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * 10)})", cells)
    cursor = postgres.execute(
        exported(run, new_path(), "sql", None, "postgres", "public.t").read_text()
    )
    found = pd.DataFrame(cursor.fetchall(), columns=[column.name for column in cursor.description])
    pd.testing.assert_frame_equal(
        found, predicted(run, frame, new_path(".csv")), False, rtol=0, atol=1e-6
    )


def test_other_dialects_keep_odd_levels_as_text(new_path):
    run = logreg.train(out=new_path(), data=rows_of(300, 3, 0)[["x", ODD_NAME, "y"]])
    for dialect in ("mysql", "bigquery", "snowflake", "spark", "tsql", "trino"):
        text = exported(run, new_path(), "sql", None, dialect).read_text()
        (query,) = sqlglot.parse(text, dialect)
        texts = {literal.this for literal in query.find_all(sqlglot.exp.Literal)}
        assert {"back\\", "x'); drop table t; --"} <= texts, dialect


@pytest.mark.parametrize("request_", [("sql",), ("onnx", "raw")])
def test_text_is_refused_by_name(request_, new_path):
    run = logreg.train(out=new_path(), data=shoppers(300))
    with pytest.raises(logreg.ConfigError, match='"remark" holds text'):
        exported(run, new_path(), *request_)


@pytest.mark.parametrize("name", ["format1", "format1_table", "format1_array"])
def test_a_run_of_format_1_exports_and_says_that_it_lacks_a_summary(name, new_path):
    run = logreg.load(Path(__file__).parent.parent / "store" / name)
    has_text = any(term.kind == "text" for term in run.predictor.encoder.terms)
    for request in [("onnx",)] + [("onnx", "raw"), ("sql",)] * (not has_text):
        assert exported(run, new_path() / "model", *request).stat().st_size
    assert "Drift was not checked" in run.lacks()[0]


@pytest.mark.parametrize("kind", ["onnx", "savedmodel"])
def test_an_export_of_encoded_rows_scores_as_the_run_does(kind, arrays, train, tmp_path):
    X, y = blobs()
    run = train(arrays(X := 10 * X + 50, y), {"features.scale": "standard"})
    features = export(run, Request(kind), out := tmp_path / "export/model")
    assert json.loads(features.read_text())["classes"] == ["0", "1", "2"]
    rows = run.encode(X).astype(np.float32)
    if kind == "onnx":
        scores = onnxruntime.InferenceSession(out).run(None, {"rows": rows})[0]
    else:
        import tensorflow as tf

        loaded = tf.saved_model.load(str(out))
        scores = loaded.serve(rows)
    np.testing.assert_allclose(scores, run.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("request_", [("sql",), ("onnx", "raw")])
def test_an_export_that_differs_is_not_kept(request_, customers, tmp_path, monkeypatch):
    run = logreg.train(out=tmp_path / "run", data=customers)
    monkeypatch.setattr("logreg.exports.program.Program.spellings", lambda *_: {"oslo": 1})
    with pytest.raises(logreg.TrainingError, match="other probabilities"):
        exporting.export(run, Request(*request_), tmp_path / "broken/model")
    assert not list((tmp_path / "broken").iterdir())


def test_sql_and_onnx_are_written_without_tensorflow(customers, tmp_path):
    logreg.train(out=tmp_path / "run", data=customers)
    program = (
        "import logreg, pathlib, sys; from logreg.commands.export import Request, export\n"
        "for k, each in enumerate([('sql',), ('onnx', 'raw'), ('onnx',)]):\n"
        "    export(logreg.load('run'), Request(*each), pathlib.Path(str(k)))\n"
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
