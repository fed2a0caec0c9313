"""Step four: the files of a finished run."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.data.files import Place
from logreg.evaluation.findings import Findings
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.scores import Scores
from logreg.experiment.prepare import Prepared
from logreg.model.blueprint import Blueprint
from logreg.reporting import attention, tables
from logreg.reporting.board import Board
from logreg.reporting.figures import draw_all
from logreg.reporting.report import render_report
from logreg.runtime.arrays import Integers
from logreg.runtime.threads import spans
from logreg.store.atomic import replacing, write_atomically
from logreg.store.folder import NETWORK, RunFolder
from logreg.training.progress import LogRow

PIECE_PROBABILITIES = 2**19


def save(
    folder: RunFolder,
    prepared: Prepared,
    findings: Findings,
    scores: dict[str, Scores],
    history: list[LogRow],
    board: Board,
) -> None:
    predictor, path, log = findings.fit.predictor, folder.path, pd.DataFrame(history)
    with replacing(path / NETWORK) as partial:
        Blueprint.of(prepared.train.matrix, predictor.coefficients).save(partial)
    frames = {"history": log, "coefficients": findings.coefficients, "terms": findings.terms}
    frames |= {
        "thresholds": findings.headline.thresholds,
        "effects": findings.fit.inference and findings.fit.inference.effects,
    }
    files: dict[str, Iterable[pa.Table]] = {
        n: [pa.table(f)] for n, f in frames.items() if f is not None
    }
    files["predictions"] = _held_out_predictions(prepared, predictor, scores)
    for name, pieces in files.items():
        with replacing(path / f"{name}.csv") as partial, partial.open("wb") as file:
            tables.write_csv(pieces, file)
    figures = draw_all(findings, log)
    board.finish(findings, next(each.png for each in figures if each.name == "confusion_matrix"))
    (path / "figures").mkdir(exist_ok=True)
    for figure in figures:
        write_atomically(path / "figures" / f"{figure.name}.png", figure.png)
    write_atomically(path / "report.html", render_report(findings, figures))
    folder.finish(findings.document() | {"attention": list(attention.of_fit(findings))})


def _held_out_predictions(
    prepared: Prepared, predictor: Predictor, scores: dict[str, Scores]
) -> Iterator[pa.Table]:
    """In pieces with the same columns, although a test file may lack the identifiers."""
    splits, identifiers = prepared.dataset.splits, prepared.encoder.identifiers()

    has_parts = any(isinstance(rows.place, Place) for rows in splits.values())

    def piece(split: str, span: slice) -> pa.Table:
        rows = splits[split]
        leading = {
            "split": pa.repeat(split, span.stop - span.start),
            **_places(rows.place, rows.numbers[span].astype(np.int64), has_parts),
            "label": tables.class_names(predictor, rows.labels[span]),
        }
        inputs = rows.inputs.only(identifiers).take(span) if identifiers else None
        probabilities = np.exp(scores[split].log_probabilities[span])
        return tables.prediction_table(predictor, inputs, probabilities, leading)

    yield (heading := piece("train", slice(0, 0)))
    for split in list(splits)[1:]:
        for span in spans(len(splits[split]), PIECE_PROBABILITIES // len(prepared.classes) + 1):
            yield pa.concat_tables([heading, piece(split, span)], promote_options="default")


def _places(place: str, numbers: Integers, has_parts: bool) -> dict[str, Any]:
    if not has_parts:
        return {"row": numbers}
    starts, files = zip(*getattr(place, "parts", [(0, place)]), strict=True)
    part = np.maximum(np.searchsorted(starts, numbers) - 1, 0)
    return {
        "file": pa.array([*map(str, files)]).take(part),
        "row": numbers - np.array(starts)[part],
    }
