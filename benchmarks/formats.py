"""From a file of each format to encoded rows, without the imports. Images are whole commands."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder

from benchmarks import datasets, plain_sklearn
from benchmarks.harness import Row, command, isolated, quickest
from logreg.config import load_config
from logreg.runner import load_prepared


def race(job, suffix, write, peer, peer_name):
    with tempfile.TemporaryDirectory() as folder:
        isolated(partial(write, path := Path(folder, f"rows{suffix}")))
        config = load_config({"data": {"path": path, "test": 0}})
        works = partial(load_prepared, config), partial(peer, path)
        times = [isolated(lambda work=work: quickest(work, 2.0)[0]) for work in works]
    return Row(job, *times, peer_name)


def tables():
    read_csv, lines = partial(pd.read_csv, engine="pyarrow"), {"orient": "records", "lines": True}
    read_json = partial(pd.read_json, engine="pyarrow", lines=True)
    read_excel, frame = partial(pd.read_excel, engine="calamine"), pd.DataFrame
    for name, suffix, writer, read, sizes in (
        ("CSV", ".csv", frame.to_csv, read_csv, (1000, 300_000)),
        ("Gzipped CSV", ".csv.gz", frame.to_csv, read_csv, (300_000,)),
        ("Parquet", ".parquet", frame.to_parquet, pd.read_parquet, (1000, 1_000_000)),
        ("500 Parquet parts", "", in_parts, pd.read_parquet, (200_000,)),
        ("JSON Lines", ".jsonl", partial(frame.to_json, **lines), read_json, (200_000,)),
        ("Excel", ".xlsx", frame.to_excel, read_excel, (20_000,)),
    ):
        for rows in sizes:

            def write(path, rows=rows, writer=writer):
                writer(datasets.mixed_table(rows), path, index=False)

            def peer(path, read=read):
                return plain_sklearn.encoder().fit_transform(read(path).drop(columns="label"))

            yield race(f"{name}, {rows:,} × 36", suffix, write, peer, "pandas, `ColumnTransformer`")


def in_parts(frame, folder, index):
    folder.mkdir()
    for number, part in frame.groupby(frame.index % 500):
        part.to_parquet(folder / f"{number}.parquet", index=index)


def wide():
    def write(path):
        X, y = datasets.correlated(200, 20)
        noise = np.random.default_rng(0).standard_normal((200, 19_980))
        frame = pd.DataFrame(np.hstack([X, noise]).round(4)).add_prefix("g")
        frame.assign(label=y).to_csv(path, index=False)

    yield race("CSV, 200 × 20,000", ".csv", write, pd.read_csv, "`pandas.read_csv` alone")


def text():
    def write(path, rows):
        X, y = datasets.documents(rows, 50_000, words=30)
        words = np.split(np.char.add("w", X.indices.astype(str)), X.indptr[1:-1])
        pd.DataFrame({"text": map(" ".join, words), "label": y}).to_csv(path, index=False)

    def peer(path):
        return TfidfVectorizer(min_df=2).fit_transform(pd.read_csv(path, engine="pyarrow")["text"])

    for rows in (1000, 200_000):
        job = f"Text, {rows:,} × 30 words"
        yield race(job, ".csv", partial(write, rows=rows), peer, "`TfidfVectorizer`")


def dates():
    def write(path, rows):
        rng = np.random.default_rng(0)
        moments = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 10**8, rows), "s")
        pd.DataFrame({"when": moments, "label": rng.integers(0, 2, rows)}).to_csv(path, index=False)

    def peer(path):
        when = pd.read_csv(path, engine="pyarrow")["when"].dt
        return OneHotEncoder().fit_transform(np.column_stack([when.month, when.weekday, when.hour]))

    for rows in (1000, 1_000_000):
        job = f"Dates with times, {rows:,}"
        yield race(job, ".csv", partial(write, rows=rows), peer, "pandas, `OneHotEncoder`")


def arrays():
    for rows in (1000, 200_000):

        def svmlight(path, rows=rows):
            dump_svmlight_file(*datasets.documents(rows, 100_000), str(path))

        def npz(path, rows=rows):
            np.savez(path, **dict(zip("Xy", datasets.correlated(rows, 200), strict=True)))

        job = f"svmlight, {rows:,} × 50 entries"
        yield race(job, ".svm", svmlight, load_svmlight_file, "`load_svmlight_file`")
        yield race(f"npz, {rows:,} × 200", ".npz", npz, lambda p: dict(np.load(p)), "`numpy.load`")


def keras_on_images(folder, settings, accuracy):
    """The whole command, with the fewest epochs that come within half a point of `accuracy`."""
    script, out = Path(__file__).with_name("plain_keras_images.py"), folder.with_name("accuracy")
    for epochs in (1, 2, 3, 5, 8, 12):
        seconds, _ = command(script, folder, epochs, settings, out)
        if (reached := float(out.read_text())) >= accuracy - 0.005:
            break
    return seconds, f"Keras, {settings}, {epochs} epochs ({reached:.3f})"


def images():
    X, y = datasets.mnist()
    with tempfile.TemporaryDirectory() as name:
        folder, config, run = (Path(name, each) for each in ("images", "a.yaml", "run"))
        for index, (pixels, label) in enumerate(zip(X, y, strict=True)):
            (own := folder / str(label)).mkdir(parents=True, exist_ok=True)
            grey = (pixels * 255).round().astype(np.uint8).reshape(28, 28)
            Image.fromarray(grey).save(own / f"{index}.png")
        config.write_text("data: {path: images}")
        ours, _ = command("-m", "logreg", "train", config, "--out", run)
        accuracy = json.loads((run / "metrics.json").read_text())["test"]["accuracy"]
        job = f"`logreg train` on {len(y):,} PNG files, with the report (accuracy {accuracy:.3f})"
        for settings in ("tuned", "plain"):
            yield Row(job, ours, *keras_on_images(folder, settings, accuracy))


JOBS = (tables, wide, text, dates, arrays, images)
