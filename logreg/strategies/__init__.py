"""Configured devices, and the seam between the package and Keras's backends."""

from logreg.strategies.devices import Devices, Work, start_strategy

__all__ = ["Devices", "Work", "start_strategy"]
