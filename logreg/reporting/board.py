"""TensorBoard event files."""

import re
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.pr_curve import metadata as pr_curve_metadata
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from logreg.config import Config, flat_settings, to_yaml
from logreg.evaluation.findings import Findings
from logreg.evaluation.scores import Ranking
from logreg.reporting import pictures
from logreg.runtime.arrays import Floats
from logreg.training.progress import LogRow

SECONDS_BETWEEN_PICTURES = 2
FINALS = ("accuracy", "log_loss", "roc_auc")
MOST_PR_CURVES = 20
PR_THRESHOLDS = 51


class Board:
    def __init__(self, folder: Path, image_shape: tuple[int, ...] | None, files: ExitStack) -> None:
        self._folder, self._image_shape, self._files = folder, image_shape, files
        self._writers: dict[str, Any] = {}
        self._pictured_step, self._next_picture = -1, 0.0
        self._with_accuracy: set[str] = set()

    def log(self, row: LogRow, coefficients: Floats | None = None) -> None:
        (_, step), *items = row.items()
        validation = {name[4:]: value for name, value in items if name.startswith("val_")}
        train = {name: value for name, value in items if not name.startswith("val_")}
        for run, values in (("train", train), ("validation", validation)):
            self._with_accuracy |= {run} if "accuracy" in values else set()
            if values:
                self.write(run, int(step), _scalar_summary(values))
        if coefficients is not None and time.monotonic() > self._next_picture:
            self._picture_weights(int(step), coefficients)

    def finish(self, findings: Findings, confusion: bytes) -> None:
        step, split = findings.fit.steps, findings.headline.split
        if step != self._pictured_step:
            self._picture_weights(step, findings.fit.predictor.coefficients)
        self.write(split, step, _image("confusion_matrix", confusion))
        for index, ranking in list(findings.headline.scores.rankings.items())[:MOST_PR_CURVES]:
            self.write(
                split, step, _pr_curve(f"pr_curve/{findings.data.classes.names[index]}", ranking)
            )
        # HParams sorts metrics by tag, so a capital puts them first. It merges equal trial ids.
        trial = f"{self._folder.parent.resolve()} ({secrets.token_hex(3)})"
        self.write("", 0, hparams.hparams_pb(_settings(findings), trial))
        for name, metrics in findings.metrics.items():
            finals = {key: value for key in FINALS if (value := metrics[key]) is not None}
            if name in self._with_accuracy:
                del finals["accuracy"]
            if name == "train":
                self.write(name, step, _scalar_summary(finals))
            else:
                self.write(
                    "",
                    step,
                    _scalar_summary({f"Held-out {name}/{key}": v for key, v in finals.items()}),
                )

    def write(self, run: str, step: int, summary: Any) -> None:
        if run not in self._writers:
            (self._folder / run).mkdir(parents=True, exist_ok=True)
            path = self._folder / run / f"events.out.tfevents.{time.time_ns()}.logreg"
            self._writers[run] = self._files.enter_context(closing(RecordWriter(path.open("wb"))))
            first = Event(wall_time=time.time(), file_version="brain.Event:2")
            self._writers[run].write(first.SerializeToString())
        event = Event(wall_time=time.time(), step=step, summary=summary)
        self._writers[run].write(event.SerializeToString())
        self._writers[run].flush()

    def _picture_weights(self, step: int, coefficients: Floats) -> None:
        self.write("train", step, _histogram("weights", coefficients[:, :-1]))
        if self._image_shape:
            tiles = pictures.mosaic(pictures.weight_tiles(coefficients, self._image_shape), 5)
            self.write("train", step, _image("weight_images", pictures.png(tiles)))
        self._pictured_step, self._next_picture = step, time.monotonic() + SECONDS_BETWEEN_PICTURES


@contextmanager
def tensorboard(
    folder: Path, config: Config, image_shape: tuple[int, ...] | None, history: list[LogRow]
) -> Iterator[Board]:
    """A resumed run writes its `history` anew, so that no step appears twice."""
    shutil.rmtree(folder, ignore_errors=True)
    with ExitStack() as files:
        board = Board(folder, image_shape, files)
        board.write("train", 0, text_pb("config", re.sub(r"(?m)^", "    ", to_yaml(config))))
        for row in history:
            board.log(row)
        yield board


def _settings(findings: Findings) -> dict[str, Any]:
    """As HParams takes them, with the penalties that `auto` chose."""
    penalty = findings.fit.penalty
    settings = flat_settings(findings.config) | {"loss.l2": penalty.l2, "loss.l1": penalty.l1}
    shown = {key: value for key, value in settings.items() if value not in ([], {})}
    return {key: v if isinstance(v, int | float | str) else str(v) for key, v in shown.items()}


def _scalar_summary(values: Mapping[str, float]) -> Any:
    return Summary(value=[Summary.Value(tag=tag, simple_value=v) for tag, v in values.items()])


def _image(tag: str, png: bytes) -> Any:
    width, height = int.from_bytes(png[16:20]), int.from_bytes(png[20:24])
    image = Summary.Image(encoded_image_string=png, width=width, height=height, colorspace=3)
    return Summary(value=[Summary.Value(tag=tag, image=image)])


def _histogram(tag: str, values: Floats) -> Any:
    span = float(values.min()) - 1e-9, float(values.max()) + 1e-9
    counts, edges = np.histogram(values, 30, span)
    totals = {"num": values.size, "sum": values.sum(), "sum_squares": np.square(values).sum()}
    buckets = {"min": edges[0], "max": edges[-1], "bucket_limit": edges[1:], "bucket": counts}
    histogram = HistogramProto(**totals, **buckets)
    return Summary(value=[Summary.Value(tag=tag, histo=histogram)])


def _pr_curve(tag: str, ranking: Ranking) -> Any:
    limits = np.append(np.inf, -np.log(np.linspace(0, 1, PR_THRESHOLDS)[1:]))
    flagged = np.searchsorted(ranking.losses, limits, "right")
    true, false = (np.where(flagged, c[flagged - 1], 0) for c in (ranking.true, ranking.false))
    precision, recall = true / np.maximum(true + false, 1e-7), true / true[0]
    data = np.array([true, false, false[0] - false, true[0] - true, precision, recall], np.float32)
    metadata = pr_curve_metadata.create_summary_metadata(tag, "", PR_THRESHOLDS)
    value = Summary.Value(tag=tag, tensor=make_tensor_proto(data), metadata=metadata)
    return Summary(value=[value])
