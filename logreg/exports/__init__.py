"""A model for other systems: SQL and ONNX, written without Keras."""
