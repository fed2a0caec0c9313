import io
import json
import re
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import logreg
from logreg.cli import app
from logreg.commands.compare import compare
from logreg.commands.sweep import sweep
from logreg.reporting.terminal import Terminal
from logreg.training.minibatch.loop import Loop
from tests.samples import blobs


def test_from_a_spreadsheet_to_predictions(cli, customers, tmp_path):
    customers.to_csv(tmp_path / "churn.csv", index=False)
    (tmp_path / "c.yaml").write_text(cli("init", "churn.csv", "--target", "churn").stdout)
    assert re.search(r"id +identifier", cli("check", "c.yaml").stdout)
    trained = cli("train", "c.yaml", "--out", "run")
    assert "positive class: Yes" in trained.stdout and "(auto)" in trained.stdout

    customers.drop(columns="churn").assign(city="Rome").to_csv(
        tmp_path / "new.csv", index=False, sep=";", decimal=","
    )
    predicted = cli("predict", "run", "new.csv")
    scores = pd.read_csv(io.StringIO(predicted.stdout))
    assert (
        list(scores) == ["id", "prediction", "p_No", "p_Yes"] and "city (300)" in predicted.stderr
    )
    run = logreg.load(tmp_path / "run")
    np.testing.assert_allclose(scores.p_Yes, run.predict_proba(customers.assign(city="Rome"))[:, 1])
    metrics = json.loads(cli("evaluate", "run", "churn.csv", "--json").stdout)
    assert metrics["accuracy"] == np.mean(run.predict(customers) == customers.churn)
    assert cli("predict", "run", "new.csv", "--out", "new.csv").returncode == 2


@pytest.mark.parametrize(
    "arguments",
    [("train", "absent.yaml"), ("predict", ".", "a.csv"), ("init", "absent.csv"), ("resume", ".")],
)
def test_bad_input_gets_one_line_and_status_2(cli, arguments):
    done = cli(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_sweep_compiles_once_survives_a_failure_and_skips_what_is_done(
    arrays, tmp_path, capsys, monkeypatch
):
    path, traces, step = arrays(*blobs(width=7))["data"]["path"], [], Loop._run
    (tmp_path / "c.yaml").write_text(f"data: {{path: {path}}}\noptimizer: sgd\nloss: {{l2: 0.01}}")
    monkeypatch.setattr(
        Loop, "_run", lambda self, *arguments: traces.append(1) or step(self, *arguments)
    )
    grid = ["optimizer.learning_rate=1e-5,1e30,0.3"]
    sweep(tmp_path / "c.yaml", grid, tmp_path / "sweep", Terminal())
    printed = capsys.readouterr().out
    assert len(traces) == 1 and "1e30: failed" in printed
    assert "validation log_loss" in printed and re.search(
        r"\n1 +optimizer.learning_rate=0.3", printed
    )
    sweep(tmp_path / "c.yaml", grid, tmp_path / "sweep", Terminal())
    assert capsys.readouterr().out.count("skipped") == 2

    compare([path.parent for path in tmp_path.glob("sweep/*/metrics.json")], Terminal())
    printed = capsys.readouterr().out
    assert (
        "optimizer.learning_rate" in printed
        and "test.accuracy" in printed
        and "loss.l2" not in printed
    )


def test_a_users_loss_trains_as_the_built_in_one_does(arrays, fitted, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from keras import losses\n"
        "def loss(y, z): return losses.categorical_crossentropy(y, z, from_logits=True)"
    )
    config = arrays(*blobs()) | {"optimizer": "adam"}
    own, built_in = fitted(config | {"loss": f"{tmp_path}/mine.py:loss"}), fitted(config)
    np.testing.assert_allclose(
        own.predictor.coefficients, built_in.predictor.coefficients, atol=1e-6
    )
    assert own.objective == pytest.approx(built_in.objective, rel=1e-6)


def test_the_daily_loop(customers, tmp_path, monkeypatch, no_drawing):
    def run(*arguments):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0
        return result.stdout

    monkeypatch.chdir(tmp_path)
    customers.to_csv("churn.csv", index=False)
    (tmp_path / "c.yaml").write_text("data: {path: churn.csv, target: churn}")
    first, latest = (
        json.loads(run("train", "c.yaml", f"loss.l2={l2}", "--json")) for l2 in (9, 0.01)
    )
    assert logreg.load("runs/c").metrics["test"] == latest["test"] != first["test"]
    trials = json.loads(run("sweep", "c.yaml", "loss.l2=9,0.01", "--json"))["runs"]
    assert [trial["settings"] for trial in trials.values()] == ["loss.l2=0.01", "loss.l2=9"]
    compared = json.loads(run("compare", *map(str, Path("runs/c").iterdir()), "--json"))["runs"]
    assert compared.keys() == {first["folder"], latest["folder"], *trials}
    assert run("--version") == f"logreg {metadata.version('logreg')}\n"
    scores = pd.read_csv(io.StringIO(run("predict", "runs/c", "churn.csv", "--explain", "2")))
    parts = logreg.load("runs/c").explain(customers).drop(columns="baseline")
    assert scores.reason_1.tolist() == parts.abs().idxmax(axis=1).tolist()
    np.testing.assert_allclose(scores.reason_2_effect.abs(), np.sort(parts.abs())[:, -2])
