"""`logreg predict`: a file of any size in, a CSV file out, one chunk at a time."""

import itertools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import yaml

from logreg.config.plugins import file_of, is_plugin
from logreg.config.sources import Paths, files_in, paths_of
from logreg.data.new_rows import Note
from logreg.errors import ConfigError
from logreg.evaluation.reasons import Explainer
from logreg.experiment.finished import Run
from logreg.experiment.scoring import Watch
from logreg.reporting import tables
from logreg.runtime.arrays import Inputs
from logreg.runtime.threads import ahead, single_threaded_blas
from logreg.store.atomic import replacing
from logreg.store.folder import CONFIG


def predict_file(run: Run, path: Paths, out: Path | None, note: Note, reasons: int = 0) -> None:
    """Without `out`, to standard output."""
    if out is None:
        return _write(run, path, sys.stdout.buffer, note, reasons)
    _refuse_precious(out, path, run)
    if any(
        out.resolve().is_relative_to(each.resolve()) for each in paths_of(path) if each.is_dir()
    ):
        raise ConfigError(
            f"{out}: it lies in the input folder, whose part it would become. Change --out."
        )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out.resolve()) as partial, partial.open("wb") as file:
            _write(run, path, file, note, reasons)
    except OSError as error:
        raise ConfigError(f"{out}: cannot write it: {error.strerror}. Change --out.") from None


def _refuse_precious(out: Path, source: Paths, run: Run) -> None:
    if not os.path.exists(out):  # noqa: PTH110  Path.exists raises where it may not look.
        return
    if not out.is_file():
        raise ConfigError(
            f"{out}: it is not a regular file. Give --out a file's name, or leave it out to write "
            "to standard output."
        )
    named = [*_files_in(yaml.safe_load((run.folder / CONFIG).read_bytes()))]
    is_needed = any(
        os.path.exists(file) and out.samefile(file)  # noqa: PTH110 (it cannot raise)
        for file in files_in((*paths_of(source), *named))
    )
    if is_needed or any(map(out.resolve().is_relative_to, (run.folder.resolve(), *named))):
        raise ConfigError(
            f"{out}: that is the input, a file of the run, or data that it was trained on. "
            "Give --out another name."
        )


def _files_in(settings: Any, key: str = "") -> Iterator[Path]:
    """The data and the user's own code that a saved config names."""
    if isinstance(settings, dict | list):
        for name, value in settings.items() if isinstance(settings, dict) else enumerate(settings):
            yield from _files_in(value, key if isinstance(name, int) else name)
    elif isinstance(settings, str) and (is_plugin(settings) or key.endswith(("path", "labels"))):
        yield file_of(settings) if is_plugin(settings) else Path(settings)


def _write(run: Run, path: Paths, sink: IO[bytes], note: Note, reasons: int) -> None:
    predictor, watch, explainer = run.predictor, Watch(run.predictor), Explainer(run.predictor)

    files = iter(predictor.encoder.row_names(path))

    def named(inputs: Inputs) -> tuple[Inputs, dict[str, Any]]:
        names = [*itertools.islice(files, inputs.shape[0])]
        return watch.add(inputs), {"file": pa.array(names)} if names else {}

    def scored(chunk: tuple[Inputs, dict[str, Any]]) -> pa.Table:
        inputs, leading = chunk
        probabilities = np.exp(predictor.of_matrix(matrix := predictor.encoder.matrix(inputs)))
        columns = {}
        if reasons:
            strongest = explainer.strongest(
                inputs, matrix, predictor.decide(probabilities), reasons
            )
            for rank, (chosen, effects) in enumerate(zip(*strongest, strict=True), 1):
                columns[f"reason_{rank}"] = pa.array(explainer.names).take(chosen)
                columns[f"reason_{rank}_effect"] = effects
        return tables.prediction_table(predictor, inputs, probabilities, leading, columns)

    with single_threaded_blas():
        tables.write_csv(ahead(scored, map(named, predictor.encoder.chunks(path, note))), sink)
    for sentence in (*watch.alerts(), *run.lacks()):
        note(sentence)
