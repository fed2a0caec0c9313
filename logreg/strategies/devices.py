"""From the `strategy:` section to a device that is ready for work."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from logreg.config.schema import Strategy
from logreg.errors import ConfigError, TrainingError, counted
from logreg.runtime import host
from logreg.runtime.storage import Storage
from logreg.runtime.team import ALONE, Team
from logreg.runtime.threads import limited_threads, thread_count
from logreg.strategies.startup import backend, keras_environment

if TYPE_CHECKING:
    from logreg.strategies.replicas import Replicas

DRIVER_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
FLOPS_A_CORE, GPU_START_SECONDS, GPU_STEP_SECONDS = 20e9, 2.0, 22e-6
"""Fitted to the shipped configs on an H100 and its CPU. The start is mostly compilation."""
RESIDENT_SHARE = 0.6
"""Of the device's memory. Larger data stays on the host, and is sent as needed."""


@dataclass(frozen=True)
class Devices:
    gpu: str | None = None
    """The card's name, if one is used."""
    memory: float = float("inf")
    """How many bytes of the card this run may use."""

    replicas: Replicas | None = None

    @property
    def team(self) -> Team:
        return self.replicas.team if self.replicas else ALONE

    def room(self, storage: Storage) -> float:
        """Bytes of data that may stay on each device. Streamed data stays on its disk."""
        return 0 if storage.on_disk and not self.gpu else RESIDENT_SHARE * self.memory

    def placed(self, replica: int) -> AbstractContextManager[Any]:
        return self.replicas.placed(replica) if self.replicas else nullcontext()

    def __str__(self) -> str:
        name = self.gpu or "CPU"
        if self.team.size > 1:
            return f"{name} of {self.team.size} workers"
        return f"{name}, in {counted(self.replicas.count, 'replica')}" if self.replicas else name


@dataclass(frozen=True)
class Card:
    name: str
    total_bytes: int
    free_bytes: int


@dataclass(frozen=True)
class Work:
    """The size of a fit, from which `auto` picks the device."""

    steps: float = 1
    """Batches, or passes of the exact solver."""
    flops_a_step: float = float("inf")
    is_small: bool = False
    """Then one thread is best: waking a second took longer than the step that it would share."""
    needs_keras: bool = True
    gpu_start_seconds: float = GPU_START_SECONDS

    @property
    def pays_on_gpu(self) -> bool:
        cores = 1 if self.is_small else thread_count()
        on_cpu = self.steps * self.flops_a_step / (cores * FLOPS_A_CORE)
        return on_cpu > self.gpu_start_seconds + self.steps * GPU_STEP_SECONDS


@contextmanager
def start_strategy(settings: Strategy, work: Work = Work()) -> Iterator[Devices]:
    with limited_threads(settings.threads):
        # Without a driver, the exact solver need not wait for Keras to look for a card.
        is_worth_a_look = work.pays_on_gpu and (work.needs_keras or _has_driver())
        if settings.name == "auto" and not is_worth_a_look:
            settings = settings.model_copy(update={"name": "cpu"})
        if settings.name == "cpu" and not work.needs_keras:
            yield Devices()
            return
        # A backend's threads cannot be changed again, so a host program keeps its own.
        threads = settings.threads or (1 if work.is_small else None)
        with (
            keras_environment(),
            backend().prepared(settings, threads if host.is_ours else None),
            _started(settings) as devices,
        ):
            yield devices


def _has_driver() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(Path(name).exists() for name in DRIVER_FILES)


@contextmanager
def _started(settings: Strategy) -> Iterator[Devices]:
    seam = backend()
    on_gpu = settings.name != "cpu" and seam.has_gpu()
    if settings.name == "gpu" and not on_gpu:
        raise ConfigError(
            "strategy.name is gpu, but no GPU was found. Use auto or cpu, or check the driver "
            'with nvidia-smi and run: pip install ".[gpu]"'
        )
    devices = _claim_gpu(settings) if on_gpu else Devices()
    if settings.name in ("mirrored", "multi_worker"):
        devices = replace(devices, replicas=seam.replicas(settings))
    try:
        with seam.placed_on("gpu" if on_gpu else "cpu"):
            yield devices
    except Exception as error:
        if on_gpu and seam.is_out_of_memory(error):
            raise TrainingError(
                f"The GPU ran out of memory ({devices.memory / 1e9:.1f} GB were available). Lower "
                "training.batch_size, raise strategy.memory_fraction, or set strategy.name to cpu."
            ) from error
        raise


def _claim_gpu(settings: Strategy) -> Devices:
    card, fraction = first_card(), settings.memory_fraction
    if card is None and fraction:
        raise ConfigError(
            "strategy.memory_fraction needs the card's size, which comes from NVML. "
            'Run: pip install ".[gpu]"'
        )
    limit = card.total_bytes * fraction if card and fraction else None
    backend().limit_memory(settings.memory_growth, limit)
    return Devices(card.name, limit or card.free_bytes) if card else Devices("GPU")


@cache
def first_card() -> Card | None:
    """As it was at first: the backends never give memory back, but a later run can use it."""
    try:
        import pynvml  # Part of the gpu extra.
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        if visible.isdigit():
            handle = pynvml.nvmlDeviceGetHandleByIndex(int(visible))
        else:
            handle = pynvml.nvmlDeviceGetHandleByUUID(visible)
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
        return Card(pynvml.nvmlDeviceGetName(handle), memory.total, memory.free)
    except pynvml.NVMLError:
        return None
