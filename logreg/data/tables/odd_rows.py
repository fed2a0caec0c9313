"""Rows that people add to a table, and that are not data: empty ones, headings, notes, totals."""

import re
from collections.abc import Iterable
from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from logreg.data.tables.frame import Frame
from logreg.data.tables.levels import as_text, is_text
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.schema import Heading
from logreg.runtime.arrays import Floats, Integers, Mask

MOST_HEADINGS, MOST_FOOTNOTES, MOST_TOTALS = 5, 10, 3
LEAST_ROWS_TO_JUDGE = 6
ROWS_A_LEVEL = 10
"""Where levels have this many rows on average, one with a single row stands out."""


def empty(table: RawTable, names: list[str]) -> Integers:
    """Positions of the rows that hold nothing, or a dash, in all these columns."""
    positions = np.arange(len(table) if table.hand_made else 0)
    for name in names:
        if not len(positions):
            break
        column = table.columns[name]
        column = column if len(positions) == len(column) else column.take(positions)
        blank = column.is_null()
        if is_text(column):
            blank = pc.or_(pc.utf8_is_space(column), pc.equal(column, "-"))
        positions = positions[blank.fill_null(True).to_numpy()]
    return positions


def without_headings(table: RawTable, request: Request) -> tuple[RawTable, tuple[Heading, ...]]:
    """Takes off the first rows, if they are to be skipped or are the training file's headings."""

    def is_heading(position: int) -> bool:
        return table.numbers[position] in request.layout.skip_rows or any(
            all(known.get(name, cell) == cell for name, cell in table.row(position).items())
            and not known.keys().isdisjoint(table.names)
            for known in request.headings
        )

    most = min(len(table), MOST_HEADINGS)
    count = next((position for position in range(most) if not is_heading(position)), most)
    return table.without(np.arange(count)), tuple(map(table.row, range(count)))


def without_footnotes(table: RawTable, only_after_a_gap: bool) -> RawTable:
    """Footnotes are words in the first column alone. A lone number or code is a row."""
    count = len(table)
    if table.hand_made and len(table.names) > 2:
        lone = set(empty(table, table.names[1:])[-MOST_FOOTNOTES:].tolist())
        first = as_text(table.cells.column(0)[-MOST_FOOTNOTES:]).to_pylist()
        while count - 1 in lone and count > 1 and re.search(r"\S \S|`", first.pop() or ""):
            count -= 1
    if count == len(table) or (only_after_a_gap and np.diff(table.numbers[count - 1 :])[0] == 1):
        return table
    note = f"{table.place}: skipped the notes below the table, from row {table.numbers[count]}."
    return table.without(np.arange(count, len(table)), note)


def refuse_headings(
    table: RawTable, labels: pd.Categorical, columns: Iterable[pd.Categorical]
) -> None:
    """First rows with a label of their own, and a level of their own in each column of few."""

    def are_alone(codes: Integers) -> Mask:
        return np.array([_occurs_once(code, codes) for code in codes[:MOST_HEADINGS]])

    if not table.hand_made or not (alone := [are_alone(labels.codes)])[0][0]:
        return
    alone += [are_alone(c.codes) for c in columns if len(c.categories) * ROWS_A_LEVEL <= len(c)]
    if len(alone) > 1 and (count := int(np.all(alone, axis=0).cumprod().sum())):
        raise table.error(0, f"it is unlike the rows below it. {heading_advice(table, count)}")


def heading_advice(table: RawTable, count: int) -> str:
    rows = table.numbers[:count].tolist()
    return f"Correct it, or if such rows are headings or units, set data.skip_rows: {rows}."


def refuse_totals(table: RawTable, labels: pd.Categorical, numbers: Frame) -> None:
    """A first or last row whose numbers are the sums, or all the means, of the other rows."""
    count = len(table)
    if not table.hand_made or count < LEAST_ROWS_TO_JUDGE:
        return
    summed = {0: slice(1, None)} | {at: slice(at) for at in range(count - MOST_TOTALS, count)}
    codes = labels.codes
    is_lone = {at: codes[at] < 0 or _occurs_once(codes[at], codes) for at in summed}
    are_means: dict[int, list[bool]] = {at: [] for at in summed}
    inner = np.arange(1, count - MOST_TOTALS, count // 1000 + 1)
    outer, sample = (numbers.take(rows).whole() for rows in (np.array([*summed]), inner))
    for name in numbers:
        usual, whole = (
            np.fmax.reduce(np.abs(sample[name])),
            cache(partial(numbers.__getitem__, name)),
        )
        for (at, rows), value in zip(summed.items(), outer[name], strict=True):
            if abs(value) > 2 * usual and _is_sum(value, whole()[rows], is_lone[at]):
                raise _totals_error(table, at)
            if is_lone[at] and codes[at] >= 0 and not np.isnan(value):
                others = np.ma.masked_invalid(whole()[rows])
                are_means[at].append(bool(abs(value - others.mean()) < 0.01 * others.std()))
    for at, verdicts in are_means.items():
        if verdicts and all(verdicts):
            raise _totals_error(table, at)


def _occurs_once(code: int, codes: Integers) -> bool:
    """A blank is no level."""
    return bool(code >= 0 and np.count_nonzero(codes == code) == 1)


def _is_sum(value: float, others: Floats, has_lone_label: bool) -> bool:
    """Subtotals among the others double their sum. An odd label excuses a total that is stale."""
    if not abs(value) > 2 * np.fmax.reduce(np.abs(others)):
        return False
    ratio = np.nansum(others) / value
    return bool(np.isclose(ratio, [1, 2], rtol=0.1 if has_lone_label else 1e-4).any())


def _totals_error(table: RawTable, position: int) -> Exception:
    return table.error(
        position,
        "its numbers are the totals or means of the other rows, so it is not data. Delete it, or "
        f"set data.skip_rows: [{table.numbers[position]}].",
    )
