"""The objective, the Keras model, and the predictor that a fit produces."""
