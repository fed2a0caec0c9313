"""Metrics, thresholds, inference and checks. They return facts, and `reporting` words them."""
