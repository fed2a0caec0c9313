"""A term is fitted on training rows, turns some columns into features, and is plain JSON."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from scipy import sparse

from logreg.config.schema import Section
from logreg.data.tables.frame import Frame
from logreg.errors import ConfigError
from logreg.features.primitives import Addend, Key
from logreg.runtime.arrays import Floats, Inputs, Integers, Values

BLANK = "(missing)"
REFERENCE, UNSEEN = -1, -2
"""The codes of levels that have no feature."""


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

    def owners(self) -> list[tuple[str, ...]]:
        """For each feature, the columns that it is made from."""
        return [tuple(self.sources())] * self.width

    def labels(self) -> list[str]:
        """For each feature, the column or the formula's term that it belongs to."""
        return [":".join(owner) for owner in self.owners()]

    def units(self) -> tuple[Floats, Floats]:
        """A feature is (own units − centre) / spread."""
        return np.zeros(self.width), np.ones(self.width)

    def details(self) -> dict[str, str]:
        """A few words on each source, where there is something to say."""
        return {}

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        """Its part of the logits in primitives, for its coefficients of shape (outputs, width)."""
        raise ConfigError(
            f'The column "{self.sources()[0]}" holds {self.model_dump(include={"kind"})["kind"]}, '
            "which no export of raw columns can express. Export ONNX with --inputs encoded, or "
            "train with that column in features.ignore."
        )

    def filled(self) -> dict[str, int]:
        """By source: the blanks of training that were filled in."""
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
    def slots(self) -> int:
        """The entries that every row has."""
        return self.width

    @abstractmethod
    def entries(self, frame: Frame) -> Entries: ...

    def about(self, name: str) -> tuple[TableTerm, Integers]:
        """The part of it that depends on this source, and the positions of that part's features."""
        return self, np.arange(self.width)


class LevelsTerm(TableTerm):
    """Each row has one level, and each level but a reference has one feature."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def level_names(self) -> list[str]: ...

    @abstractmethod
    def baseline(self) -> tuple[str, int]:
        """The level that the others are compared with, and its code."""

    @abstractmethod
    def cells(self) -> dict[str, Any]:
        """For each level, the reference included, a cell that has it."""

    @abstractmethod
    def codes(self, frame: Frame) -> Integers:
        """Each row's feature, `REFERENCE` or `UNSEEN`."""

    @abstractmethod
    def keys(self) -> tuple[tuple[Key, ...], Integers]:
        """Primitives that tell a row's level, and the code for each combination of their values."""

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        keys, codes = self.keys()
        by_code = np.vstack([kernel.T, kernel @ self.mixture(), np.zeros(len(kernel))])
        yield Addend(by_code[codes], keys)

    def mixture(self) -> Floats:
        """The features of an unseen level."""
        return np.zeros(self.width)

    @property
    def slots(self) -> int:
        return min(self.width, 1)

    def names(self) -> list[str]:
        return [f"{self.title}={level}" for level in self.level_names()]

    def entries(self, frame: Frame) -> Entries:
        codes, others = self.codes(frame), None
        if (unseen := codes == UNSEEN).any():
            others = sparse.csr_array(unseen[:, None]) @ sparse.csr_array(self.mixture()[None])
        return Entries(
            lambda s: 1.0 * (codes[None, s] >= 0), lambda s: np.maximum(codes[None, s], 0), others
        )
