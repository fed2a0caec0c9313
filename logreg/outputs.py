"""Writing the files of a finished run."""

from typing import Any

import pandas as pd
import pyarrow as pa

from logreg.config import flat_settings, to_yaml
from logreg.model.blueprint import Blueprint
from logreg.reporting import attention, tables
from logreg.reporting.board import Board
from logreg.reporting.figures import draw_all
from logreg.reporting.history import Row
from logreg.reporting.report import render_report
from logreg.results import Results
from logreg.store.atomic import replacing, write_atomically
from logreg.store.folder import NETWORK, RunFolder


def write_outputs(folder: RunFolder, results: Results, history: list[Row], board: Board) -> None:
    config, predictor, path = results.task.config, results.fit.predictor, folder.path
    with replacing(path / NETWORK) as partial:
        Blueprint.of(results.task.train.matrix, predictor.coefficients).save(partial)

    log, coefficients = pd.DataFrame(history), tables.coefficient_table(results)
    for name, pieces in (
        ("history", [pa.table(log)]),
        ("coefficients", [pa.table(coefficients)]),
        ("predictions", tables.held_out_predictions(results)),
    ):
        with replacing(path / f"{name}.csv") as partial, partial.open("wb") as file:
            tables.write_csv(pieces, file)

    figures = draw_all(results, log)
    confusion = next(figure.png for figure in figures if figure.name == "confusion_matrix")
    board.finish(results, _hyperparameters(results), confusion)
    (path / "figures").mkdir(exist_ok=True)
    for figure in figures:
        write_atomically(path / "figures" / f"{figure.name}.png", figure.png)
    write_atomically(
        path / "report.html", render_report(results, figures, coefficients, to_yaml(config))
    )
    board.flush()
    folder.finish(results.document() | {"attention": list(attention.of_results(results))})


def _hyperparameters(results: Results) -> dict[str, Any]:
    """The settings as TensorBoard's HParams takes them, with the penalties that `auto` chose."""
    settings = flat_settings(results.task.config)
    settings |= {"loss.l2": results.fit.penalty.l2, "loss.l1": results.fit.penalty.l1}
    return {
        key: value if isinstance(value, int | float | str) else str(value)
        for key, value in settings.items()
        if value not in ([], {})
    }
