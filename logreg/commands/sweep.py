"""`logreg sweep`: a grid of settings, trained in one process on data that is loaded once."""

import hashlib
import itertools
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from logreg import runner
from logreg.config import Config, load_config, to_yaml
from logreg.config.keras_arguments import FILE_ARGUMENTS
from logreg.config.schema import Data, Features
from logreg.data.dataset import Dataset
from logreg.data.labels import Classes
from logreg.data.loading import load_splits
from logreg.errors import ConfigError, DataError, TrainingError
from logreg.experiment.finished import Run, load
from logreg.experiment.holdout import changed, default_test
from logreg.experiment.preflight import refuse_impossible
from logreg.experiment.prepare import prepare
from logreg.reporting.terminal import Terminal
from logreg.reporting.wording import fixed
from logreg.runtime.threads import single_threaded_blas
from logreg.store.folder import STARTED, RunFolder
from logreg.strategies.startup import import_keras

MAX_TRIALS = 10_000
SWITCH_SECONDS = 1e-4
"""At Python's default, the training thread would wait 5 ms after each of its calls."""
CHOICE = re.compile(r"""(?:\[[^\]]*\]|\{[^}]*\}|"[^"]*"|'[^']*'|[^,])+""")
"""Commas separate choices, except inside brackets and quotes."""


@dataclass(frozen=True)
class Trial:
    label: str
    config: Config
    default_test: float
    """The same for all, so that they are judged on the same rows."""


def sweep(
    source: Path, assignments: list[str], out: Path | None, terminal: Terminal
) -> dict[str, Any]:
    """Gives each finished trial's metrics by its folder, the best first."""
    trials = _trials(source, assignments)
    parent = out or Path("runs", trials[0].config.name, "sweep")
    finished: list[tuple[Trial, Run]] = []
    failures: list[Exception] = []
    for number, (trial, outcome) in enumerate(
        zip(trials, _outcomes(trials, parent), strict=True), 1
    ):
        if isinstance(outcome, Exception):
            failures.append(outcome)
            word = f"failed. {outcome}"
        else:
            finished.append((trial, outcome[0]))
            word = "done" if outcome[1] else "skipped, as it is already finished"
        terminal.line(f"Trial {number} of {len(trials)}, {trial.label}: {word}")
    if not finished:
        raise failures[0]
    ranked = _show_ranking(finished, terminal)
    terminal.line(f"TensorBoard: tensorboard --logdir {parent}")
    return {
        "runs": {str(run.folder): {"settings": trial.label} | run.metrics for trial, run in ranked}
    }


def _outcomes(trials: list[Trial], parent: Path) -> Iterator[tuple[Run, bool] | Exception]:
    """After the first, two at a time: one trial writes its report while the next one trains."""

    def attempt(trial: Trial) -> tuple[Run, bool] | Exception:
        try:
            return _run(trial, parent)
        except (ConfigError, DataError, TrainingError) as error:
            return type(error)(str(error))  # Without the traceback, which holds the data.

    yield attempt(trials[0])
    if not all(trial.config.exact for trial in trials):
        import_keras()
    pool, interval = ThreadPoolExecutor(1 if trials[0].config.exact else 2), sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        with single_threaded_blas():
            yield from pool.map(attempt, trials[1:])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        sys.setswitchinterval(interval)


def _trials(source: Path, assignments: list[str]) -> list[Trial]:
    axes = []
    for key, equals, text in (assignment.partition("=") for assignment in assignments):
        choices = dict.fromkeys(CHOICE.findall(text) or [""])
        axes.append([f"{key}{equals}{choice.strip()}" for choice in choices])
    grid = list(itertools.islice(itertools.product(*axes), MAX_TRIALS + 1))
    if len(grid) > MAX_TRIALS:
        raise ConfigError(f"command line: a sweep has at most {MAX_TRIALS:,} trials. Narrow it.")
    configs = [load_config(source, list(point)) for point in grid]
    if any(config.strategy.name == "multi_worker" for config in configs):
        raise ConfigError(
            "strategy.name is multi_worker, but a sweep runs in one process. Add "
            "strategy.name=auto, and give each machine its own part of the grid."
        )
    ranked_by_folds = all(config.evaluation.folds for config in configs)
    if not ranked_by_folds and not all(
        c.data.validation or c.data.validation_path for c in configs
    ):
        # Test rows never rank trials, so every trial needs other held-out rows.
        held_out = "evaluation.folds=5" if all(c.exact for c in configs) else "data.validation=0.1"
        configs = [load_config(source, [*point, held_out]) for point in grid]
    labels = [" ".join(a for a, axis in zip(p, axes, strict=True) if len(axis) > 1) for p in grid]
    test = max(map(default_test, configs))
    return [Trial(label or c.name, c, test) for label, c in zip(labels, configs, strict=True)]


@lru_cache(maxsize=1)
def _loaded(data: str, features: str, by: tuple[str, ...], test: float) -> tuple[Dataset, Classes]:
    return load_splits(
        Data.model_validate_json(data), Features.model_validate_json(features), by, test
    )


def _run(trial: Trial, parent: Path) -> tuple[Run, bool]:
    """A trial's folder is named for its settings and data, so a repeated sweep finds it again."""
    config, quiet = trial.config, Terminal(quiet=True)
    sections = config.data.model_dump_json(), config.features.model_dump_json()
    loaded = _loaded(*sections, config.evaluation.by, trial.default_test)
    refuse_impossible(prepared := prepare(*loaded, config))
    digest = hashlib.sha256((to_yaml(config) + prepared.fingerprint).encode()).hexdigest()[:8]
    readable = re.sub(r"[^\w.=+-]+", "_", re.sub(r"(^| )\w+\.(?=[\w.]+=)", r"\1", trial.label))
    folder = RunFolder(parent / f"{readable[:80].lstrip('.')}_{digest}")
    if folder.is_finished:
        return load(folder.path), False
    prepared = replace(prepared, config=_with_own_files(prepared.config, digest))
    if (folder.path / STARTED).exists():
        return runner.proceed(prepared, folder, folder.started_with(), quiet), True
    return runner.start(prepared, RunFolder.claim(folder.path, config.name), quiet), True


def _with_own_files(config: Config, digest: str) -> Config:
    """Else trials would overwrite each other's logs and checkpoints."""
    callbacks = []
    for callback in config.training.callbacks:
        key = FILE_ARGUMENTS.get(callback.name)
        path = Path(callback.arguments[key]) if key else Path()
        own = {key: str(path.with_name(f"{digest}_{path.name}"))} if key else {}
        callbacks.append(callback.model_copy(update=own))
    return changed(config, "training", callbacks=tuple(callbacks))


def _show_ranking(finished: list[tuple[Trial, Run]], terminal: Terminal) -> list[tuple[Trial, Run]]:
    by_folds = all("cross_validation" in run.metrics for _, run in finished)
    split = "cross_validation" if by_folds else "validation"

    def loss(entry: tuple[Trial, Run]) -> Any:
        value = entry[1].metrics[split]["log_loss"]
        return float("inf") if value is None else value

    names = ("log_loss", "accuracy")
    rows = [
        (str(rank), trial.label, *(fixed(run.metrics[split][n]) for n in names), str(run.folder))
        for rank, (trial, run) in enumerate(sorted(finished, key=loss), 1)
    ]
    terminal.table(("Rank", "Settings", *(f"{split} {name}" for name in names), "Folder"), rows)
    for sentence in min(finished, key=loss)[1].metrics["attention"]:
        terminal.line(sentence, "yellow")
    return sorted(finished, key=loss)
