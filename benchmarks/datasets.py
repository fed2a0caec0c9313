"""The data of the benchmarks: MNIST, Fashion-MNIST if installed, and generated problems."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse, special

from logreg.data.adapters.idx import read_idx
from logreg.data.files import BUNDLED

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def mnist():
    with np.load(BUNDLED / "mnist.npz") as file:
        return file["x_train"].reshape(-1, 784) / np.float32(255), file["y_train"]


def fashion_mnist():
    images = read_idx(FASHION / "train-images-idx3-ubyte.gz").reshape(-1, 784)
    return images / np.float32(255), read_idx(FASHION / "train-labels-idx1-ubyte.gz")


def labels_for(logits, rng, strength=2.0):
    return (rng.random(len(logits)) < special.expit(strength * logits / logits.std())).astype(int)


def correlated(rows, width, relevant=1.0, seed=0):
    """Neighbouring columns have a correlation of 0.9."""
    rng = np.random.default_rng(seed)
    distance = np.abs(np.subtract.outer(np.arange(width), np.arange(width)))
    X = rng.standard_normal((rows, width)) @ np.linalg.cholesky(0.9**distance).T
    return X, labels_for(X @ (rng.standard_normal(width) * (rng.random(width) < relevant)), rng)


def documents(rows, width, words=50, seed=0):
    """Like text: column frequencies follow Zipf's law, and rows have length 1."""
    rng = np.random.default_rng(seed)
    frequencies = 1 / (np.arange(width) + 10)
    columns = rng.choice(width, rows * words, p=frequencies / frequencies.sum()).astype(np.int32)
    pointers = np.arange(rows + 1, dtype=np.int32) * words
    X = sparse.csr_matrix((np.full(len(columns), words**-0.5), columns, pointers), (rows, width))
    X.sum_duplicates()
    logits = X @ (rng.standard_normal(width) * (rng.random(width) < 0.1))
    return X, labels_for(logits - logits.mean(), rng, 3.0)


def mixed_table(rows, seed=0):
    """23 numeric columns, three with blanks, 12 categorical ones of 2 to 80 levels, and a label."""
    rng = np.random.default_rng(seed)
    X, _ = correlated(rows, 23, seed=seed)
    logits, columns = X @ rng.standard_normal(23) / 4, {}
    for index in range(23):
        values = (X[:, index] * 10.0 ** (index % 4) + index).round(3)
        columns[f"n{index}"] = np.where(rng.random(rows) < 0.02 * (index < 3), np.nan, values)
    for index, count in enumerate((2, 2, 3, 4, 5, 7, 10, 12, 20, 30, 50, 80)):
        shares = 1 / (1 + np.arange(count))
        codes = rng.choice(count, rows, p=shares / shares.sum())
        columns[f"c{index}"] = pd.Categorical.from_codes(codes, [f"level{k}" for k in range(count)])
        logits += rng.standard_normal(count)[codes] / 2
    columns["label"] = np.array(["no", "yes"])[labels_for(logits - logits.mean(), rng)]
    return pd.DataFrame(columns)


def embeddings(rows, width, classes, seed=0):
    """Class centres in families of ten, a spread that falls as 1/√column, an offset, a rotation."""
    rng = np.random.default_rng(seed)
    spread = 1 / np.sqrt(1 + np.arange(width))
    families = rng.standard_normal((-(-classes // 10), width)).repeat(10, axis=0)[:classes]
    centres = 0.5 * families + 0.2 * rng.standard_normal((classes, width))
    y = rng.integers(0, classes, rows)
    X = (centres[y] + rng.standard_normal((rows, width), np.float32) + 0.5) * spread
    rotation = np.linalg.qr(rng.standard_normal((width, width)))[0]
    return X.astype(np.float32) @ rotation.astype(np.float32), y


def heavy_tailed(rows, width, seed=0):
    """Correlated columns with Student's t tails of three degrees of freedom."""
    X, _ = correlated(rows, width, seed=seed)
    rng = np.random.default_rng(seed + 1)
    X /= np.sqrt(rng.chisquare(3, (rows, 1)) / 3)
    return X, labels_for(X @ rng.standard_normal(width), rng, 3.0)


def banking77_embeddings(parts=("train",)):
    """From the npz file that BANKING77_EMBEDDINGS names, with `x_train`, `y_train` and so on."""
    with np.load(os.environ["BANKING77_EMBEDDINGS"]) as file:
        X, y = (np.concatenate([file[f"{name}_{part}"] for part in parts]) for name in "xy")
    return X, np.unique(y, return_inverse=True)[1]


def banking77_ngrams():
    """From the training CSV file that BANKING77 names: words, their pairs, and 2 to 5 letters."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts, labels = (column for _, column in pd.read_csv(os.environ["BANKING77"]).items())
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2)
    X = sparse.hstack([each.fit_transform(texts) for each in (words, letters)], "csr")
    return X, np.unique(labels, return_inverse=True)[1]
