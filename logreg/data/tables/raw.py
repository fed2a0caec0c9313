"""A table's cells as its file holds them, before any column has a role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from logreg.config.schema import Layout
from logreg.data.files import row_in
from logreg.data.tables.frame import Frame
from logreg.data.tables.levels import as_text, is_text
from logreg.data.tables.names import name_key
from logreg.data.tables.numbers import is_typed_number
from logreg.data.tables.schema import Heading, Role
from logreg.errors import DataError, suggestion
from logreg.runtime.arrays import Integers
from logreg.runtime.share import Share
from logreg.runtime.storage import MEMORY, Storage
from logreg.runtime.threads import spans

MAX_COLUMNS = 50_000
FILTERED_CELLS = 2**23


@dataclass(frozen=True)
class Request:
    """What a reader knows before it opens the file."""

    layout: Layout = field(default_factory=Layout)
    anchors: tuple[str, ...] = ()
    """Column names, any of which marks a line as the header."""
    namings: tuple[tuple[str, ...], ...] = ()
    """Names for a file without a header: the first list of the right length is used."""
    headings: tuple[Heading, ...] = ()
    """Rows to skip wherever they stand directly under the header."""
    is_later: bool = False
    """Whether `layout` describes the training file, and so not necessarily this one."""
    keeps_empty_rows: bool = False
    storage: Storage = MEMORY
    held_out: frozenset[Path] = frozenset()
    """Files that are no part of the table, though they may lie in its folder."""
    own: Mapping[Path, list[int]] | None = None
    """If workers divide the table: this one's files, and of Parquet files its row groups."""

    def among(self, files: list[Path]) -> list[Path]:
        return files if self.own is None else list(self.own)


@dataclass(frozen=True)
class RawTable:
    place: str
    cells: pa.Table
    numbers: Integers
    """Each row's number as a spreadsheet would show it."""
    separator: str | None = None
    """Empty for a file that is not text, and None for rows in memory."""
    notes: tuple[str, ...] = ()
    hand_made: bool = True
    """Whether the format lets people add empty rows and footnotes. Parquet does not."""
    declared: Mapping[str, Role] = field(default_factory=dict)
    """The roles that the file's own types give."""
    headings: tuple[Heading, ...] = ()
    """The skipped rows directly under the header."""
    storage: Storage = MEMORY

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def share(self) -> Share:
        return Share.whole(len(self))

    @property
    def own(self) -> RawTable:
        """The rows that this worker holds."""
        return self

    def framed(self, own: Frame) -> Frame:
        """The frame of all rows, from that of `own`."""
        return own

    @cached_property
    def columns(self) -> dict[str, pa.ChunkedArray]:
        return dict(zip(self.cells.column_names, self.cells.columns, strict=True))

    @cached_property
    def names(self) -> list[str]:
        return list(self.columns)

    def find(self, name: str) -> str | None:
        """The file's own spelling of a column name."""
        if name in self.columns:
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
        names = [name for name in self.names if self.declared.get(name) != "identifier"]
        if re.fullmatch(r"-?\d{1,9}", reference) and -len(names) <= int(reference) < len(names):
            return names[int(reference)]
        raise DataError(
            f'{self.place}: {setting} is "{reference}", but there is no such column. '
            f"{suggestion(reference, self.names)}"
        )

    def column(self, name: str, lists: bool = False) -> pa.ChunkedArray:
        """As text, unless its type is one of numbers, truths, dates or times, or their `lists`."""
        own = self.find(name)
        if own is None:
            raise DataError(
                f'{self.place}: the model needs a column "{name}", which is missing. '
                "Add it, even if its cells are empty."
            )
        column = self.columns[own]
        if is_text(column) or (lists and is_list_of_numbers(column.type)):
            return column
        kind = column.type
        if pa.types.is_dictionary(kind):
            values = pa.string() if pa.types.is_string_view(kind.value_type) else kind.value_type
            column = column.cast(pa.dictionary(pa.int32(), values)).cast(kind := values)
        if isinstance(kind, pa.UuidType) or str(kind).startswith("extension<pandas."):
            texts = column.to_pandas().map(str, na_action="ignore")
            return pa.chunked_array([pa.array(texts, pa.string(), from_pandas=True)])
        if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
            return as_text(column)
        is_plain = pa.types.is_primitive(kind) or is_typed_number(column) or is_text(column)
        if not is_plain or pa.types.is_interval(kind):
            raise DataError(
                f'{self.place}: column "{name}" holds {kind}, which cannot be a feature. '
                "Add it to features.ignore."
            )
        return column

    def without(self, positions: Integers, *notes: str) -> Self:
        if not len(positions):
            return self
        keep = np.ones(len(self), bool)
        keep[positions] = False
        pieces = spans(len(self), FILTERED_CELLS // len(self.names))
        kept = (self.cells[span].filter(keep[span]) for span in pieces)
        cells = self.storage.joined_tables(kept)
        return replace(self, cells=cells, numbers=self.numbers[keep], notes=self.notes + notes)

    def row(self, position: int) -> Heading:
        cells = self.cells.slice(position, 1).to_pylist()[0]
        return {name: None if cell is None else str(cell) for name, cell in cells.items()}

    def error(self, position: int, problem: str) -> DataError:
        return DataError(f"{row_in(self.place, self.numbers[position])}: {problem}")


def is_list_of_numbers(kind: pa.DataType) -> bool:
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return is_list and (
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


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
