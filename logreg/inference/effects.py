"""Average marginal effects of input columns, through all their terms, by the delta method.

An effect is a sum of mean probabilities, with the column set to some value in every row: a level
less the reference, 1 less 0, or a little above the row's own value less a little below.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from logreg.features import Encoder
from logreg.features.encoder import Varying
from logreg.features.terms.calendar import as_numbers
from logreg.features.terms.numeric import is_switch
from logreg.matrices import Block, evenly_drawn
from logreg.runtime.arrays import Floats, Inputs, Integers
from logreg.runtime.threads import ahead, spans
from logreg.sums import HostSums

STEP = 1e-4
"""In standard deviations. A central difference is then right to eight digits."""
MOST_WORK, LEAST_ROWS, PIECE_ENTRIES = 2e10, 2000, 2**21
"""Where all rows would take more multiplications than this, the mean is over a sample."""

Setting = Callable[[Any], tuple[Any, Any]]
"""From a column's cells to other cells, and to a factor for each row's probabilities."""


@dataclass(frozen=True)
class Effects:
    terms: list[str]
    values: Floats
    errors: Floats
    """Both have shape (outputs, terms)."""
    features: list[Integers]
    """Those through which each effect runs."""
    rows: int


@dataclass(frozen=True)
class Change:
    """The effects of one column: each row of `mix` combines the means under the `settings`."""

    column: str
    varying: Varying
    terms: list[str]
    settings: list[Setting]
    mix: Floats


def marginal_effects(
    encoder: Encoder, inputs: Inputs, rows: HostSums, coefficients: Floats, covariance: Floats
) -> Effects:
    """`coefficients`, shape (outputs, width + 1), belong to `rows`, whose weights sum to 1."""
    found = list(_changes(encoder, inputs))
    changes = [each for each in found if isinstance(each, Change)]
    outputs, settings = len(coefficients), sum(len(change.settings) for change in changes)
    entries = (rows.matrix.stored / rows.matrix.rows + 50) * outputs**2
    count = max(int(MOST_WORK / (entries * (settings + 2 * outputs))), LEAST_ROWS)
    if count < rows.matrix.rows:
        rows = rows.part(chosen := evenly_drawn(rows.matrix.rows, count))
        rows, inputs = (
            replace(rows, weights=rows.weights / rows.weights.sum()),
            encoder.take(inputs, chosen),
        )

    def of_piece(span: slice) -> list[Floats]:
        piece = _Piece(rows, span, coefficients)
        by_change = [
            piece.of_change(c, encoder.take(inputs, span, c.varying.sources), encoder)
            for c in changes
        ]
        return [piece.by_logit(), *by_change]

    pieces = ahead(of_piece, spans(rows.matrix.rows, int(PIECE_ENTRIES / entries) + 64))
    totals = next(pieces)
    for parts in pieces:
        totals = [total + part for total, part in zip(totals, parts, strict=True)]
    by_logit, by_change, spreads = totals[0], iter(totals[1:]), encoder.units()[1]
    terms, features = list[str](), list[Integers]()
    sums: list[Floats] = [np.zeros((0, *by_logit.shape[1:]))]
    for each in found:
        if isinstance(each, Change):
            terms, features = (
                terms + each.terms,
                features + [each.varying.features] * len(each.terms),
            )
            sums.append(next(by_change))
        else:  # A straight line: its slope in each logit, times the mean slope along that logit.
            terms.append(each[0])
            features.append(np.array([feature := each[1]]))
            line = np.tensordot(coefficients[:, feature], by_logit, 1)
            line[:, 1 + feature :: coefficients.shape[1]] += by_logit[:, :, 0].T
            sums.append(line[None] / spreads[feature])
    values, gradients = (whole := np.concatenate(sums))[..., 0], whole[..., 1:]
    errors = np.sqrt(np.vecdot(gradients @ covariance, gradients))
    return Effects(terms, values.T, errors.T, features, rows.matrix.rows)


class _Piece:
    """Some rows. A mean has shape (outputs, 1 + coefficients): its value, and its gradient."""

    def __init__(self, rows: HostSums, span: slice, coefficients: Floats) -> None:
        self._matrix, self._weights, self._coefficients = (
            rows.matrix,
            rows.weights[span],
            coefficients,
        )
        self._block = rows.matrix.block(span, np.float64)
        self._logits = rows.matrix.logits(span, self._block, rows.matrix.scaled(coefficients))

    def by_logit(self) -> Floats:
        """The mean slopes of the probabilities along each logit."""
        nudges = STEP * np.eye(len(self._logits))[:, :, None]
        ups, downs = (
            np.array([self._mean(self._logits + s * n, 1) for n in nudges]) for s in (1, -1)
        )
        return np.asarray((ups - downs) / (2 * STEP))

    def of_change(self, change: Change, inputs: Inputs, encoder: Encoder) -> Floats:
        def block(cells: Any) -> Block:
            return change.varying.matrix(inputs, cells).block(
                slice(0, len(self._weights)), np.float64
            )

        features, cells = change.varying.features, encoder.column(inputs, change.column)
        own, old = self._coefficients[:, features], block(cells)
        others, means = self._logits - old.matmul(own), []
        for setting in change.settings:
            new, factors = block((changed := setting(cells))[0]), changed[1]
            means.append(self._mean(others + new.matmul(own), factors, (features, old, new)))
        return np.tensordot(change.mix, means, 1)

    def _mean(
        self, logits: Floats, factors: Any, swap: tuple[Integers, Block, Block] | None = None
    ) -> Floats:
        outputs = len(logits)
        p = special.expit(logits) if outputs == 1 else special.softmax(logits, axis=0)
        weighted = p * (self._weights * factors)
        slopes = (weighted[:, None] * (np.eye(outputs)[:, :, None] - p)).reshape(outputs**2, -1)
        gradient = self._matrix.scaled(
            np.column_stack([self._block.rmatmul(slopes), slopes.sum(1)])
        )
        if swap:
            gradient[:, swap[0]] += swap[2].rmatmul(slopes) - swap[1].rmatmul(slopes)
        return np.column_stack([weighted.sum(axis=1), gradient.reshape(outputs, -1)])


def _changes(encoder: Encoder, inputs: Inputs) -> Iterator[Change | tuple[str, int]]:
    """For a column that is only a straight line, its name and its feature."""
    first_rows = encoder.take(inputs, slice(0, 99))
    for name in encoder.columns():
        smooth = encoder.varying(name, smoothly=True)
        if smooth.is_line and not is_switch(as_numbers(encoder.column(first_rows, name))):
            yield name, int(smooth.features[0])
            continue
        cells = encoder.column(inputs, name) if len(smooth.features) else None
        if not isinstance(cells, np.ndarray):
            if levels := encoder.levels_of(name):
                yield _between(name, encoder.varying(name), levels)
        elif cells.ndim > 1:
            continue
        elif cells.dtype.kind != "M" and is_switch(cells):
            yield _between(name, encoder.varying(name), {"": 0.0, name: 1.0})
        elif smooth.is_line:
            yield name, int(smooth.features[0])
        else:
            yield _slope(name, smooth, as_numbers(cells), encoder.is_bounded(name))


def _between(name: str, varying: Varying, values: dict[str, Any]) -> Change:
    """From the first of the values to each other one."""
    settings: list[Setting] = [lambda _, value=value: (value, 1) for value in values.values()]  # type: ignore[misc]
    mix = np.column_stack([-np.ones(len(values) - 1), np.eye(len(values) - 1)])
    return Change(name, varying, [*values][1:], settings, mix)


def _slope(name: str, varying: Varying, column: Floats, is_bounded: bool) -> Change:
    """Over the rows that have a value. Under a logarithm or a root, steps shrink towards zero."""
    spread, share = float(np.nanstd(column)) or 1.0, np.mean(~np.isnan(column))

    def moved(sign: int) -> Setting:
        def setting(cells: Any) -> tuple[Any, Any]:
            numbers = as_numbers(cells)
            steps = STEP * np.fmin(spread, np.abs(numbers) if is_bounded else np.inf)
            steps = np.where(numbers == 0, STEP * spread, steps)
            low = np.where(is_bounded & (numbers == 0), 0, numbers - steps)
            return numbers + steps if sign > 0 else low, np.nan_to_num(
                1 / (numbers + steps - low) / share
            )

        return setting

    return Change(name, varying, [name], [moved(1), moved(-1)], np.array([[1.0, -1.0]]))
