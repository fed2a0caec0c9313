"""What an adapter returns, and the labelled rows that the rest of the package works on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from logreg.data.copies import merged
from logreg.data.files import row_in
from logreg.data.folds import Fold, folds
from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import TableSchema
from logreg.runtime.arrays import Array, Floats, Inputs, Integers
from logreg.runtime.share import Share
from logreg.runtime.storage import MEMORY, Storage


@dataclass(frozen=True)
class Rows:
    inputs: Inputs
    labels: Array
    """As the source has them when an adapter returns them; class indices after `with_classes`."""
    place: str
    numbers: Integers
    """Where a user finds each row: its line in a file, or its index in an array."""
    weights: Floats | None = None
    groups: Integers | None = None
    times: Floats | None = None
    copies: Integers | None = None
    """A number that only a row's copies share, in any split."""
    storage: Storage = MEMORY
    are_counted: bool = False
    """Whether a weight is the number of rows that its row stands for. Else only ratios count."""
    subgroups: Frame | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def share(self) -> Share:
        """Whose `inputs` this worker holds. It has all else for every row."""
        return self.inputs.share if isinstance(self.inputs, Frame) else Share.whole(len(self))

    @cached_property
    def units(self) -> Integers | None:
        """A number for the rows that stay together, and that count as one draw."""
        if self.groups is None or self.copies is None:
            return self.copies if self.groups is None else self.groups
        return merged(self.groups, self.copies)

    @property
    def observations(self) -> float:
        return float(
            self.weights.sum() if self.are_counted and self.weights is not None else len(self)
        )

    def take(self, chosen: Integers | slice) -> Self:
        """The rows at these ascending positions, which may repeat. Neighbours are not copied."""
        if not isinstance(chosen, slice) and len(chosen) and chosen[-1] - chosen[0] < len(chosen):
            is_run = (np.diff(chosen) == 1).all()
            chosen = slice(chosen[0], chosen[-1] + 1) if is_run else chosen
        inputs = self.inputs.take(chosen) if isinstance(self.inputs, Frame) else self.inputs[chosen]
        names = ("labels", "numbers", "weights", "groups", "times", "copies")
        arrays = {name: getattr(self, name) for name in names}
        by_row = {n: self.storage.taken(a, chosen) for n, a in arrays.items() if a is not None}
        subgroups = self.subgroups and self.subgroups.take(chosen)
        return replace(self, inputs=inputs, subgroups=subgroups, **by_row)  # type: ignore[arg-type]

    def folds(self, count: int, seed: int) -> list[Fold]:
        made = folds(self.labels, count, seed, self.units, self.times)
        return [(self.storage.kept(fit), self.storage.kept(held)) for fit, held in made]

    def at(self, mask: Array) -> str:
        """Where a user finds the first of these rows."""
        return row_in(self.place, self.numbers[mask.argmax()])

    def where(self, mask: Array) -> Self:
        return self.take(np.flatnonzero(mask))


@dataclass(frozen=True)
class Source:
    """What is known about the inputs, apart from their values."""

    table: TableSchema | None = None
    image_shape: tuple[int, ...] | None = None
    divisor: float = 1.0
    first_index: int | None = None
    """Of svmlight files: whether their indices count from 0 or from 1."""


@dataclass(frozen=True)
class Dataset:
    train: Rows
    test: Rows | None = None
    validation: Rows | None = None
    source: Source = field(default_factory=Source)
    validate_on_first_rows: bool = False
    notes: tuple[str, ...] = ()
    default_test: float | None = None
    """The share of test rows, if neither the config nor the data had a say."""

    @property
    def splits(self) -> dict[str, Rows]:
        named = {"train": self.train, "validation": self.validation, "test": self.test}
        return {name: rows for name, rows in named.items() if rows is not None}


Adapter = Callable[..., Dataset]
"""From `Data` and `Features`. That of a table also takes `by`, the columns of subgroups."""
