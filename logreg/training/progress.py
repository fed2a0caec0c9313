"""What trainers tell the outside world while they work."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from logreg.runtime.arrays import Floats


@dataclass(frozen=True, slots=True)
class Progress:
    unit: Literal["epoch", "iteration"]
    step: int
    metrics: dict[str, float]
    """Those of the validation rows start with `val_`."""
    coefficients: Floats


LogRow: TypeAlias = dict[str, float]
"""What is kept of a `Progress`: its step, and then its figures."""
Observer: TypeAlias = Callable[[Progress], None]
