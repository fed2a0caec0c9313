"""One experiment, step by step."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from logreg.arrays import Array
from logreg.config import Config, Overrides, Source, load_config, to_yaml
from logreg.data.loading import load_splits
from logreg.errors import Alert, ConfigError, DataError, listed, warn_of
from logreg.fitting import fit, refuse_impossible, rehearse
from logreg.outputs import write_outputs
from logreg.reporting import console
from logreg.reporting.board import tensorboard
from logreg.reporting.history import row_maker
from logreg.reporting.terminal import Terminal
from logreg.results import evaluate_fit
from logreg.run import Run, load
from logreg.spill import spilling
from logreg.store.checkpoints import FolderCheckpoints
from logreg.store.folder import CONFIG, RunFolder, refuse_occupied
from logreg.store.predictors import save_predictor
from logreg.strategies import Devices, start_strategy
from logreg.strategies.cluster import is_chief
from logreg.task import Task, prepare
from logreg.training.progress import Progress


def train(
    config: Source | Config,
    overrides: Overrides | None = None,
    out: str | PathLike[str] | None = None,
    verbose: bool = False,
) -> Run:
    """Train from a YAML file or a mapping, and write the run folder."""
    config = config if isinstance(config, Config) else load_config(config, overrides)
    out, terminal = None if out is None else Path(out), Terminal(quiet=not verbose)
    if not is_chief(config.strategy):
        return _assist(load_task(config), out, terminal)
    refuse_occupied(out)
    task = load_task(config)
    return _warned(start(task, RunFolder.claim(out, config.name), terminal))


def resume(folder: str | PathLike[str], verbose: bool = False) -> Run:
    """Finish an interrupted run, from its last checkpoint or else from the start."""
    run, terminal = RunFolder(Path(folder)), Terminal(quiet=not verbose)
    if run.is_finished:
        terminal.line(f"{run.path} is already finished.")
        return load(run.path)
    original, config = run.started_with(), load_config(run.path / CONFIG)
    if not is_chief(config.strategy):
        return _assist(load_task(config), run.path, terminal)
    return _warned(proceed(load_task(config), run, original, terminal))


def load_task(config: Config) -> Task:
    with spilling(config.data.stream):
        task = prepare(*load_splits(config.data, config.features), config)
        refuse_impossible(task)
    return task


def check(config: Config) -> Task:
    """All that precedes training, apart from meeting the other workers."""
    task, strategy = load_task(config), config.strategy
    if strategy.name == "multi_worker":
        strategy = strategy.model_copy(update={"name": "auto"})
    with start_strategy(strategy, task.work):
        rehearse(task)
    return task


def start(task: Task, folder: RunFolder, terminal: Terminal) -> Run:
    try:
        with folder.writing():
            folder.start(to_yaml(task.config), task.fingerprint)
            return _execute(task, folder, terminal)
    except (ConfigError, DataError):
        folder.discard()
        raise


def proceed(task: Task, folder: RunFolder, original: str, terminal: Terminal) -> Run:
    if task.fingerprint != original:
        raise DataError(
            f"{task.dataset.train.place}: the data has changed since {folder.path} was started, so "
            "the run cannot be resumed. Restore the data, or start anew with `logreg train`."
        )
    with folder.writing():
        return _execute(task, folder, terminal)


def _execute(task: Task, folder: RunFolder, terminal: Terminal) -> Run:
    config, row_of = task.config, row_maker(task)
    console.show_data(terminal, task)
    checkpoints = FolderCheckpoints(folder, config.training.checkpoint_seconds)
    history, image_shape = checkpoints.history, task.dataset.source.image_shape
    with (
        _started(task) as devices,
        tensorboard(folder.path / "tensorboard", image_shape, history) as board,
    ):
        board.describe(to_yaml(config))
        with console.progress_bar(terminal, config) as show:

            def observe(progress: Progress) -> None:
                history.append(row_of(progress))
                board.log(history[-1], progress.coefficients)
                show(progress)

            fitted = fit(task, devices, observe, checkpoints)
        save_predictor(folder, fitted.predictor)
        results = evaluate_fit(task, fitted, devices)
        devices.part()
        write_outputs(folder, results, history, board)
    console.show_results(terminal, results, folder.path)
    return Run(folder.path, folder.verified_metrics(), fitted.predictor)


def _warned(run: Run) -> Run:
    for sentence in run.metrics["attention"]:
        warn_of(Alert(sentence))
    return run


def _assist(task: Task, out: Path | None, terminal: Terminal) -> Run:
    """The part of a worker other than the chief: the same sums, and no files."""
    terminal.line("This worker is helping the chief, which shows the progress and writes the run.")
    with _started(task) as devices:
        results = evaluate_fit(task, fit(task, devices), devices)
        devices.part()
        return Run(out or Path(), results.document(), results.fit.predictor)


@contextmanager
def _started(task: Task) -> Iterator[Devices]:
    config = task.config
    with (
        spilling(config.data.stream),
        start_strategy(config.strategy, task.work) as devices,
    ):
        chiefs, *_ = checksums = devices.team.each(_checksum(task))
        if others := [index for index, checksum in enumerate(checksums) if checksum != chiefs]:
            raise DataError(
                f"The data or config of worker {listed(others)} differs from the chief's. Give "
                "every worker the same. Only paths and the strategy section may differ."
            )
        yield devices


def _checksum(task: Task) -> int:
    """Of all that must be the same on every worker."""
    settings = task.config.model_dump_json(
        include={"seed", "features", "model", "loss", "optimizer", "training", "evaluation"},
        exclude={"loss": {"name"}, "training": {"callbacks", "checkpoint_seconds"}},
    )
    loss, callbacks = Path(task.config.loss.name).name, len(task.config.training.callbacks)
    facts = (
        settings,
        loss,
        callbacks,
        task.config.data.seed,
        task.classes.positive,
        task.fingerprint,
    )
    arrays: list[Array | None] = [task.train.matrix.shift, task.train.matrix.scale]
    for rows in task.dataset.splits.values():
        arrays += [rows.weights, rows.units, rows.times]
    checksum = zlib.crc32(repr(facts).encode())
    for array in arrays:
        checksum = zlib.crc32(b"-" if array is None else array.tobytes(), checksum)
    return checksum
