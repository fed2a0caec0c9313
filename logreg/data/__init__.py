"""Rows, labels, splits and folds, from the `data:` section of a config."""
