"""Configured devices, and the seam between the package and Keras's backends."""

from logreg.strategies.devices import Devices, start_strategy

__all__ = ["Devices", "start_strategy"]
