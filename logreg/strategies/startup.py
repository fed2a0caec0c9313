"""Importing Keras quietly and quickly. Call `import_keras` before any module that imports it."""

import gc
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import Any

from logreg.errors import ConfigError
from logreg.runtime import host
from logreg.runtime.host import borrowed

BACKENDS = ("tensorflow", "jax")
ENVIRONMENT = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # Else CUDA may number the cards differently from NVML.
    "KERAS_X64_MODE": "explicit_x64",
    # Compiling the loop over a tiny batch as one kernel halves its time.
    "XLA_FLAGS": "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=65536 "
    "--xla_cpu_prefer_vector_width=512",
}


@borrowed
def keras_environment() -> Iterator[None]:
    """Some of these are read on import, and others at the first compilation."""
    # The only way to silence oneDNN's banner. XLA does not use it, but a host program may.
    with host.environment(ENVIRONMENT | ({"TF_ENABLE_ONEDNN_OPTS": "0"} if host.is_ours else {})):
        yield


@cache
def import_keras() -> None:
    collecting = gc.isenabled()
    gc.disable()  # The import makes a million objects and no garbage.
    try:
        with keras_environment():
            import keras  # noqa: F401
    except (ImportError, ValueError) as error:
        raise ConfigError(
            f"Keras cannot start ({error}). Set KERAS_BACKEND to one that is installed: "
            f"{' or '.join(BACKENDS)}."
        ) from error
    finally:
        if not gc.get_freeze_count():  # This makes them old, so no young collection walks them.
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()


def backend() -> Any:
    """The seam's module for Keras's backend."""
    import_keras()
    name = sys.modules["keras"].backend.backend()
    if name not in BACKENDS:
        raise ConfigError(f"KERAS_BACKEND is {name}. Set it to {' or '.join(BACKENDS)}.")
    return import_module(f"logreg.strategies.{name}_backend")
