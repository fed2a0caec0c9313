import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings

import logreg
from logreg.config import load_config
from logreg.experiment.fit import fit
from logreg.reporting.pictures import png
from logreg.runner import load_prepared
from logreg.runtime import host
from logreg.strategies import start_strategy
from logreg.strategies.startup import import_keras

ROOT = Path(__file__).parent.parent
PUBLIC_DATA = ROOT.parent / "shared" / "data"

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
settings.load_profile("quick")
host.is_ours = True
import_keras()


@pytest.fixture
def no_drawing(monkeypatch):
    """Drawing takes most of a small run's time, so the tests of other parts leave it out."""
    blank = png(np.zeros((1, 1, 3), np.uint8))
    monkeypatch.setattr("logreg.reporting.figures.render", lambda draw: blank)


@pytest.fixture(autouse=True)
def drawing_only_where_it_is_tested(request):
    if request.path.parent.name not in ("tests", "reporting"):
        request.getfixturevalue("no_drawing")


@pytest.fixture
def configs():
    return ROOT / "configs"


@pytest.fixture
def public():
    def path(name):
        if not (PUBLIC_DATA / name).exists():
            pytest.skip(f"needs the public data file {name}, which is not in the repository")
        return PUBLIC_DATA / name

    return path


@pytest.fixture
def new_path(tmp_path):
    numbers = itertools.count()
    return lambda suffix="": tmp_path / f"file{next(numbers)}{suffix}"


@pytest.fixture
def table(new_path):
    """A config for a table, given as a DataFrame, text or bytes."""

    def config(content, suffix=".csv", **data):
        path = new_path(suffix)
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return {"data": {"path": path, "test": 0} | data}

    return config


@pytest.fixture
def arrays(new_path):
    def config(X, y, **data):
        np.savez(path := new_path(".npz"), X=X, y=y)
        return {"data": {"path": path, "test": 0} | data}

    return config


@pytest.fixture
def prepared_of():
    return lambda config, overrides=None: load_prepared(load_config(config, overrides))


@pytest.fixture
def fitted(prepared_of):
    """A fit without its run folder."""

    def result(config, overrides=None, observe=None):
        prepared = prepared_of(config, overrides)
        with start_strategy(prepared.config.strategy) as devices:
            return fit(prepared, devices, observe)

    return result


@pytest.fixture
def train(new_path):
    return lambda config, overrides=None: logreg.train(config, overrides, out=new_path())


@pytest.fixture
def cli(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "logreg", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture
def customers():
    rng, rows = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "id": [f"C{number:04}" for number in range(rows)],
            "income": rng.normal(1500, 900, rows).round(2),
            "age": rng.integers(18, 80, rows),
            "city": rng.choice(["Zürich", "New York", "Oslo"], rows),
            "joined": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
        }
    )
    logits = (frame.income - 1500) / 700 + (frame.city == "Oslo") - frame.age / 60
    return frame.assign(churn=np.where(logits + rng.logistic(size=rows) > 0, "Yes", "No"))
