"""`logreg export`: the model as SQL, ONNX or SavedModel, run and checked before it is kept."""

import contextlib
import io
import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from logreg.config.schema import Strategy
from logreg.errors import ConfigError, TrainingError
from logreg.experiment.finished import Run
from logreg.exports.program import Program
from logreg.features.encoder import own_units
from logreg.model.objective import log_probabilities
from logreg.runtime.arrays import Floats
from logreg.store.folder import FEATURES, NETWORK
from logreg.strategies import start_strategy

PROBE_ROWS = 16
RAW_TOLERANCE, ENCODED_TOLERANCE = 1e-6, 1e-4


@dataclass(frozen=True)
class Request:
    format: str
    inputs: str | None = None
    dialect: str | None = None
    table: str | None = None

    def __post_init__(self) -> None:
        if self.format != "sql" and (self.dialect or self.table):
            raise ConfigError(
                "--dialect and --table do nothing unless --format is sql. Remove them."
            )
        if (self.format, self.inputs) in (("sql", "encoded"), ("savedmodel", "raw")):
            raise ConfigError(f"--format {self.format} cannot take {self.inputs} inputs. Use onnx.")

    @property
    def is_raw(self) -> bool:
        return self.format == "sql" or self.inputs == "raw"


def export(run: Run, request: Request, out: Path) -> Path | None:
    """Gives the path of the `features.json` that goes with an export of encoded inputs."""
    is_folder = request.format == "savedmodel"
    features = None if request.is_raw else out / FEATURES if is_folder else out.with_name(FEATURES)
    if out.exists() and (out.is_file() or any(out.iterdir()) or not is_folder):
        raise ConfigError(f"{out}: it already exists. Remove it, or give --out another name.")
    if (
        features
        and features.exists()
        and features.read_bytes() != (run.folder / FEATURES).read_bytes()
    ):
        raise ConfigError(f"{features} belongs to another model. Export to another folder.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
            scores, expected = FORMATS[request.format](
                run, request, written := Path(scratch, out.name)
            )
            tolerance = RAW_TOLERANCE if request.is_raw else ENCODED_TOLERANCE
            if not np.allclose(scores, expected, rtol=0, atol=tolerance):
                raise TrainingError("The export gives other probabilities, so it was not kept.")
            written.replace(out)
        if features and not features.exists():
            shutil.copyfile(run.folder / FEATURES, features)
    except OSError as error:
        raise ConfigError(f"{out}: cannot write it: {error.strerror}. Change --out.") from None
    return features


def _sql(run: Run, request: Request, path: Path) -> tuple[Floats, Floats]:
    from logreg.exports import sql

    program = Program.of(run.predictor)
    path.write_text(
        sql.to_sql(program, request.dialect or "duckdb", request.table or "data"), "utf-8"
    )
    raw, expected = program.probe()
    return sql.run_in_sqlite(program, raw), expected


def _onnx(run: Run, request: Request, path: Path) -> tuple[Floats, Floats]:
    try:
        from logreg.exports import onnx
    except ImportError:
        raise ConfigError('ONNX export needs an extra. Run: pip install ".[onnx]"') from None
    if request.is_raw:
        path.write_bytes(onnx.from_raw(program := Program.of(run.predictor)))
        raw, expected = program.probe()
        return onnx.run(path.read_bytes(), raw), expected
    stored, rows, expected = _encoded_probe(run)
    path.write_bytes(onnx.from_encoded(stored, rows.dtype.name))
    return onnx.run(path.read_bytes(), {"rows": rows}), expected


def _saved_model(run: Run, request: Request, path: Path) -> tuple[Floats, Floats]:
    model, (_, rows, expected) = run.model, _encoded_probe(run)
    import tensorflow as tf

    # A GPU's default precision would fail the comparison.
    with contextlib.redirect_stdout(io.StringIO()), start_strategy(Strategy(name="cpu")):
        model.export(str(path), format="tf_saved_model", verbose=False)
        loaded = tf.saved_model.load(str(path))  # Its variables live only while this name does.
        return np.asarray(loaded.serve(rows)), expected


def _encoded_probe(run: Run) -> tuple[Floats, Floats, Floats]:
    """The coefficients of the Keras model's inputs, some such inputs, and its outputs for them.

    Their logits are moderate, because saturated probabilities would agree whatever was wrong.
    """
    with zipfile.ZipFile(run.folder / NETWORK) as archive:
        first: Any = json.loads(archive.read("config.json"))["config"]["layers"][0]["config"]
    encoder, coefficients = run.predictor.encoder, run.predictor.coefficients
    centres, spreads = (np.broadcast_to(own, encoder.width) for own in encoder.stored_units())
    noise = np.random.default_rng(0).standard_normal((PROBE_ROWS, encoder.width))
    features = noise / max(float(np.linalg.norm(coefficients[:, :-1], axis=1).max()), 1e-3)
    features += np.linalg.lstsq(coefficients[:, :-1], -coefficients[:, -1], rcond=1e-6)[0]
    stored, rows = own_units(coefficients, centres, spreads), features * spreads + centres
    if first["batch_shape"][1] > encoder.width:  # The last input is an offset.
        stored, rows = np.insert(stored, -1, 1.0, axis=1), np.column_stack([rows, noise[:, 0]])
    rows = rows.astype(first["dtype"])
    expected = np.exp(log_probabilities(stored[:, :-1] @ rows.T + stored[:, -1:]))
    return stored, rows, expected[-len(stored) :].T


FORMATS: dict[str, Callable[[Run, Request, Path], tuple[Floats, Floats]]] = {
    "savedmodel": _saved_model,
    "onnx": _onnx,
    "sql": _sql,
}
"""Each writes the export, and gives its probabilities beside the model's."""
