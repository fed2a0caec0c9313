"""Logistic and softmax regression on Keras and TensorFlow, driven by YAML."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from logreg.errors import ConfigError, DataError, DataWarning, TrainingError

if TYPE_CHECKING:
    from logreg.estimator import LogisticRegression
    from logreg.experiment.finished import Run, load
    from logreg.runner import resume, train

__all__ = ["LogisticRegression", "Run", "load", "resume", "train"]
__all__ += ["ConfigError", "DataError", "DataWarning", "TrainingError"]

# Imported on first use, so that `logreg --help` and a config error wait for none of them.
_HOMES = dict.fromkeys(("Run", "load"), "experiment.finished") | {"LogisticRegression": "estimator"}
_HOMES |= dict.fromkeys(("resume", "train"), "runner")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'logreg' has no attribute {name!r}")
    return getattr(import_module(f"logreg.{_HOMES[name]}"), name)
