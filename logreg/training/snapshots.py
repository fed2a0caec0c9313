"""What a trainer hands over so that it can later continue exactly where it was."""

from dataclasses import dataclass
from typing import Any, Protocol

from logreg.runtime.arrays import Array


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
