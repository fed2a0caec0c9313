"""One categorical column as one-hot features."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from logreg.arrays import Integers
from logreg.config.schema import Section
from logreg.data.tables.levels import case_matters, in_order, level_keys
from logreg.errors import DataError, suggestion

BLANK, POOLED = "(missing)", "(other)"
REFERENCE, UNSEEN = -1, -2
POOL_FROM_LEVELS = 100
LEAST_ROWS_A_LEVEL = 3
MOST_LEVELS = 5000


class CategoricalTerms(Section):
    column: str
    levels: list[str]
    shares: list[float]
    """Of the training rows. An unseen level scores as this mixture of the levels."""
    pooled: list[str]
    """Rare levels, which share the last feature."""
    reference: str | None
    exact_case: bool
    respelled: int
    """How many spellings were merged into another, such as `paris` into `Paris`."""

    @classmethod
    def fit(cls, column: str, values: pd.Categorical, drop: bool, reference: str | None) -> Self:
        by_code = np.bincount(values.codes + np.intp(1), minlength=len(values.categories) + 1)
        counts = pd.Series(by_code, pd.Index([BLANK, *values.categories], dtype="str"))
        counts = counts[counts > 0].sort_index().sort_values(ascending=False, kind="stable")
        exact_case = case_matters(list(counts.index))
        spellings = counts.reset_index().groupby(_keys(counts.index, exact_case), sort=False)
        merged = pd.Series(spellings[0].sum().to_numpy(), spellings["index"].first())
        kept = merged
        if len(merged) > POOL_FROM_LEVELS:
            kept = merged[merged >= LEAST_ROWS_A_LEVEL].nlargest(MOST_LEVELS)
        pooled = merged.drop(kept.index)
        kept = kept[
            in_order([level for level in kept.index if level != BLANK]) + [BLANK] * (BLANK in kept)
        ]
        if len(pooled):
            kept[POOLED] = pooled.sum()
        baseline = _baseline(column, list(kept.index), reference, exact_case) if drop else None
        kept = kept[kept.index != baseline]
        return cls(
            column=column,
            levels=list(kept.index),
            shares=(kept / len(values)).tolist(),
            pooled=list(pooled.index),
            reference=baseline,
            exact_case=exact_case,
            respelled=len(counts) - len(merged),
        )

    @property
    def width(self) -> int:
        return len(self.levels)

    def terms(self) -> list[str]:
        return [f"{self.column}={level}" for level in self.levels]

    def positions(self, values: pd.Categorical) -> Integers:
        """Each row's feature among this column's, or `REFERENCE`, or `UNSEEN`."""
        return np.asarray(self._lookup(values)[values.codes])

    def unseen(self, values: pd.Categorical) -> int:
        unknown = self._lookup(values) == UNSEEN
        return int(np.count_nonzero(unknown[values.codes]))

    def _lookup(self, values: pd.Categorical) -> Integers:
        """By category code. A blank's code is -1, so it comes last."""
        keys = _keys([*values.categories, BLANK], self.exact_case)
        return np.array([self._position_of.get(key, UNSEEN) for key in keys], np.int32)

    @cached_property
    def _position_of(self) -> dict[str, int]:
        pool = REFERENCE if self.reference == POOLED else len(self.levels) - 1
        positions = dict.fromkeys(self.pooled, pool) | {x: i for i, x in enumerate(self.levels)}
        positions |= {} if self.reference is None else {self.reference: REFERENCE}
        keys = _keys(list(positions), self.exact_case)
        return dict(zip(keys, positions.values(), strict=True))


def _keys(levels: Any, exact_case: bool) -> list[str]:
    """Among features, `Paris.` is `Paris` too. Among labels it is refused."""
    return [key.removesuffix(".") for key in level_keys(levels, exact_case)]


def _baseline(column: str, levels: list[str], reference: str | None, exact_case: bool) -> str:
    if reference is None:
        return levels[0]
    *keys, wanted = _keys([*levels, reference], exact_case)
    if wanted not in keys:
        raise DataError(
            f'features.reference: column "{column}" has no level "{reference}" in the training '
            f"rows. {suggestion(reference, levels)}"
        )
    return levels[keys.index(wanted)]
