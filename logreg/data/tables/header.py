"""Where the table starts in the first rows of a file, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass

from logreg.data.tables.names import name_key
from logreg.data.tables.raw import Request, checked_names
from logreg.data.tables.spelled import MISSING
from logreg.errors import DataError, counted

PREVIEW_ROWS = 300
MOST_TITLE_CELLS = 2
"""A title, or a line such as `Exported:, Monday`, fills no more cells than this."""
NUMBER = re.compile(r"[-+−($€£]*[.,]?\d[\d.,\s']*([eE][-+]?\d+)?[-)%]?")

Grid = list[list[str]]


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int
    """How many rows come before the data."""
    notes: tuple[str, ...]


def without_skipped(grid: Grid, request: Request) -> Grid:
    skipped = set(request.layout.skip_rows)
    return [[] if number in skipped else row for number, row in enumerate(grid, 1)]


def usual_width(grid: Grid) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    widths = Counter(len(row) for row in grid if any(row))
    if not widths:
        return 0, 0.0
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / widths.total()


def anchored_row(grid: Grid, request: Request) -> int | None:
    """The first row that holds a known column name and is as wide as the table."""
    width, _ = usual_width(grid)
    is_position = re.compile(r"-?\d{1,9}").fullmatch
    keys = {name_key(a) for a in request.anchors if not (is_position(a) and abs(int(a)) <= width)}
    if not keys:
        return None
    least = min(_usual_filled(grid), MOST_TITLE_CELLS + 1)
    for index, row in enumerate(grid):
        fits = abs(len(row) - width) <= 1 and _could_head(row, width, least)
        if fits and not keys.isdisjoint(map(name_key, row)):
            return index
    return None


def find_header(grid: Grid, request: Request, place: str) -> Header:
    """`grid` holds the file's first rows, with cells stripped."""
    width, _ = usual_width(grid)
    if not width:
        raise DataError(f"{place}: the file is empty. Export it again.")
    start = anchored_row(grid, request)
    has_header = True
    if start is None:
        least = min(_usual_filled(grid), MOST_TITLE_CELLS + 1)
        start = next(
            index
            for index, row in enumerate(grid)
            if (_could_head(row, width, least) and row[0][:2] != "# ")
            or (len(row) == width and any(row) and all(map(NUMBER.fullmatch, filter(None, row))))
            or index == len(grid) - 1
        )
        body = [row for row in grid[start + 1 :] if len(row) == width and any(row)]
        stated = request.layout.header
        has_header = _names_the_columns(grid[start], body) if stated is None else stated
    titles = [row for row in grid[:start] if any(row)]
    first = " ".join(filter(None, titles[0])) if titles else ""
    note = f'{place}: skipped {counted(len(titles), "line")} above the table, from "{first:.60}".'
    notes = [note] if titles else []
    names = _names(grid[start:], width, has_header, request, place)
    return Header(checked_names(names, place), start + has_header, tuple(notes))


def _names(grid: Grid, width: int, has_header: bool, request: Request, place: str) -> list[str]:
    ends_empty = not any(row[-1] for row in grid if len(row) == width)
    names_itself = {*map(name_key, request.anchors)} <= {*map(name_key, grid[0])}
    if not has_header or (request.layout.columns and not names_itself):
        for naming in request.namings:
            if len(naming) in (width, width - ends_empty):
                return [*naming, ""][:width]
        if request.namings:
            raise DataError(
                f"{place}: rows have {width} columns, where {len(request.namings[0])} are "
                "expected. Check data.columns, or give the file a header row."
            )
        return [f"x{position}" for position in range(width)]
    names = grid[0]
    if len(names) == width - 1:  # R leaves its column of row names without a heading.
        return [*names, ""] if ends_empty else ["", *names]
    return names[:width] if not any(names[width:]) else names


def _names_the_columns(first: list[str], body: Grid) -> bool:
    """Whether the first row is unlike those below it."""
    if not body:
        return not any(map(NUMBER.fullmatch, first))
    if len(first) != len(body[0]) or (
        len(first) > 2 and first == list(map(str, range(len(first))))
    ):
        return True
    recurs = []
    for cell, column in zip(first, zip(*body, strict=True), strict=True):
        cells = [other for other in column if other.lower() not in MISSING]
        if sum(map(bool, map(NUMBER.fullmatch, cells[:50]))) > len(cells[:50]) / 2:
            if not NUMBER.fullmatch(cell) and cell.lower() not in MISSING and cell[0] != "#":
                return not _mostly_numbers(first)
        elif len(set(cells)) <= len(cells) / 2 and cells:
            recurs.append(cell in cells)
    fractions = any(NUMBER.fullmatch(cell) and not cell.isdigit() for cell in first)
    if recurs:
        return not any(recurs) and not fractions
    return not any(map(NUMBER.fullmatch, first))


def _mostly_numbers(row: list[str]) -> bool:
    """A first data row with one bad cell is not a header, unless its numbers are years."""
    numbers = [cell for cell in row if NUMBER.fullmatch(cell)]
    rising = all(cell.isdigit() for cell in numbers) and numbers == sorted(set(numbers), key=int)
    return len(numbers) > len(row) / 2 and not rising


def _could_head(row: list[str], width: int, least: int) -> bool:
    """Whether it fills enough cells. The heading of row names may be empty, or left out."""
    unnamed_first = row[:1] == [""] or len(row) == width - 1 > 1
    return any(row) and _filled(row) + unnamed_first >= least


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _usual_filled(grid: Grid) -> int:
    counts = sorted(_filled(row) for row in grid if any(row))
    return counts[len(counts) // 2] if counts else 0
