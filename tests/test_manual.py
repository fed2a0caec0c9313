"""The commands, code and configs in the manual, run as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

import logreg
from logreg.cli import app
from logreg.config import load_config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, *pages):
    texts = [(ROOT / page).read_text() for page in pages or PAGES]
    return [
        block for text in texts for block in re.findall(rf"```{language}\n(.*?)```", text, re.S)
    ]


@pytest.fixture
def folder(tmp_path, monkeypatch, customers):
    customers.rename(columns={"churn": "Churn"}).to_csv(tmp_path / "churn.csv", index=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_logreg_command_runs(folder):
    """Those for several machines run in `test_workers`."""
    lines = [x for block in blocks("sh") if "TF_CONFIG" not in block for x in block.splitlines()]
    used = set()
    for line in (line for line in lines if line.startswith("logreg ")):
        command, _, redirected = line.partition(" > ")
        _, *arguments = shlex.split(command, comments=True)
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, line
        if redirected:
            Path(redirected.split()[0]).write_text(result.stdout)
        used.add(arguments[0])
    assert used == {command.callback.__name__ for command in app.registered_commands}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_every_make_command_has_a_rule_and_names_real_files_and_jobs():
    text = "\n".join(page.read_text() for page in PAGES)
    for command in set(re.findall(r"(?m)(?:^|`)(make [^`#\n]+)", text)):
        dry_run = subprocess.run(
            [*shlex.split(command), "--dry-run"], cwd=ROOT, capture_output=True
        )
        assert dry_run.returncode == 0, command
        assert all((ROOT / path).exists() for path in re.findall(r"CONFIG=(\S+)", command))
        for jobs in re.findall(r'JOBS="?([\w. ]+)', command):
            for group, _, job in (each.partition(".") for each in jobs.split()):
                assert f"def {job}" in (ROOT / f"benchmarks/{group}.py").read_text()


def test_every_config_is_valid(folder):
    for block in blocks("yaml", *(page for page in PAGES if page.name != "extending.md")):
        assert load_config({"data": {"path": "churn.csv"}} | yaml.safe_load(block))


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)


def test_the_python_runs(folder):
    (folder / "configs").symlink_to(ROOT / "configs")
    exec("\n".join(blocks("python", "docs/commands.md")), names := {})
    assert names["run"].metrics["test"]["accuracy"] > 0.95 and names["model"][-1].converged_
    exec("\n".join(blocks("python", "docs/using.md")), names)
    assert names["run"].classes == ["No", "Yes"]


def test_the_examples_of_extending_work(customers, folder, train, capsys):
    (folder / "mine.py").write_text("\n".join(blocks("python", "docs/extending.md")))
    (folder / "c.yaml").write_text("\n".join(blocks("yaml", "docs/extending.md")))
    customers.to_json(folder / "customers.jsonl", orient="records", lines=True, date_format="iso")
    run = train(folder / "c.yaml")
    assert run.metrics["train"]["roc_auc"] > 0.75 and "largest weight" in capsys.readouterr().out


def test_examples_never_overwrite_an_edited_config(folder):
    (folder / "configs").mkdir()
    (folder / "configs/penguins_softmax.yaml").write_text("mine")
    with pytest.raises(logreg.ConfigError, match="is not the example"):
        CliRunner().invoke(app, ["examples"], catch_exceptions=False)
    assert [path.read_text() for path in (folder / "configs").iterdir()] == ["mine"]


def test_an_exact_fit_writes_a_keras_model_without_importing_keras(folder):
    program = (
        "import logreg, sys; logreg.train({'data': {'path': 'churn.csv'}}, out='run')\n"
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert logreg.load("run").model.output_shape == (None, 1)


def test_the_reading_order_is_as_short_as_it_says():
    order = (ROOT / "docs/architecture.md").read_text().split("| The rest")[0].split("| Step")[1]
    files = [ROOT / "logreg" / name for name in re.findall(r"`([\w/]+\.py)`", order)]
    assert 1000 < sum(len(file.read_text().splitlines()) for file in files) <= 2500
