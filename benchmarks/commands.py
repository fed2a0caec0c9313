"""Whole commands, start-up included, against scripts that do the same with other libraries."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, command, isolated
from benchmarks.tables import L2, write

PEER, PEER_NAME = Path(__file__).with_name("plain_sklearn.py"), "a scikit-learn script"
KERAS_EXPORT = """
import keras, sys
model = keras.saving.load_model(sys.argv[1])
model(keras.ops.zeros((1, model.input_shape[1])))
model.export(sys.argv[2], format=sys.argv[3], verbose=False)
"""


def best(arguments):
    """Of two runs. `arguments` takes a new folder, for the output."""

    def once():
        with tempfile.TemporaryDirectory() as out:
            return command(*arguments(Path(out)))[0]

    return min(once(), once())


def ours(*arguments):
    return best(lambda out: ("-m", "logreg", *arguments, "--out", out / "out"))


def prepared(folder, rows):
    isolated(partial(write, path := Path(folder, f"{rows}.csv"), rows))
    path.with_suffix(".yaml").write_text(f"data: {{path: {path}}}\nloss: {{l2: {L2}}}")
    return path, path.with_suffix(".yaml")


def train_and_predict():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1000, 1_000_000):
            path, config = prepared(folder, rows)
            peer = best(lambda out, path=path: (PEER, "train", path, L2, out))
            yield Row(f"`logreg train`, {rows:,} × 36", ours("train", config), peer, PEER_NAME)
        small, config = prepared(folder, 10_000)
        command("-m", "logreg", "train", config, "--out", run := Path(folder, "run"))
        command(PEER, "train", small, L2, folder)
        (one := Path(folder, "one.csv")).write_text("\n".join(small.read_text().split("\n")[:2]))
        for size, file in (("one row", one), ("1,000,000 rows", path)):
            peer = best(lambda out, file=file: (PEER, "predict", folder, file, out / "p.csv"))
            yield Row(f"`logreg predict`, {size}", ours("predict", run, file), peer, PEER_NAME)


def sweep():
    penalties = ("1e-5", "1e-4", "1e-3", "1e-2")
    with tempfile.TemporaryDirectory() as folder:
        for rows in (1000, 100_000):
            path, config = prepared(folder, rows)
            seconds = ours("sweep", config, f"loss.l2={','.join(penalties)}", "data.test=0")
            peer = command(PEER, "sweep", path, *penalties)[0]
            job = f"`logreg sweep`, 4 penalties × 5 folds, {rows:,} × 36"
            yield Row(job, seconds, peer, "`GridSearchCV`, with no reports")


def export():
    with tempfile.TemporaryDirectory() as folder:
        command("-m", "logreg", "train", prepared(folder, 1000)[1], "--out", run := f"{folder}/run")
        script = "-c", KERAS_EXPORT, f"{run}/model.keras"
        peer = best(lambda out: (*script, out / "model", "tf_saved_model"))
        seconds = ours("export", run, "--format", "savedmodel")
        yield Row("`logreg export`, SavedModel", seconds, peer, "`model.export`, unchecked")


JOBS = (train_and_predict, sweep, export)
