import itertools

import numpy as np
import pandas as pd


def blobs(rows=203, width=5, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, width))
    logits = X @ rng.standard_normal((width, classes)) / 1.5
    return X, (logits + rng.gumbel(size=(rows, classes))).argmax(axis=1)


def smooth_rows(rows, width, classes):
    """Like pixels, each column is close to the one before it."""
    X, y = blobs(rows, 8, classes)
    steps = np.random.default_rng(1).standard_normal((rows, width))
    return (steps + X.repeat(-(-width // 8), axis=1)[:, :width] / 8).cumsum(axis=1) / 2, y


def shoppers(rows, seed=0):
    """A column of every role, with blanks, and rows in the order of their dates."""
    rng = np.random.default_rng(seed)
    words = np.array([f"word{index}" for index in range(40)])
    frame = pd.DataFrame(
        {
            "id": [f"C{number:06}" for number in range(rows)],
            "income": np.where(rng.random(rows) < 0.05, np.nan, rng.normal(1500, 900, rows)).round(
                2
            ),
            "age": rng.integers(18, 80, rows),
            "city": rng.choice(["Zürich", "New York", "Oslo", None], rows),
            "joined": pd.Timestamp("2022-01-01") + pd.to_timedelta(np.arange(rows) // 9, "D"),
            "remark": [" ".join(chosen) for chosen in rng.choice(words, (rows, 4))],
            "shop": [f"S{number}" for number in rng.integers(0, 30, rows)],
            "weight": rng.integers(1, 4, rows),
        }
    )
    logits = frame.income.fillna(0) / 700 + (frame.city == "Oslo") - frame.age / 25
    logits += frame.remark.str.contains("word7") + rng.logistic(size=rows)
    return frame.assign(churn=np.where(logits > 0, "Yes", "No"))


def in_parts(frame, folder, suffix=".csv", cuts=(0, 330, 450, 600, 700)):
    """Every other part has its columns in reverse."""
    folder.mkdir()
    for index, ends in enumerate(itertools.pairwise(cuts)):
        part, path = frame.iloc[slice(*ends), :: (-1) ** index], folder / f"part{index}{suffix}"
        if suffix == ".parquet":
            part.to_parquet(path, row_group_size=200, index=False)
        else:
            part.to_csv(path, index=False)
    return folder
