"""Arrays stay as they are stored. Their scaling is applied block by block, when they are used."""

from typing import Literal, Self

import numpy as np

from logreg.arrays import Floats, Values
from logreg.config.schema import Section
from logreg.data.dataset import Source
from logreg.matrices import Matrix

MOST_UNUSED = 2**20
"""Up to this many, unused columns cost little, and the model takes the rows as they are."""


class ArrayEncoder(Section):
    kind: Literal["array"] = "array"
    inputs: int
    """The values in a row."""
    columns: list[int] | None = None
    """Those that are features, where most are zero in every training row."""
    divisor: float = 1.0
    means: list[float] | None = None
    deviations: list[float] | None = None
    image_shape: tuple[int, ...] | None = None
    first_index: int | None = None

    @classmethod
    def fit(cls, values: Values, source: Source, standardise: bool) -> Self:
        means = deviations = columns = None
        inputs = values.shape[1]
        if inputs > MOST_UNUSED and not isinstance(values, np.ndarray):
            used = np.flatnonzero(Matrix(values).entries_by_column())
            if len(used) and inputs - len(used) > MOST_UNUSED:
                columns, values = used.tolist(), values[:, used]
        if standardise:
            centres, spreads = Matrix(values).moments()
            deviations = np.where(spreads > 0, spreads, 1).tolist()
            # Centring would fill a sparse matrix.
            means = centres.tolist() if isinstance(values, np.ndarray) else None
        return cls(
            inputs=inputs,
            columns=columns,
            divisor=1.0 if standardise else source.divisor,
            means=means,
            deviations=deviations,
            image_shape=source.image_shape,
            first_index=source.first_index,
        )

    @property
    def width(self) -> int:
        return self.inputs if self.columns is None else len(self.columns)

    def matrix(self, values: Values) -> Matrix:
        values = values if self.columns is None else values[:, self.columns]
        if self.means is None and self.deviations is None and self.divisor == 1:
            return Matrix(values)
        centres, spreads = self.units()
        if self.means is None:
            return Matrix(values, None, 1 / spreads)
        dense = values if isinstance(values, np.ndarray) else values.toarray()
        return Matrix(dense, centres, 1 / spreads)

    def units(self) -> tuple[Floats, Floats]:
        """A feature is (own units − centre) / spread."""
        centres = np.zeros(self.width) if self.means is None else np.array(self.means)
        return centres, np.array(self.deviations or [self.divisor] * self.width)

    def terms(self) -> list[str]:
        first = self.first_index or 0
        return [f"x{first + index}" for index in self.columns or range(self.inputs)]
