"""The `logreg` command. Each command imports what it needs, so that help and errors are quick."""

import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NoReturn

import typer

from logreg.errors import ConfigError, DataError, DataWarning, TrainingError, printable
from logreg.runtime import host

if TYPE_CHECKING:
    from logreg.experiment.finished import Run
    from logreg.reporting.terminal import Terminal

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Logistic and softmax regression, driven by YAML.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML file.")]
Settings = Annotated[
    list[str] | None, typer.Argument(metavar="[key.path=value]...", help="Overrides.")
]
RunPath = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run folder, or runs/NAME for its latest.")
]
AsJson = Annotated[
    bool, typer.Option("--json", help="Print JSON. All else goes to standard error.")
]
DataFile = Annotated[Path, typer.Argument(metavar="FILE", help="A data file.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"logreg {metadata.version('logreg')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


@app.command()
def train(
    config: ConfigFile,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="Default: runs/NAME/TIME.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train a model, and write its run folder."""
    from logreg.config import load_config

    checked = load_config(config, settings)
    from logreg import runner

    with _output(as_json) as (terminal, result):
        run = runner.train(checked, out=out, verbose=terminal)
        result |= run.metrics | {"folder": str(run.folder)}
    _exit_unless_converged(run)


@app.command()
def resume(run: RunPath) -> None:
    """Finish an interrupted run."""
    from logreg import runner

    _exit_unless_converged(runner.resume(run, verbose=True))


@app.command()
def check(config: ConfigFile, settings: Settings = None) -> None:
    """Validate a config and its data, and show how each column is read."""
    from logreg.config import load_config

    checked = load_config(config, settings)
    from logreg import runner
    from logreg.reporting.terminal import Terminal

    runner.check(checked, Terminal())


@app.command()
def init(
    file: DataFile, target: Annotated[str, typer.Option(help="The label column.")] = "-1"
) -> None:
    """Print a commented config for a table."""
    from logreg.commands.init import starter_config

    print(starter_config(file, target), end="")


@app.command()
def examples(folder: Annotated[Path, typer.Argument(metavar="[FOLDER]")] = Path("configs")) -> None:
    """Copy the example configs into a folder. Default: configs."""
    from logreg.commands.examples import copy_examples

    print(*copy_examples(folder), sep="\n")


@app.command()
def predict(
    run: RunPath,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files, folders or patterns.")
    ],
    out: Annotated[Path | None, typer.Option(help="Default: standard output.")] = None,
    explain: Annotated[
        int, typer.Option(min=0, max=1000, help="Add each row's strongest reasons.")
    ] = 0,
) -> None:
    """Write each row's prediction and probabilities as CSV."""
    from logreg.commands.predict import predict_file
    from logreg.experiment.finished import load

    _clean_up_when_ended()
    predict_file(load(run), tuple(files) if files[1:] else files[0], out, _note, explain)


@app.command()
def evaluate(
    run: RunPath,
    file: DataFile,
    out: Annotated[
        Path | None, typer.Option(help="A new folder for a report and metrics.json.")
    ] = None,
    by: Annotated[list[str] | None, typer.Option(help="A column whose levels get figures.")] = None,
    as_json: AsJson = False,
) -> None:
    """Score a run on a file of labelled rows."""
    from logreg.commands.evaluate import evaluate as score
    from logreg.experiment.finished import load
    from logreg.reporting.console import show_metrics, show_subgroups

    with _output(as_json) as (terminal, result):
        result |= score(load(run), file, out, by or (), _note)
        if not as_json:
            show_metrics(terminal, {f"{result['rows']:,} rows": result})
            show_subgroups(terminal, result.get("subgroups", {}))
        if out:
            terminal.line(f"Report: {out / 'report.html'}")


@app.command()
def sweep(
    config: ConfigFile,
    grid: Annotated[list[str], typer.Argument(metavar="key.path=a,b,c...")],
    out: Annotated[Path | None, typer.Option(help="Default: runs/NAME/sweep.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train every combination of the settings, and rank them on held-out rows."""
    from logreg.commands.sweep import sweep as run_sweep

    with _output(as_json) as (terminal, result):
        result |= run_sweep(config, grid, out, terminal)


@app.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...")], as_json: AsJson = False
) -> None:
    """Show runs side by side."""
    from logreg.commands.compare import compare as show

    with _output(as_json) as (terminal, result):
        result |= show(runs, terminal)


@app.command()
def export(
    run: RunPath,
    kind: Annotated[Literal["sql", "onnx", "savedmodel"], typer.Option("--format")],
    out: Annotated[Path, typer.Option(help="A file, or for SavedModel a folder.")],
    inputs: Annotated[
        Literal["encoded", "raw"] | None, typer.Option(help="Of ONNX. Default: encoded.")
    ] = None,
    dialect: Annotated[str | None, typer.Option(help="Of SQL. Default: duckdb.")] = None,
    table: Annotated[str | None, typer.Option(help="That SQL reads. Default: data.")] = None,
) -> None:
    """Export the model, and check that the export gives the same probabilities."""
    from logreg.commands import export as exporting
    from logreg.experiment.finished import load

    _clean_up_when_ended()
    features = exporting.export(load(run), exporting.Request(kind, inputs, dialect, table), out)
    described = f" Its inputs and classes are described in {features}." if features else ""
    print(f"Wrote and checked {out}.{described}")


@app.command()
def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from logreg.config.json_schema import json_schema

    print(json.dumps(json_schema(), indent=2))


@contextmanager
def _output(as_json: bool) -> Iterator[tuple[Terminal, dict[str, Any]]]:
    """With `as_json`, standard output holds the result alone, whatever a callback prints."""
    from logreg.reporting.terminal import Terminal

    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        yield Terminal(), (result := dict[str, Any]())
    if as_json:
        print(json.dumps(result, indent=2))


def _exit_unless_converged(run: Run) -> None:
    """Separation is a finding about the data, not a failure: there is no optimum to reach."""
    if run.metrics["fit"]["converged"] is False and not run.metrics["fit"]["separation"]:
        raise TrainingError(f"The fit did not converge. Its files are in {run.folder}.")


def _clean_up_when_ended() -> None:
    """By default these signals end the process at once, which would leave a partial file."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def _status() -> int:
    try:
        app(prog_name="logreg")
    except SystemExit as done:
        if done.code == INTERRUPTED:
            _note("Interrupted. `logreg resume RUN` finishes a run that had started.")
        return done.code if isinstance(done.code, int) else FAILED
    except (ConfigError, DataError, TrainingError) as error:
        _note(str(error))
        return FAILED if isinstance(error, TrainingError) else BAD_INPUT
    except MemoryError:
        _note("This machine ran out of memory. Use fewer rows or features.")
        return FAILED
    return 0


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    host.is_ours = True
    warnings.simplefilter("ignore", DataWarning)  # The console says the same.
    gc.set_threshold(100_000)  # Imports make a million objects, and no garbage.
    status = _status()
    for stream in (sys.stdout, sys.stderr):
        with suppress(BrokenPipeError):
            stream.flush()
    os._exit(status)  # Unloading TensorFlow takes half a second, and every file is closed by now.
