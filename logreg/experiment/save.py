"""Step four: the files of a finished run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.data.files import Place
from logreg.data.tables.frame import Frame
from logreg.evaluation.findings import Findings
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.scores import Scores
from logreg.experiment.prepare import Prepared
from logreg.matrices import Matrix
from logreg.model.blueprint import PROBE_ROWS, Blueprint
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


@dataclass(frozen=True)
class Excerpt:
    """What the files need of rows that other workers may hold. All must take part in making it."""

    probe: Matrix
    identifiers: dict[str, Frame]
    """By split. The predictions leave out the training rows."""

    @classmethod
    def of(cls, prepared: Prepared) -> Self:
        names, splits = prepared.encoder.identifiers(), prepared.dataset.splits
        frames = {split: rows.inputs.only(names) for split, rows in splits.items() if names}
        frames |= {"train": frames["train"].take(slice(0, 0))} if names else {}
        identifiers = {split: frame.whole() for split, frame in frames.items()}
        return cls(prepared.train.sample(PROBE_ROWS), identifiers)


def save(
    folder: RunFolder,
    prepared: Prepared,
    findings: Findings,
    scores: dict[str, Scores],
    excerpt: Excerpt,
    history: list[LogRow],
    board: Board,
) -> None:
    predictor, path, log = findings.fit.predictor, folder.path, pd.DataFrame(history)
    with replacing(path / NETWORK) as partial:
        Blueprint.of(excerpt.probe, predictor.coefficients).save(partial)
    frames = {"history": log, "coefficients": findings.coefficients, "terms": findings.terms}
    frames |= {
        "thresholds": findings.headline.thresholds,
        "effects": findings.fit.inference and findings.fit.inference.effects,
    }
    files: dict[str, Iterable[pa.Table]] = {
        n: [pa.table(f)] for n, f in frames.items() if f is not None
    }
    files["predictions"] = _held_out_predictions(prepared, predictor, scores, excerpt.identifiers)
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
    prepared: Prepared,
    predictor: Predictor,
    scores: dict[str, Scores],
    identifiers: dict[str, Frame],
) -> Iterator[pa.Table]:
    """In pieces with the same columns, although a test file may lack the identifiers."""
    splits = prepared.dataset.splits
    has_parts = any(isinstance(rows.place, Place) for rows in splits.values())

    def piece(split: str, span: slice) -> pa.Table:
        rows = splits[split]
        leading = {
            "split": pa.repeat(split, span.stop - span.start),
            **_places(rows.place, rows.numbers[span].astype(np.int64), has_parts),
            "label": tables.class_names(predictor, rows.labels[span]),
        }
        inputs = identifiers[split].take(span) if identifiers else None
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
