"""`logreg export`: the model as SavedModel or ONNX, loaded again and checked before it is kept."""

import contextlib
import io
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from logreg.config.schema import Strategy
from logreg.errors import ConfigError, TrainingError
from logreg.experiment.finished import Run
from logreg.runtime.arrays import Floats
from logreg.store.folder import FEATURES
from logreg.strategies import start_strategy

PROBE_ROWS = 16
TOLERANCE = 1e-4


def export(run: Run, kind: str, out: Path) -> Path:
    """Gives the path of the `features.json` that goes with the export."""
    features = out / FEATURES if kind == "savedmodel" else out.with_name(FEATURES)
    content = (run.folder / FEATURES).read_bytes()
    if out.exists() and (out.is_file() or any(out.iterdir()) or kind == "onnx"):
        raise ConfigError(f"{out}: it already exists. Remove it, or give --out another name.")
    if features.exists() and features.read_bytes() != content:
        raise ConfigError(f"{features} belongs to another model. Export to another folder.")
    model = run.model
    rows = _probe(run).astype(model.inputs[0].dtype)
    rows = np.pad(
        rows, ((0, 0), (0, model.inputs[0].shape[1] - rows.shape[1])), constant_values=0.5
    )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".partial-") as scratch:
            written = Path(scratch, out.name)
            # A GPU's default precision would fail the comparison.
            with contextlib.redirect_stdout(io.StringIO()), start_strategy(Strategy(name="cpu")):
                scores, expected = FORMATS[kind](model, written, rows), np.asarray(model(rows))
            if not np.allclose(scores, expected, rtol=0, atol=TOLERANCE):
                raise TrainingError("The export gives other probabilities, so it was not kept.")
            written.replace(out)
        if not features.exists():
            shutil.copyfile(run.folder / FEATURES, features)
    except OSError as error:
        raise ConfigError(f"{out}: cannot write it: {error.strerror}. Change --out.") from None
    return features


def _probe(run: Run) -> Floats:
    """Rows with moderate logits, because saturated probabilities would agree whatever was wrong."""
    encoder, kernel = run.predictor.encoder, run.predictor.coefficients[:, :-1]
    noise = np.random.default_rng(0).standard_normal((PROBE_ROWS, encoder.width))
    features = noise / max(float(np.linalg.norm(kernel, axis=1).max()), 1e-3)
    to_even = np.linalg.lstsq(kernel, -run.predictor.coefficients[:, -1], rcond=1e-6)[0]
    centres, spreads = encoder.stored_units()
    return np.asarray((features + to_even) * spreads + centres)


def _saved_model(model: Any, path: Path, rows: Floats) -> Any:
    import tensorflow as tf

    model.export(str(path), format="tf_saved_model", verbose=False)
    loaded = tf.saved_model.load(str(path))  # Its variables live only while this name does.
    return loaded.serve(rows)


def _onnx(model: Any, path: Path, rows: Floats) -> Any:
    try:
        import onnxruntime
        import tf2onnx  # noqa: F401  Keras converts with it.
    except ImportError:
        raise ConfigError('ONNX export needs an extra. Run: pip install ".[onnx]"') from None
    model(rows)
    model.export(str(path), format="onnx", verbose=False)
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        return session.run(None, {session.get_inputs()[0].name: rows})[0]
    except Exception as error:  # Its errors share no narrower base class.
        raise TrainingError(f"Keras wrote an ONNX file that does not run ({error}).") from None


FORMATS: dict[str, Callable[[Any, Path, Floats], Any]] = {"savedmodel": _saved_model, "onnx": _onnx}
