"""The peer of the whole command: a plain Keras script that trains and prints the accuracy."""

import sys

import keras
import numpy as np

data = np.load(sys.argv[1])
x, x_test = (data[name].reshape(-1, 784) / np.float32(255) for name in ("x_train", "x_test"))
y = data["y_train"]
model = keras.Sequential([keras.layers.Dense(10, "softmax", kernel_initializer="zeros")])
loss = keras.losses.SparseCategoricalCrossentropy(reduction="sum")
model.compile(keras.optimizers.SGD(0.01), loss, metrics=["accuracy"])
model.fit(x[5000:], y[5000:], batch_size=100, epochs=30, verbose=0)
print(model.evaluate(x_test, data["y_test"], verbose=0)[1])
