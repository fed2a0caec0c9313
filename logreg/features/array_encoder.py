"""Arrays stay as they are stored. Their scaling is applied block by block, when they are used."""

from typing import Literal, Self

import numpy as np

from logreg.arrays import Floats, Values
from logreg.config.schema import Section
from logreg.data.dataset import Source
from logreg.matrices import Matrix


class ArrayEncoder(Section):
    kind: Literal["array"] = "array"
    width: int
    divisor: float = 1.0
    means: list[float] | None = None
    deviations: list[float] | None = None
    image_shape: tuple[int, ...] | None = None
    first_index: int | None = None

    @classmethod
    def fit(cls, values: Values, source: Source, standardise: bool) -> Self:
        means = deviations = None
        if standardise:
            centres, spreads = Matrix(values).moments()
            deviations = np.where(spreads > 0, spreads, 1).tolist()
            # Centring would fill a sparse matrix.
            means = centres.tolist() if isinstance(values, np.ndarray) else None
        return cls(
            width=values.shape[1],
            divisor=1.0 if standardise else source.divisor,
            means=means,
            deviations=deviations,
            image_shape=source.image_shape,
            first_index=source.first_index,
        )

    def matrix(self, values: Values) -> Matrix:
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
        return [f"x{index}" for index in range(first, first + self.width)]
