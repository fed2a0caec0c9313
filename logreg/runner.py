"""One experiment, step by step: prepare, fit, assess and save."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from logreg.config import Config, Overrides, Source, load_config, to_yaml
from logreg.data.tables.in_memory import is_table
from logreg.errors import Alert, ConfigError, DataError, warn_of
from logreg.experiment import preflight
from logreg.experiment.assess import assess_data, assess_fit, with_summaries
from logreg.experiment.finished import Run, load
from logreg.experiment.fit import fit
from logreg.experiment.history import row_maker
from logreg.experiment.holdout import changed
from logreg.experiment.prepare import Prepared, loaded, prepare
from logreg.experiment.readers import readers_of
from logreg.experiment.save import Excerpt, save
from logreg.reporting import console
from logreg.reporting.board import tensorboard
from logreg.reporting.terminal import Terminal
from logreg.store.checkpoints import FolderCheckpoints
from logreg.store.folder import CONFIG, RunFolder, refuse_occupied
from logreg.store.predictors import save_predictor
from logreg.strategies import Devices, start_strategy
from logreg.strategies.cluster import is_chief
from logreg.training.progress import Progress


def train(
    config: Source | Config | None = None,
    overrides: Overrides | None = None,
    out: str | PathLike[str] | None = None,
    verbose: bool | Terminal = False,
    *,
    data: Any = None,
    target: str | None = None,
) -> Run:
    """Train from a YAML file or a mapping, or on a table in memory, and write the run folder."""
    if is_table(config):
        raise ConfigError("The first argument is a config. Pass a table as data=frame.")
    if not isinstance(target, str | int | None):
        raise ConfigError("target is the name of a column of data. Add the labels to that table.")
    given = ({} if data is None else {"data.adapter": "frame"}) | (
        {} if target is None else {"data.target": target}
    )
    config = config if isinstance(config, Config) else load_config(config or {}, given, overrides)
    out = None if out is None else Path(out)
    terminal = verbose if isinstance(verbose, Terminal) else Terminal(quiet=not verbose)
    if not is_chief(config.strategy):
        return _assist(load_prepared(config, data), out, terminal)
    refuse_occupied(out)
    return _warned(start(load_prepared(config, data), RunFolder.claim(out, config.name), terminal))


def resume(folder: str | PathLike[str], verbose: bool = False) -> Run:
    """Finish an interrupted run, from its last checkpoint or else from the start."""
    run, terminal = RunFolder.latest(Path(folder), finished=False), Terminal(quiet=not verbose)
    if run.is_finished:
        terminal.line(f"{run.path} is already finished.")
        return load(run.path)
    original, config = run.started_with(), load_config(run.path / CONFIG)
    if not is_chief(config.strategy):
        return _assist(load_prepared(config), run.path, terminal)
    return _warned(proceed(load_prepared(config), run, original, terminal))


def check(config: Config, terminal: Terminal) -> None:
    """All that precedes training, apart from meeting the other workers."""
    if config.strategy.name == "multi_worker":
        config = changed(config, "strategy", name="auto")
    prepared = load_prepared(config)
    with start_strategy(config.strategy, prepared.work):
        if not config.exact:
            preflight.rehearse(prepared)
    console.show_check(terminal, assess_data(prepared))


def load_prepared(config: Config, frame: Any = None) -> Prepared:
    team, notes = readers_of(config)
    with team.refusing_together():
        dataset, classes = loaded(config, frame, team)
        prepared = prepare(replace(dataset, notes=dataset.notes + notes), classes, config)
        preflight.refuse_impossible(prepared)
    return prepared


def start(prepared: Prepared, folder: RunFolder, terminal: Terminal) -> Run:
    try:
        with folder.writing():
            folder.start(to_yaml(prepared.config), prepared.fingerprint)
            return _execute(prepared, folder, terminal)
    except ConfigError, DataError:
        folder.discard()
        raise


def proceed(prepared: Prepared, folder: RunFolder, original: str, terminal: Terminal) -> Run:
    if prepared.fingerprint != original:
        raise DataError(
            f"{prepared.dataset.train.place}: the data has changed since {folder.path} was "
            "started, so the run cannot be resumed. Restore the data, or use `logreg train`."
        )
    with folder.writing():
        return _execute(prepared, folder, terminal)


def _execute(prepared: Prepared, folder: RunFolder, terminal: Terminal) -> Run:
    config, data = prepared.config, assess_data(prepared)
    console.show_data(terminal, data)
    checkpoints = FolderCheckpoints(folder, config.training.checkpoint_seconds)
    history, row_of = checkpoints.history, row_maker(prepared.encoder, prepared.train.outputs)
    with (
        _started(prepared) as devices,
        tensorboard(folder.path / "tensorboard", config, data.image_shape, history) as board,
    ):
        with console.progress_bar(terminal, config) as show:

            def observe(progress: Progress) -> None:
                history.append(row_of(progress))
                board.log(history[-1], progress.coefficients)
                show(progress)

            fitted = with_summaries(prepared, fit(prepared, devices, observe, checkpoints))
        save_predictor(folder, fitted.predictor)
        findings, scores = assess_fit(prepared, data, fitted, devices)
        excerpt = Excerpt.of(prepared)
        devices.team.part()
        save(folder, prepared, findings, scores, excerpt, history, board)
    console.show_findings(terminal, findings, folder.path)
    return Run(folder.path, folder.verified_metrics(), fitted.predictor)


def _assist(prepared: Prepared, out: Path | None, terminal: Terminal) -> Run:
    """The part of a worker other than the chief: the same sums, and no files."""
    terminal.line("This worker is helping the chief, which shows the progress and writes the run.")
    data = assess_data(prepared)
    with _started(prepared) as devices:
        findings, _ = assess_fit(
            prepared, data, with_summaries(prepared, fit(prepared, devices)), devices
        )
        Excerpt.of(prepared)
        devices.team.part()
    return Run(out or Path(), findings.document(), findings.fit.predictor)


@contextmanager
def _started(prepared: Prepared) -> Iterator[Devices]:
    with start_strategy(prepared.config.strategy, prepared.work) as devices:
        if devices.team.size > 1:
            preflight.refuse_different(prepared, devices.team)
        yield devices


def _warned(run: Run) -> Run:
    for sentence in run.metrics["attention"]:
        warn_of(Alert(sentence))
    return run
