"""A hunt for cliffs: seeded shapes, class counts, densities and penalties, each against its peers.

Peers are stopped at twice our time, so a cell below 2.0x is one that needs work.
"""

import itertools

import numpy as np
from sklearn import datasets as bundled
from sklearn.preprocessing import scale

from benchmarks import datasets
from benchmarks.exact import race

PENALTIES = {"strong L2": (100, 0), "weak L2": (1, 0), "lasso": (0, 10), "elastic net": (1, 3)}
"""In units of 1 / rows."""


def sparse_classes(rows, width, classes):
    X, _ = datasets.documents(rows, width)
    rng = np.random.default_rng(classes)
    logits = X @ (rng.standard_normal((width, classes)) * (rng.random((width, 1)) < 0.1))
    return X, (3 * logits / logits.std() + rng.gumbel(size=logits.shape)).argmax(axis=1)


def problems():
    for name, load in (("digits", bundled.load_digits), ("cancer", bundled.load_breast_cancer)):
        X, y = load(return_X_y=True)
        yield name, scale(X), y
    X, y = datasets.mnist()
    yield "MNIST, 3 against 5", X[np.isin(y, (3, 5))], (y[np.isin(y, (3, 5))] == 5).astype(int)
    for rows, width in ((30_000, 20), (20_000, 300), (500, 5000)):
        yield "correlated", *datasets.correlated(rows, width, 0.2)
    for rows, width, classes in ((50_000, 20, 5), (5000, 100, 30), (1000, 2000, 5)):
        yield "embeddings", *datasets.embeddings(rows, width, classes)
    for rows, width, classes in ((20_000, 2000, 2), (20_000, 50_000, 2), (10_000, 10_000, 10)):
        yield "sparse", *sparse_classes(rows, width, classes)


def cells():
    for (name, X, y), (kind, strengths) in itertools.product(problems(), PENALTIES.items()):
        job = f"{name}, {X.shape[0]:,} × {X.shape[1]:,}, {y.max() + 1} classes, {kind}"
        yield race(job, X, y, *(strength / len(y) for strength in strengths), 2, 0.2)


JOBS = (cells,)
