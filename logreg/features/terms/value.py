"""One numeric column through a formula's functions, and then perhaps a spline or a polynomial."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.polynomial import Polynomial

from logreg.config.formula import Variable
from logreg.data.tables.frame import Frame
from logreg.errors import DataError
from logreg.features.primitives import Addend, Piecewise, Value
from logreg.features.terms import Entries, TableTerm
from logreg.features.terms.calendar import as_numbers
from logreg.runtime.arrays import Floats

Pieces = list[list[list[float]]]


class ValueTerm(TableTerm):
    """Unscaled, as a factor of a `ProductTerm`, or as an offset."""

    kind: Literal["value"] = "value"
    label: str
    column: str
    fill: float
    """The training mean, which stands in for a blank."""
    functions: tuple[Literal["log", "log1p", "sqrt"], ...] = ()
    starts: list[float] = []  # noqa: RUF012
    """Where each polynomial piece begins. The first covers all below the second."""
    pieces: Pieces = []  # noqa: RUF012
    """By power of (x − start), highest first; by piece; by feature."""

    @classmethod
    def fit(cls, variable: Variable, frame: Frame) -> Self:
        present = (column := as_numbers(frame[variable.column]))[~np.isnan(column)]
        fill = float(present.mean()) if len(present) else 1.0
        own: Any = {"column": variable.column, "fill": fill, "functions": variable.functions}
        plain = cls(label=str(variable), **own)
        if variable.shape not in ("poly", "ns") or not variable.count:
            return plain
        values = plain.numbers(present)
        if len(np.unique(values[:1000])) <= variable.count >= len(np.unique(values)):
            raise DataError(
                f"features.formula: {variable} needs over {variable.count} different values, and "
                f"the training rows have {len(np.unique(values))}. Lower the number."
            )
        make = _orthogonal_polynomials if variable.shape == "poly" else _natural_spline
        starts, pieces = make(values, variable.count)
        return cls(label=plain.label, starts=starts.tolist(), pieces=pieces.tolist(), **own)

    @property
    def width(self) -> int:
        return len(self.pieces[0][0]) if self.pieces else 1

    def sources(self) -> list[str]:
        return [self.column]

    def names(self) -> list[str]:
        return (
            [f"{self.label}{k + 1}" for k in range(self.width)] if self.width > 1 else [self.label]
        )

    def numbers(self, column: Floats) -> Floats:
        """With blanks filled in, and the functions applied."""
        values: Floats = np.where(np.isnan(column), self.fill, column)
        for name in self.functions:
            values = getattr(np, name)(values)
        return values

    def entries(self, frame: Frame) -> Entries:
        column = as_numbers(frame[self.column])

        def values(span: slice) -> Floats:
            numbers = self.numbers(column[span])
            return self._evaluated(numbers) if self.pieces else numbers[None]

        return Entries(values)

    def primitive(self) -> Value:
        return Value(self.column, self.fill, self.functions)

    def factors(self) -> list[Value | Piecewise]:
        """One for each feature."""
        starts, pieces = np.array(self.starts), np.array(self.pieces)
        if not self.pieces:
            return [self.primitive()]
        return [Piecewise(self.primitive(), starts, pieces[:, :, [k]]) for k in range(self.width)]

    def addends(self, kernel: Floats) -> Iterator[Addend]:
        return (
            Addend(own, (), (factor,)) for own, factor in zip(kernel.T, self.factors(), strict=True)
        )

    def _evaluated(self, numbers: Floats) -> Floats:
        starts, (highest, *lower) = self._arrays
        piece = np.searchsorted(starts[1:], numbers, "right")
        distances, total = numbers - starts[piece], highest.take(piece, axis=1)
        for coefficients in lower:
            total *= distances
            total += coefficients.take(piece, axis=1) if len(starts) > 1 else coefficients
        return np.asarray(total)

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.starts), np.array(self.pieces).swapaxes(1, 2).copy()


def _orthogonal_polynomials(values: Floats, degree: int) -> tuple[Floats, Floats]:
    """R's `poly`: of unit length over these values, by the three-term recurrence."""
    centred = values - (mean := values.mean())
    forms, columns = [Polynomial([0]), Polynomial([len(values) ** -0.5])], [0 * values]
    columns.append(columns[0] + len(values) ** -0.5)
    for _ in range(degree):
        raised = centred * columns[-1]
        along, before = raised @ columns[-1], raised @ columns[-2]
        length = np.linalg.norm(rest := raised - along * columns[-1] - before * columns[-2])
        forms.append((Polynomial([-along, 1]) * forms[-1] - before * forms[-2]) / length)
        columns = [columns[-1], rest / length]
    powers = [np.pad(form.coef, (0, degree + 1 - len(form.coef)))[::-1] for form in forms[2:]]
    return np.array([mean]), np.array(powers, float).T[:, None]


def _natural_spline(values: Floats, freedom: int) -> tuple[Floats, Floats]:
    """R's `ns`: cubic between knots at quantiles, and straight beyond the outer two."""
    from scipy.interpolate import BSpline  # Slow to import, and only fitting needs it.

    knots = np.unique(np.quantile(values, np.linspace(0, 1, freedom + 1)))
    if len(knots) <= freedom:  # Ties would put several knots in one place.
        knots = np.quantile(np.unique(values), np.linspace(0, 1, freedom + 1))
    padded, without_first = np.pad(knots, 3, "edge"), np.eye(freedom + 3)[:, 1:]
    bends = BSpline(padded, without_first, 3)(knots[[0, -1]], 2)
    spline = BSpline(padded, without_first @ np.linalg.qr(bends.T, "complete")[0][:, 2:], 3)
    starts = np.append(knots[0], knots)
    pieces = np.array([spline(starts, order) / scale for order, scale in enumerate((1, 1, 2, 6))])
    pieces[2:, [0, -1]] = 0
    return starts, pieces[::-1]
