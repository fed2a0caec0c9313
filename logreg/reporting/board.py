"""TensorBoard event files. They are written on a thread of their own, beside the training."""

import re
import shutil
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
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

from logreg.arrays import Floats
from logreg.evaluation.scores import Ranking
from logreg.reporting import pictures
from logreg.reporting.history import Row
from logreg.results import Results

SECONDS_BETWEEN_FLUSHES = 1.5
SECONDS_BETWEEN_PICTURES = 2
MOST_PR_CURVES = 20
PR_THRESHOLDS = 51


class Board:
    def __init__(self, folder: Path, image_shape: tuple[int, ...] | None) -> None:
        self._folder, self._image_shape = folder, image_shape
        self._writers: dict[str, Any] = {}
        self._waiting: deque[tuple[Any, ...]] = deque()
        self._closing, self._writing = threading.Event(), threading.Lock()
        self._failure: OSError | None = None
        self._thread = threading.Thread(target=self._flush_regularly, daemon=True)
        self._thread.start()
        self._pictured = (-1, 0.0)

    def log(self, row: Row, coefficients: Floats | None = None) -> None:
        self._later(self._scalars, row, time.time())
        if (
            coefficients is not None
            and time.monotonic() - self._pictured[1] > SECONDS_BETWEEN_PICTURES
        ):
            self._picture_weights(_step_of(row), coefficients)

    def describe(self, config_yaml: str) -> None:
        as_code = re.sub(r"(?m)^", "    ", config_yaml)
        self._later(self._write, "train", 0, text_pb("config", as_code))

    def finish(self, results: Results, settings: Mapping[str, Any], confusion: bytes) -> None:
        step, split = results.fit.steps, results.headline
        self._picture_weights(step, results.fit.predictor.coefficients)
        self._later(self._write, "train", step, _image(f"confusion_matrix/{split}", confusion))
        for index, ranking in list(results.scores[split].rankings.items())[:MOST_PR_CURVES]:
            tag = f"pr_curve/{split}/{results.task.classes.names[index]}"
            self._later(self._write, "train", step, _pr_curve(tag, ranking))
        finals = {
            f"{split}/{name}": value
            for split, metrics in results.metrics.items()
            for name, value in metrics.items()
            if value is not None and name in ("accuracy", "log_loss", "roc_auc")
        }
        self._later(
            self._write, "", 0, hparams.hparams_pb(settings, trial_id=str(self._folder.parent))
        )
        self._later(self._write, "", step, _scalar_summary(finals))

    def flush(self) -> None:
        with self._writing:
            while self._waiting:
                function, *arguments = self._waiting.popleft()
                function(*arguments)
            for writer in self._writers.values():
                writer.flush()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        for writer in self._writers.values():
            writer.close()

    def _flush_regularly(self) -> None:
        try:
            while not self._closing.wait(SECONDS_BETWEEN_FLUSHES):
                self.flush()
        except OSError as error:
            self._failure = error

    def _later(self, *call: Any) -> None:
        if self._failure:
            raise self._failure
        self._waiting.append(call)

    def _picture_weights(self, step: int, coefficients: Floats) -> None:
        if step == self._pictured[0]:
            return
        self._pictured = step, time.monotonic()
        self._later(lambda: self._write("train", step, _histogram("weights", coefficients[:, :-1])))
        if self._image_shape:
            tiles = pictures.mosaic(pictures.weight_tiles(coefficients, self._image_shape), 5)
            self._later(
                lambda: self._write("train", step, _image("weight_images", pictures.png(tiles)))
            )

    def _scalars(self, row: Row, when: float) -> None:
        _, *items = row.items()
        validation = {name[4:]: value for name, value in items if name.startswith("val_")}
        train = {name: value for name, value in items if not name.startswith("val_")}
        for run, values in (("train", train), ("validation", validation)):
            if values:
                self._write(run, _step_of(row), _scalar_summary(values), when)

    def _write(self, run: str, step: int, summary: Any, when: float | None = None) -> None:
        if run not in self._writers:
            (self._folder / run).mkdir(parents=True, exist_ok=True)
            path = self._folder / run / f"events.out.tfevents.{time.time_ns()}.logreg"
            self._writers[run] = RecordWriter(path.open("wb"))
            self._writers[run].write(
                Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString()
            )
        event = Event(wall_time=when or time.time(), step=step, summary=summary)
        self._writers[run].write(event.SerializeToString())


@contextmanager
def tensorboard(
    folder: Path, image_shape: tuple[int, ...] | None, history: list[Row]
) -> Iterator[Board]:
    """A resumed run writes its `history` anew, so that no step appears twice."""
    shutil.rmtree(folder, ignore_errors=True)
    board = Board(folder, image_shape)
    try:
        for row in history:
            board.log(row)
        yield board
    finally:
        with closing(board):
            board.flush()


def _step_of(row: Row) -> int:
    return int(next(iter(row.values())))


def _scalar_summary(values: Mapping[str, float]) -> Any:
    return Summary(
        value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
    )


def _image(tag: str, png: bytes) -> Any:
    width, height = int.from_bytes(png[16:20]), int.from_bytes(png[20:24])
    image = Summary.Image(encoded_image_string=png, width=width, height=height, colorspace=3)
    return Summary(value=[Summary.Value(tag=tag, image=image)])


def _histogram(tag: str, values: Floats) -> Any:
    counts, edges = np.histogram(values, 30, (values.min() - 1e-9, values.max() + 1e-9))
    histogram = HistogramProto(
        min=edges[0],
        max=edges[-1],
        num=values.size,
        sum=values.sum(),
        sum_squares=np.square(values).sum(),
        bucket_limit=edges[1:],
        bucket=counts,
    )
    return Summary(value=[Summary.Value(tag=tag, histo=histogram)])


def _pr_curve(tag: str, ranking: Ranking) -> Any:
    limits = np.append(np.inf, -np.log(np.linspace(0, 1, PR_THRESHOLDS)[1:]))
    flagged = np.searchsorted(ranking.surprises, limits, "right")
    true, false = (np.where(flagged, c[flagged - 1], 0) for c in (ranking.true, ranking.false))
    precision, recall = true / np.maximum(true + false, 1e-7), true / true[0]
    data = np.array([true, false, false[0] - false, true[0] - true, precision, recall], np.float32)
    metadata = pr_curve_metadata.create_summary_metadata(tag, "", PR_THRESHOLDS)
    return Summary(
        value=[Summary.Value(tag=tag, tensor=make_tensor_proto(data), metadata=metadata)]
    )
