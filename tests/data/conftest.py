import io

import numpy as np
import pandas as pd
import pytest

from logreg.commands.predict import predict_file


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def labelled(rng):
    """A table whose label follows `signal`, with a column of noise."""

    def frame(signal, **columns):
        signal = np.asarray(signal, float)
        logits = 3 * (signal - signal.mean()) / signal.std() + rng.logistic(size=len(signal))
        return pd.DataFrame(
            columns | {"x": rng.normal(size=len(signal)).round(2), "y": (logits > 0) * 1}
        )

    return frame


@pytest.fixture
def scores(new_path):
    """What `logreg predict` writes for this text."""

    def table(run, text, notes=None):
        (path := new_path(".csv")).write_bytes(text.encode() if isinstance(text, str) else text)
        predict_file(run, path, out := new_path(".csv"), ([] if notes is None else notes).append)
        return pd.read_csv(io.BytesIO(out.read_bytes()), dtype={"order_id": str})

    return table
