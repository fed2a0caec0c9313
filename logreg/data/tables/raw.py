"""A table's cells as its file holds them, before any column has a role."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from logreg.arrays import Integers
from logreg.config.schema import Layout
from logreg.errors import DataError, suggestion

MAX_COLUMNS = 50_000


@dataclass(frozen=True)
class Request:
    """What a reader knows before it opens the file."""

    layout: Layout = field(default_factory=Layout)
    anchors: tuple[str, ...] = ()
    """Column names, any of which marks a line as the header."""
    namings: tuple[tuple[str, ...], ...] = ()
    """Names for a file without a header: the first list of the right length is used."""


@dataclass(frozen=True)
class RawTable:
    place: str
    cells: pa.Table
    numbers: Integers
    """Each row's number as a spreadsheet would show it."""
    separator: str | None = None
    notes: tuple[str, ...] = ()
    hand_made: bool = True
    """Whether the format lets people add empty rows and footnotes. Parquet does not."""

    @cached_property
    def names(self) -> list[str]:
        return list(self.cells.column_names)

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column name."""
        if self.cells.schema.get_field_index(name) >= 0:
            return name
        matches = self._names_by_key.get(name_key(name), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.names:
            names.setdefault(name_key(name), []).append(name)
        return names

    def resolve(self, reference: str, setting: str) -> str:
        """The column that a setting means: by name, else by position."""
        if name := self.find(reference):
            return name
        if re.fullmatch(r"-?\d{1,9}", reference) and -len(self.names) <= int(reference) < len(
            self.names
        ):
            return self.names[int(reference)]
        raise DataError(
            f'{self.place}: {setting} is "{reference}", but there is no such column. '
            f"{suggestion(reference, self.names)}"
        )

    def column(self, name: str) -> pa.ChunkedArray:
        own = self.find(name)
        if own is None:
            raise DataError(
                f'{self.place}: the model needs a column "{name}", which is missing. '
                "Add it, even if its cells are empty."
            )
        return self.cells[own]

    def without(self, positions: Integers, *notes: str) -> Self:
        if not len(positions):
            return self
        keep = np.ones(len(self.numbers), bool)
        keep[positions] = False
        cells, numbers = self.cells.filter(keep), self.numbers[keep]
        return replace(self, cells=cells, numbers=numbers, notes=self.notes + notes)

    def error(self, position: int, problem: str) -> DataError:
        return DataError(f"{self.place}, row {self.numbers[position]}: {problem}")


def name_key(name: str) -> str:
    """Equal for `Total charges`, `total_charges` and `TotalCharges`."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name)).casefold()


def checked_names(names: list[str], place: str) -> list[str]:
    if len(names) > MAX_COLUMNS:
        raise DataError(
            f"{place}: it has {len(names):,} columns, and the limit for tables is "
            f"{MAX_COLUMNS:,}. Save wider data as .npz or svmlight."
        )
    names = [name.strip() or f"unnamed {position}" for position, name in enumerate(names)]
    first: dict[str, int] = {}
    for position, name in enumerate(names):
        if first.setdefault(name, position) != position:
            raise DataError(
                f'{place}: columns {first[name] + 1} and {position + 1} are both named "{name}". '
                "Rename one, or name all of them in data.columns."
            )
    return names
