"""Mini-batch training with Keras optimizers, many steps to each compiled call."""
