"""A small summary of each training column, and whether new rows are clearly unlike it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import special

from logreg.config.schema import Section
from logreg.data.tables.frame import Frame, are_blank
from logreg.errors import Alert, listed
from logreg.features import Encoder
from logreg.matrices import Matrix, evenly_drawn
from logreg.runtime.arrays import Floats, Inputs

SUMMARY_ROWS, CHUNK_ROWS, MOST_CELLS = 20_000, 4000, 2**22
BINS, MOST_LEVELS, MOST_SINGLE_COLUMNS, MOST_PATTERN = 10, 12, 100, 2**16
LARGE, CHANCE = 0.5, 1e-6
"""The share of rows that must have moved, and how unlikely chance must be as the cause."""
LEAST_ROWS, LEAST_ROWS_WITHIN = 3, 100
"""Within the range of training, a few rows may just be the top of a sorted file."""
LEVEL, LIKENESS = "a row's mean", "a row's likeness to the mean row"


class Summary(Section):
    edges: list[float] = []  # noqa: RUF012
    """Of numbers: the least, the deciles and the greatest."""
    levels: list[str] = []  # noqa: RUF012
    counts: list[int]
    """Of the rows in each bin. The last two are those outside the range, and the blanks."""
    median: float | None = None

    @classmethod
    def of(cls, cells: Any) -> Self:
        if isinstance(cells, pd.Categorical):
            sizes = pd.Series(np.asarray(cells, object), dtype="str").str.lower().value_counts()
            bins: Any = {"levels": sizes[sizes >= 5].index[:MOST_LEVELS].tolist()}
        else:
            present = cells[~np.isnan(cells)]
            edges: Any = (
                np.quantile(present, np.linspace(0, 1, BINS + 1), method="nearest")
                if len(present)
                else []
            )
            bins = {
                "edges": np.unique(edges).tolist(),
                "median": edges[BINS // 2] if len(present) else None,
            }
        return cls(counts=cls(counts=[], **bins).binned(cells).tolist(), **bins)

    def binned(self, cells: Any) -> Floats:
        if isinstance(cells, pd.Categorical):
            count, known = len(self.levels) + 1, {level: k for k, level in enumerate(self.levels)}
            by_code = [known.get(level.lower(), count - 1) for level in cells.categories.tolist()]
            bins = np.array([*by_code, count + 1])[cells.codes]
        else:
            count, edges = len(self.edges), self.edges or [np.inf]
            bins = np.where(
                (cells < edges[0]) | (cells > edges[-1]), count, np.searchsorted(edges, cells)
            )
            bins[np.isnan(cells)] = count + 1
        return np.bincount(bins, minlength=count + 2).astype(float)


class Summaries(Section):
    columns: dict[str, Summary]
    patterns: dict[str, list[float]]
    """The mean row of an array, or of a column of vectors."""

    @classmethod
    def of(cls, encoder: Encoder, inputs: Inputs, rows: int) -> Self:
        some = _sample(encoder, inputs, rows, SUMMARY_ROWS)
        arrays = {name: Matrix(values) for name, values in _arrays(encoder, some)}
        patterns = {
            n: m.moments()[0].tolist()
            for n, m in arrays.items()
            if m.rows and 2 < m.width <= MOST_PATTERN
        }
        columns = {name: Summary.of(cells) for name, cells in _watched(encoder, some, patterns)}
        return cls(columns=columns, patterns=patterns)


@dataclass(frozen=True)
class Shift:
    column: str
    distance: float
    """The share of rows that would have to move for the two to agree."""
    medians: tuple[float | None, float | None]
    blanks: tuple[float, float]
    """These two are of training, and of the new rows."""
    is_clear: bool


@dataclass
class Drift:
    """Adds up new rows, chunk by chunk."""

    encoder: Encoder
    summaries: Summaries | None
    counts: dict[str, Floats] = field(default_factory=dict)
    medians: dict[str, float] = field(default_factory=dict)

    def add(self, inputs: Inputs, rows: int) -> None:
        if not self.summaries or not rows:
            return
        some = _sample(self.encoder, inputs, rows, CHUNK_ROWS)
        for name, cells in _watched(self.encoder, some, self.summaries.patterns):
            counts = self.summaries.columns[name].binned(cells)
            self.counts[name] = self.counts.get(name, 0) + counts * rows / max(int(counts.sum()), 1)
            if name not in self.medians and isinstance(cells, np.ndarray) and counts[:-1].any():
                self.medians[name] = float(np.nanmedian(cells))

    def shifts(self) -> list[Shift]:
        """The largest first."""
        columns = self.summaries.columns if self.summaries else {}
        found = [
            _shift(n, columns[n], new, self.medians.get(n))
            for n, new in self.counts.items()
            if new.any()
        ]
        return sorted(found, key=lambda shift: (-shift.is_clear, -shift.distance))

    def alerts(self) -> Iterator[Alert]:
        if clear := [_described(shift) for shift in self.shifts() if shift.is_clear]:
            yield Alert(
                f"These rows are unlike the training rows, so their scores may be wrong: "
                f"{listed(clear, 6)}. Check their units, scale and layout."
            )


def _shift(name: str, summary: Summary, new: Floats, median: float | None) -> Shift:
    old = np.array(summary.counts, float)
    before, now, rows = old / old.sum(), new / new.sum(), new.sum()
    distance, excess = np.abs(now - before).sum() / 2, np.maximum(now - before, 0)[-2:].sum()
    usual = (old[-2:].sum() + 1) / (old.sum() + 1)
    is_outside = (
        excess > LARGE and special.bdtrc(round(new[-2:].sum()) - 1, round(rows), usual) < CHANCE
    )
    pooled = (old + new) / (old.sum() + rows)
    statistic = 2 * (
        rows * special.rel_entr(now, pooled).sum()
        + old.sum() * special.rel_entr(before, pooled).sum()
    )
    is_moved = (
        distance > LARGE
        and rows >= LEAST_ROWS_WITHIN
        and special.chdtrc(len(old), statistic) < CHANCE
    )
    is_clear = rows >= LEAST_ROWS and (is_outside or is_moved)
    return Shift(name, distance, (summary.median, median), (before[-1], now[-1]), bool(is_clear))


def _described(shift: Shift) -> str:
    (before, now), (old, new) = shift.blanks, shift.medians
    if abs(now - before) > LARGE / 2:
        return f"{shift.column} ({now:.0%} blank, against {before:.0%})"
    if old is None or new is None:
        return f"{shift.column} (other levels)"
    return f"{shift.column} (median {new:.4g}, against {old:.4g})"


def _sample(encoder: Encoder, inputs: Inputs, rows: int, most: int) -> Inputs:
    is_table = isinstance(inputs, Frame)
    most = min(
        most,
        max(int(MOST_CELLS / (len(inputs.columns) if is_table else inputs.size / rows + 1)), 200),
    )
    if rows <= most and not is_table:
        return inputs
    return encoder.take(
        inputs,
        evenly_drawn(rows, most) if rows > most else slice(None),
        encoder.columns() if is_table else (),
    )


def _arrays(encoder: Encoder, inputs: Inputs) -> Iterator[tuple[str, Any]]:
    if not isinstance(inputs, Frame):
        yield "", inputs
    for name, cells in inputs.columns.items() if isinstance(inputs, Frame) else ():
        if getattr(cells, "ndim", 1) > 1:
            yield name, cells[~are_blank(cells)]


def _watched(
    encoder: Encoder, inputs: Inputs, patterns: dict[str, list[float]]
) -> Iterator[tuple[str, Any]]:
    """Numbers or levels. Dates always move on, so only their blanks count. Of text, its length."""
    is_table = isinstance(inputs, Frame)
    for name in encoder.columns() if is_table or encoder.width <= MOST_SINGLE_COLUMNS else ():
        cells = encoder.column(inputs, name)
        if not isinstance(cells, np.ndarray | pd.Categorical):
            yield (
                f"{name} (length)",
                np.where(are_blank(cells), np.nan, pc.utf8_length(cells).to_numpy()),
            )
        elif isinstance(cells, np.ndarray) and (cells.ndim > 1 or cells.dtype.kind == "M"):
            yield name, np.where(are_blank(cells), np.nan, 0)
        else:
            yield name, cells
    for name, values in _arrays(encoder, inputs):
        title, width = f"{name}: " * bool(name), values.shape[1]
        values = values.astype(np.float64)
        yield title + LEVEL, (means := values @ np.full(width, 1 / width))
        if name in patterns:
            pattern = np.array(patterns[name]) - np.mean(patterns[name])
            spreads = np.sqrt(
                np.maximum((values * values) @ np.ones(width) - width * means**2, 1e-300)
            )
            yield title + LIKENESS, values @ pattern / spreads / (np.linalg.norm(pattern) or 1)
