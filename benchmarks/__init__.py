"""Ratios to the fastest peer, on the same data in the same run. `make bench` runs them all."""
