"""A table whose files, or row groups, are divided among workers. Each reads only its own."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from logreg.config.sources import Paths, format_of
from logreg.data.files import Place, name_of, reading
from logreg.data.tables import parquet, parts
from logreg.data.tables.frame import DividedFrame, Frame
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.sources import NoRows, read_table, table_files
from logreg.errors import DataError, counted, listed
from logreg.runtime.arrays import Integers
from logreg.runtime.share import Share
from logreg.runtime.storage import MEMORY
from logreg.runtime.team import Team


@dataclass(frozen=True, kw_only=True)
class DividedTable(RawTable):
    """`cells` are this worker's, and `numbers` everyone's. A `column` is fetched from all."""

    division: Share

    @cached_property
    def share(self) -> Share:
        return self.division

    @cached_property
    def own(self) -> RawTable:
        facts: Any = {field.name: getattr(self, field.name) for field in fields(RawTable)}
        return replace(RawTable(**facts), numbers=self.numbers[self.share.span])

    def column(self, name: str, lists: bool = False) -> pa.ChunkedArray:
        return self.share.joined(self.own.column(name, lists))

    def without(self, positions: Integers, *notes: str) -> Self:
        if not len(positions):
            return self
        own, _ = self.share.taken(positions)
        _, share = self.share.taken(kept := np.delete(np.arange(len(self)), positions))
        cells, notes = self.own.without(np.asarray(own)).cells, self.notes + notes
        return replace(self, cells=cells, numbers=self.numbers[kept], notes=notes, division=share)

    def framed(self, own: Frame) -> Frame:
        return DividedFrame.of_own(own, self.share)


def read_divided(source: Paths, request: Request, team: Team) -> RawTable:
    """As `read_table` would give it to one worker."""
    files = table_files(source, request)
    pieces = [(file, group, size) for file in files for group, size in enumerate(_sizes(file))]
    listings = team.gathered([size for _, _, size in pieces])
    if others := [index for index, own in enumerate(listings) if own != listings[0]]:
        raise DataError(
            f"{name_of(source)}: the files that worker {listed(others)} finds differ from the "
            "chief's, in their number or sizes. Give every worker the same."
        )
    if len(pieces) < 2:
        raw = read_table(source, request)
        note = f"{raw.place}: every worker reads all of it. Save it in parts to divide that work."
        return replace(raw, notes=(*raw.notes, note))
    sizes = np.array([size for _, _, size in pieces]) + 1
    owners = (np.cumsum(sizes) - sizes / 2) * team.size // sizes.sum()
    groups: dict[Path, list[int]] = {}
    for file, group, _ in (pieces[index] for index in np.flatnonzero(owners == team.index)):
        groups.setdefault(file, []).append(group)
    try:
        own = read_table(source, replace(request, own=groups))
    except NoRows:
        own = None
    table = _joined(own, source, files, request, team)
    noun = "file" if len(pieces) == len(files) else "row group"
    note = f"{table.place}: {team.size} workers divide its {counted(len(pieces), noun)} among them."
    return replace(table, notes=(*table.notes, note))


def _sizes(file: Path) -> list[int]:
    with reading(file):
        is_parquet = format_of(file) in parquet.SUFFIXES
        return parquet.group_sizes(file) if is_parquet else [file.stat().st_size]


@dataclass(frozen=True)
class _Outline:
    """What the others must know of a worker's rows."""

    heading: RawTable
    """Without rows."""
    rows: int
    last_number: int
    starts: list[tuple[int, int]]
    """For each of its files: where the row numbers start, and its position among all files."""

    @classmethod
    def of(cls, own: RawTable, files: list[Path]) -> Self:
        positions = {file: position for position, file in enumerate(files)}
        starts = [(n, positions[file]) for n, file in getattr(own.place, "parts", [(0, files[0])])]
        place, cells = str(files[starts[0][1]]), own.cells.schema.empty_table()
        heading = replace(own, place=place, cells=cells, numbers=own.numbers[:0], storage=MEMORY)
        return cls(heading, len(own), int(own.numbers[-1]), starts)


def _joined(
    own: RawTable | None, source: Paths, files: list[Path], request: Request, team: Team
) -> DividedTable:
    """Columns follow the first worker's, and row numbers run on from worker to worker."""
    outlines = team.gathered(None if own is None else _Outline.of(own, files))
    if not (present := [outline for outline in outlines if outline]):
        raise NoRows.of(source)
    first, starts, offsets, end = present[0].heading, dict[int, int](), [], 0
    for outline in outlines:
        offsets.append(starts.get(outline.starts[0][1], end) if outline else 0)
        if outline:
            starts |= {file: offsets[-1] + start for start, file in outline.starts}
            end = offsets[-1] + outline.last_number
    place = Place(name_of(source))
    place.parts += [(start, files[file]) for file, start in starts.items()]
    cells, numbers = first.cells, first.numbers
    if own is not None and (outline := outlines[team.index]):
        types = {field.name: field.type for field in first.cells.schema}
        cells = parts.matched(replace(own, place=outline.heading.place), first, types)
        numbers = own.numbers.astype(np.min_scalar_type(-max(end, 2**30))) + offsets[team.index]
    edges = np.cumsum([0, *(outline.rows if outline else 0 for outline in outlines)]).tolist()
    share = Share(edges[-1], slice(*edges[team.index : team.index + 2]), team)
    return DividedTable(
        str(source) if [source] == files else place,
        cells,
        request.storage.kept(_joined_numbers(numbers, share)),
        first.separator,
        tuple(dict.fromkeys(note for outline in present for note in outline.heading.notes)),
        first.hand_made,
        first.declared,
        first.headings,
        request.storage,
        division=share,
    )


def _joined_numbers(own: Integers, share: Share) -> Integers:
    """They nearly all follow each other, so only the jumps are sent."""
    at = np.flatnonzero(np.diff(own, prepend=own[:1] - 2) != 1)
    starts, firsts = share.team.all_joined([at + share.span.start, own[at]])
    shifts = (firsts - starts).astype(firsts.dtype)
    numbers: Integers = shifts.repeat(np.diff(starts, append=share.rows))
    numbers += np.arange(share.rows, dtype=numbers.dtype)
    return numbers
