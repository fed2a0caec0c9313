"""An example loader. Replace the body with your own."""

from importlib.resources import files

import numpy as np


def load_data():
    """Return train_X, train_Y, test_X, test_Y. Labels may be one-hot rows, numbers or text."""
    with (files("logreg") / "data/bundled/mnist.npz").open("rb") as file:
        mnist = dict(np.load(file))
    one_hot = np.eye(10, dtype=np.float32)
    return (
        mnist["x_train"] / np.float32(255),
        one_hot[mnist["y_train"]],
        mnist["x_test"] / np.float32(255),
        one_hot[mnist["y_test"]],
    )
