"""What trainers tell the outside world while they work, and so that they can continue later."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from logreg.runtime.arrays import Array, Floats


@dataclass(frozen=True, slots=True)
class Progress:
    unit: Literal["epoch", "iteration"]
    step: int
    metrics: dict[str, float]
    """Those of the validation rows start with `val_`."""
    coefficients: Floats


type LogRow = dict[str, float]
"""What is kept of a `Progress`: its step, and then its figures."""
type Observer = Callable[[Progress], None]


@dataclass(frozen=True)
class Snapshot:
    arrays: dict[str, Array]
    facts: dict[str, Any]
    """Plain JSON."""


class Checkpoints(Protocol):
    latest: Snapshot | None
    """The one to continue from."""

    def is_due(self) -> bool: ...

    def save(self, snapshot: Snapshot) -> None: ...
