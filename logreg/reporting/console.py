"""What `logreg train` prints: the data, the progress, and the findings."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars

from logreg.config import Config
from logreg.evaluation.findings import DataFacts, Findings
from logreg.evaluation.metrics import Metrics
from logreg.reporting import attention, wording
from logreg.reporting.terminal import Terminal
from logreg.training.progress import Observer, Progress

MOST_COLUMNS = 60
MOST_LINES = 50


def show_data(terminal: Terminal, data: DataFacts, every_column: bool = False) -> None:
    if terminal.console.quiet:
        return
    for note in wording.data_notes(data):
        terminal.line(note, "dim")
    if roles := data.columns:
        if len(roles) > MOST_COLUMNS and not every_column:
            rest = f"… and {len(roles) - MOST_COLUMNS:,} more"
            roles = [*roles[:MOST_COLUMNS], (rest, "", "`logreg check` shows them all")]
        terminal.table(("Column", "Role", ""), roles)
    terminal.line(wording.data_summary(data))


def show_check(terminal: Terminal, data: DataFacts) -> None:
    show_data(terminal, data, every_column=True)
    for sentence in attention.of_data(data):
        terminal.line(sentence, "yellow")
    terminal.line("The config and its data are valid.")


@contextmanager
def progress_bar(terminal: Terminal, config: Config) -> Iterator[Observer]:
    """Under the bar, a line for each logged epoch, thinned out in a long run."""
    training = config.training
    logs = -(-training.epochs // training.log_every)
    every = training.log_every * (1 if logs <= MOST_LINES else -(-logs // 20))
    columns = "Training", bars.BarColumn(), "{task.description}", bars.TimeElapsedColumn()
    console = terminal.console
    bar = bars.Progress(*columns, console=console, disable=console.quiet, redirect_stderr=False)
    job = bar.add_task("starting", total=None if config.exact else training.epochs)

    shown = 0.0

    def observe(progress: Progress) -> None:
        nonlocal shown
        is_due = progress.step % every == 0 or progress.step == training.epochs
        if not (is_due or config.exact) and time.monotonic() - shown < 0.05:
            return
        where, shown = f"{progress.unit} {progress.step:,}", time.monotonic()
        description = f"{where}, loss {progress.metrics['loss']:.6g}"
        bar.update(job, completed=progress.step, description=description)
        if is_due and not config.exact:
            values = (f"{name} {wording.fixed(value)}" for name, value in progress.metrics.items())
            terminal.line("  ".join([f"{where:<{len(f'{training.epochs:,}') + 6}}", *values]))

    with bar:
        yield observe
        bar.update(job, total=1, completed=1)


def show_metrics(terminal: Terminal, by_split: dict[str, Metrics]) -> None:
    names = wording.METRIC_NAMES
    rows = [(split, *(wording.fixed(own[n]) for n in names)) for split, own in by_split.items()]
    terminal.table(("", *wording.METRIC_NAMES.values()), rows)


def show_subgroups(terminal: Terminal, subgroups: dict[str, dict[str, Metrics]]) -> None:
    for column, levels in subgroups.items():
        show_metrics(
            terminal, {f"{column}={x} ({own['rows']:,} rows)": own for x, own in levels.items()}
        )


def show_findings(terminal: Terminal, findings: Findings, folder: Path) -> None:
    terminal.line(wording.fit_summary(findings))
    for note in wording.notes(findings):
        terminal.line(note, "dim")
    by_split = {split.replace("_", "-"): metrics for split, metrics in findings.metrics.items()}
    show_metrics(terminal, by_split | {"majority baseline": findings.headline.baseline})
    show_subgroups(terminal, findings.headline.subgroups)
    for sentence in attention.of_fit(findings):
        terminal.line(sentence, "yellow")
    terminal.line(f"Run folder:  {folder}")
    terminal.line(f"Report:      {folder / 'report.html'}")
    terminal.line(f"TensorBoard: tensorboard --logdir {shlex.quote(str(folder))}")
