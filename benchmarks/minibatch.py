"""Gradient optimizers: `fit.seconds`, compilation included, against `model.fit` and NumPy."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file

from benchmarks import datasets
from benchmarks.harness import Row, command, isolated, median_of, timed, trained
from logreg.data.files import BUNDLED

CONFIGS = Path(__file__).parent.parent / "configs"
RECIPE = CONFIGS / "mnist_softmax.yaml"
SGD = {"name": "sgd", "learning_rate": 0.01}


def ours(config, overrides=None):
    return median_of(3, lambda: trained(config, overrides)["fit"]["seconds"])


def keras_fit(X, y, optimizer=SGD, batch=100, reduction="sum", **settings):
    import keras

    outputs, losses = (1, "Binary") if y.max() == 1 else (10, "SparseCategorical")
    arguments = {key: value for key, value in optimizer.items() if key != "name"}

    def train():
        model = keras.Sequential([keras.layers.Dense(outputs, kernel_initializer="zeros")])
        loss = getattr(keras.losses, f"{losses}Crossentropy")(from_logits=True, reduction=reduction)
        built = keras.optimizers.get({"class_name": optimizer["name"], "config": arguments})
        model.compile(built, loss, **settings)
        model.fit(X[5000:], y[5000:], batch_size=batch, epochs=30, verbose=0)

    return timed(train)[0]


def best_keras_fit(X, y, batch=100, **recipe):
    """The peer neither validates nor measures accuracy, and runs an epoch in one execution."""
    fit = partial(keras_fit, X, y, batch=batch, steps_per_execution=-(-55000 // batch), **recipe)
    return min(isolated(partial(fit, jit_compile=jit)) for jit in (False, True))


def numpy_loop(X, y):
    X, targets, rng = X[5000:], np.eye(10, dtype=np.float32)[y[5000:]], np.random.default_rng(0)
    kernel, bias = np.zeros((784, 10), np.float32), np.zeros(10, np.float32)
    for _ in range(30):
        for rows in rng.permutation(len(X)).reshape(-1, 100):
            batch = X[rows]
            logits = batch @ kernel + bias
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            step = 0.01 * (odds / odds.sum(axis=1, keepdims=True) - targets[rows])
            kernel -= batch.T @ step
            bias -= step.sum(axis=0)


def recipe():
    (X, y), seconds = datasets.mnist(), ours(RECIPE)
    job = "MNIST recipe"
    yield Row(
        job, seconds, median_of(3, lambda: timed(lambda: numpy_loop(X, y))[0]), "a NumPy loop"
    )
    yield Row(job, seconds, best_keras_fit(X, y), "`model.fit`, best settings")
    yield Row(job, seconds, isolated(lambda: keras_fit(X, y)), "`model.fit`, defaults")


def momentum():
    optimizer = SGD | {"momentum": 0.9, "learning_rate": 0.001}
    seconds = ours(RECIPE, {"optimizer": optimizer, "training.batch_size": 128})
    peer = isolated(lambda: keras_fit(*datasets.mnist(), optimizer, 128))
    yield Row("MNIST, momentum and batches of 128", seconds, peer, "`model.fit`, defaults")


def small_batches():
    adam, (X, y) = {"name": "adam", "learning_rate": 0.001}, datasets.mnist()
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, X=X, y=y % 2)
        data = {"adapter": "npz", "path": file.name, "test": 0, "validation": 5000}
        settings = {"data": data, "model.kind": "auto", "training.batch_size": 32}
        seconds = ours(RECIPE, settings | {"optimizer": adam})
    peer = best_keras_fit(X, y % 2, 32, optimizer=adam)
    yield Row("Binary, floats, Adam, batches of 32", seconds, peer, "`model.fit`, best settings")


def sparse_rows():
    """XLA does not compile the peer's sparse batches."""
    adam, (X, y) = {"name": "adam", "learning_rate": 0.001}, datasets.documents(60_000, 10_000)
    with tempfile.NamedTemporaryFile(suffix=".svm") as file:
        dump_svmlight_file(X, y, file.name)
        data = {"adapter": "libsvm", "path": file.name, "test": 0, "validation": 5000}
        seconds = ours(RECIPE, {"data": data, "model.kind": "auto", "optimizer": adam})
    peer = isolated(lambda: keras_fit(X, y, adam, steps_per_execution=550, jit_compile=False))
    yield Row("Binary, sparse, 10,000 columns, Adam", seconds, peer, "`model.fit`, best settings")


def tiny():
    """The admissions recipe, on generated scores of the same size and range."""
    rng = np.random.default_rng(0)
    X = rng.uniform(30, 100, (100, 2)).astype(np.float32)
    y = datasets.labels_for(X.sum(axis=1) - 125, rng, 4.0).astype(np.float32)

    def stepping(jit, steps=20_000):
        import tensorflow as tf

        kernel, bias = tf.Variable(tf.zeros((2, 1))), tf.Variable(-0.9)

        @tf.function(jit_compile=jit)
        def step():
            residuals = tf.sigmoid(X @ kernel + bias) - y[:, None]
            kernel.assign_sub(0.001 * X.T @ residuals / len(X))
            bias.assign_sub(0.001 * tf.reduce_mean(residuals))

        step()
        return timed(lambda: [step() for _ in range(steps)])[0] * 1e6 / steps

    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        np.savetxt(file.name, np.column_stack([X, y]), delimiter=",")
        seconds = ours(CONFIGS / "admissions_sigmoid.yaml", {"data.path": file.name})
    peer = min(isolated(partial(stepping, jit)) for jit in (False, True))
    yield Row("1,000,000 steps on 100 × 2", seconds, peer, "a `tf.function` step, extrapolated")


def whole_command():
    def train():
        with tempfile.TemporaryDirectory() as folder:
            return command("-m", "logreg", "train", RECIPE, "--out", folder)

    seconds, memory = sorted(train() for _ in range(3))[1]
    peer = command(Path(__file__).with_name("plain_keras.py"), BUNDLED / "mnist.npz")
    yield Row("`logreg train` on MNIST, with the report", seconds, peer[0], "a plain Keras script")
    yield Row("The same, peak memory", memory, peer[1], "a plain Keras script", "GB")


JOBS = (whole_command, recipe, momentum, tiny, small_batches, sparse_rows)
