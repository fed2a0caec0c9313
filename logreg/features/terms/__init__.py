"""A term is fitted on training rows, turns some columns into features, and is plain JSON."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from logreg.config.schema import Section
from logreg.data.tables.frame import Frame
from logreg.runtime.arrays import Floats, Inputs, Integers, Values


class ColumnLoss(Enum):
    """How a column that may carry signal was dropped or flattened."""

    NUMBERS_DROPPED = auto()
    TEXT_DROPPED = auto()
    NEARLY_NUMBERS = auto()
    POOLED = auto()
    NO_WORDS = auto()


class Term(Section):
    @property
    @abstractmethod
    def width(self) -> int: ...

    @abstractmethod
    def sources(self) -> list[str]:
        """The columns that it reads."""

    @abstractmethod
    def names(self) -> list[str]:
        """Of its features."""

    def units(self) -> tuple[Floats, Floats]:
        """A feature is (own units − centre) / spread."""
        return np.zeros(self.width), np.ones(self.width)

    def details(self) -> dict[str, str]:
        """A few words on each source, where there is something to say."""
        return {}

    def losses(self) -> list[tuple[str, ColumnLoss]]:
        """By source, the likeliest cause first."""
        return []

    def unseen(self, inputs: Inputs) -> dict[str, int]:
        """By source: the cells that hold a level that training did not have."""
        return {}


@dataclass(frozen=True)
class Entries:
    """A term's features for some rows: the same number of entries for each, and any others."""

    values: Callable[[slice], Floats] | None = None
    """From a span of the rows to shape (slots, rows)."""
    columns: Callable[[slice], Integers] | None = None
    """Which feature each of those is. By default, that of its slot."""
    others: Values | None = None
    """Sparse, shape (rows, width)."""


class TableTerm(Term):
    @property
    @abstractmethod
    def slots(self) -> int: ...

    @abstractmethod
    def entries(self, frame: Frame) -> Entries: ...
