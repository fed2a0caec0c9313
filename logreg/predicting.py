"""`logreg predict`: a file of any size in, a CSV file out, one chunk at a time."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from logreg.arrays import Inputs
from logreg.data.new_rows import Note
from logreg.errors import ConfigError
from logreg.features import TableEncoder
from logreg.parallel import ahead, single_threaded_blas
from logreg.reporting import tables, wording
from logreg.run import Run
from logreg.store.atomic import replacing


def predict_file(run: Run, path: Path, out: Path | None, note: Note) -> None:
    """Without `out`, to standard output."""
    if out is None:
        return _write(run, path, sys.stdout.buffer, note)
    if out.is_file() and (
        out.resolve() == path.resolve() or out.resolve().parent == run.folder.resolve()
    ):
        raise ConfigError(
            f"{out}: that is the input, or a file of the run. Give --out another name."
        )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out.resolve()) as partial, partial.open("wb") as file:
            _write(run, path, file, note)
    except OSError as error:
        raise ConfigError(
            f"{out}: cannot write it: {error.strerror}. Give --out another place."
        ) from None


def _write(run: Run, path: Path, sink: IO[bytes], note: Note) -> None:
    predictor, unseen = run.predictor, Counter[str]()

    def pieces() -> Iterator[pa.Table]:
        for table, counts in ahead(scored, run.chunks(path, note)):
            unseen.update(counts)
            yield table

    def scored(inputs: Inputs) -> tuple[pa.Table, dict[str, int]]:
        probabilities, encoder = np.exp(predictor.log_probabilities(inputs)), predictor.encoder
        counts = encoder.unseen(inputs) if isinstance(encoder, TableEncoder) else {}
        return tables.prediction_table(predictor, inputs, probabilities), counts

    with single_threaded_blas():
        tables.write_csv(pieces(), sink)
    for sentence in wording.unseen_levels(unseen):
        note(sentence)
