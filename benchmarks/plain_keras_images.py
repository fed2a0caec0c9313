"""`plain_keras_images.py FOLDER EPOCHS plain|tuned OUT` writes the held-out accuracy to OUT."""

import sys
from pathlib import Path

import keras
from keras import layers

folder, epochs, is_tuned, out = sys.argv[1], int(sys.argv[2]), sys.argv[3] == "tuned", sys.argv[4]
options = {"color_mode": "grayscale", "image_size": (28, 28), "batch_size": 128 if is_tuned else 32}
options |= {"validation_split": 0.2, "subset": "both", "seed": 0}
rows, held = keras.utils.image_dataset_from_directory(folder, **options)
keras.utils.set_random_seed(0)
model = keras.Sequential([layers.Rescaling(1 / 255), layers.Flatten(), layers.Dense(10)])
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
if is_tuned:
    rate = keras.optimizers.schedules.CosineDecay(0.02, epochs * len(rows))
    model.compile(keras.optimizers.Adam(rate), loss, metrics=["acc"], steps_per_execution=25)
else:
    model.compile("adam", loss, metrics=["acc"])
model.fit(rows.cache() if is_tuned else rows, epochs=epochs, shuffle=False, verbose=0)
Path(out).write_text(str(model.evaluate(held, verbose=0)[1]))
