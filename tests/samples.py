import numpy as np


def blobs(rows=203, width=5, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, width))
    logits = X @ rng.standard_normal((width, classes)) / 1.5
    return X, (logits + rng.gumbel(size=(rows, classes))).argmax(axis=1)
