"""Importing Keras quietly and quickly. Call `import_keras` before any module that imports it."""

import gc
import os
import sys
from functools import cache
from importlib import import_module
from typing import Any

from logreg.errors import ConfigError

BACKENDS = ("tensorflow", "jax")
ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "TF_ENABLE_ONEDNN_OPTS": "0",  # The only way to silence its banner. XLA does not use it.
    "KERAS_X64_MODE": "explicit_x64",
    # Compiling the loop over a tiny batch as one kernel halves its time.
    "XLA_FLAGS": "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=65536 "
    "--xla_cpu_prefer_vector_width=512",
}


@cache
def import_keras() -> bool:
    """Whether it was this package that loaded the backend, and so may configure it freely."""
    first = not any(name in sys.modules for name in BACKENDS)
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    collecting = gc.isenabled()
    gc.disable()  # The import makes a million objects and no garbage.
    try:
        import keras  # noqa: F401
    except (ImportError, ValueError) as error:
        raise ConfigError(
            f"Keras cannot start ({error}). Set KERAS_BACKEND to one that is installed: "
            f"{' or '.join(BACKENDS)}."
        ) from error
    finally:
        gc.freeze()  # With unfreeze, this makes them old, so no young collection walks them.
        gc.unfreeze()
        if collecting:
            gc.enable()
    return first


def backend() -> Any:
    """The seam's module for Keras's backend."""
    import_keras()
    name = sys.modules["keras"].backend.backend()
    if name not in BACKENDS:
        raise ConfigError(f"KERAS_BACKEND is {name}. Set it to {' or '.join(BACKENDS)}.")
    return import_module(f"logreg.strategies.{name}_backend")
