"""One experiment, step by step."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from logreg.arrays import Array
from logreg.config import Config, Overrides, Source, load_config, to_yaml
from logreg.data.loading import load_splits
from logreg.errors import ConfigError, DataError
from logreg.fitting import Task, fit, prepare
from logreg.outputs import write_outputs
from logreg.reporting import console
from logreg.reporting.board import tensorboard
from logreg.reporting.history import row_maker
from logreg.reporting.terminal import Terminal
from logreg.results import evaluate_fit
from logreg.run import Run, load
from logreg.store.checkpoints import FolderCheckpoints, fingerprint
from logreg.store.folder import CONFIG, RunFolder, refuse_occupied
from logreg.strategies import start_strategy
from logreg.training.progress import Progress

SMALL_STEP_ENTRIES = 300_000


def train(
    config: Source | Config,
    overrides: Overrides | None = None,
    out: str | PathLike[str] | None = None,
    verbose: bool = False,
) -> Run:
    """Train from a YAML file or a mapping, and write the run folder."""
    config = config if isinstance(config, Config) else load_config(config, overrides)
    out = None if out is None else Path(out)
    refuse_occupied(out)
    task = load_task(config)
    return start(task, RunFolder.claim(out, config.name), Terminal(quiet=not verbose))


def resume(folder: str | PathLike[str], verbose: bool = False) -> Run:
    """Finish an interrupted run, from its last checkpoint or else from the start."""
    run, terminal = RunFolder(Path(folder)), Terminal(quiet=not verbose)
    if run.is_finished:
        terminal.line(f"{run.path} is already finished.")
        return load(run.path)
    original = run.started_with()
    return proceed(load_task(load_config(run.path / CONFIG)), run, original, terminal)


def load_task(config: Config) -> Task:
    return prepare(*load_splits(config.data, config.features), config)


def start(task: Task, folder: RunFolder, terminal: Terminal) -> Run:
    try:
        with folder.writing():
            folder.start(to_yaml(task.config), fingerprint_of(task))
            _execute(task, folder, terminal)
    except (ConfigError, DataError):
        folder.discard()
        raise
    return load(folder.path)


def proceed(task: Task, folder: RunFolder, original: str, terminal: Terminal) -> Run:
    if fingerprint_of(task) != original:
        raise DataError(
            f"{task.dataset.train.place}: the data has changed since {folder.path} was started, so "
            "the run cannot be resumed. Restore the data, or start anew with `logreg train`."
        )
    with folder.writing():
        _execute(task, folder, terminal)
    return load(folder.path)


def _execute(task: Task, folder: RunFolder, terminal: Terminal) -> None:
    config, row_of = task.config, row_maker(task)
    console.show_data(terminal, task)
    checkpoints = FolderCheckpoints(folder, config.training.checkpoint_seconds)
    history, image_shape = checkpoints.history, task.dataset.source.image_shape
    with (
        start_strategy(config.strategy, _has_small_steps(task)) as devices,
        tensorboard(folder.path / "tensorboard", image_shape, history) as board,
    ):
        board.describe(to_yaml(config))
        with console.progress_bar(terminal, config) as show:

            def observe(progress: Progress) -> None:
                history.append(row_of(progress))
                board.log(history[-1], progress.coefficients)
                show(progress)

            fitted = fit(task, devices, observe, checkpoints)
        results = evaluate_fit(task, fitted, devices)
        write_outputs(folder, results, history, board)
    console.show_results(terminal, results, folder.path)


def _has_small_steps(task: Task) -> bool:
    matrix, size = task.train.matrix, task.config.training.batch_size
    share = 1 if size == "full" else min(size / matrix.rows, 1)
    return not task.config.exact and matrix.stored * share < SMALL_STEP_ENTRIES


def fingerprint_of(task: Task) -> str:
    return fingerprint(_contents(task))


def _contents(task: Task) -> Iterator[Array]:
    yield np.asarray(task.train.weights)
    for name, matrix in task.matrices.items():
        yield task.dataset.splits[name].labels
        values = matrix.values
        yield from (values.data, values.indices, values.indptr) if matrix.is_sparse else (values,)
