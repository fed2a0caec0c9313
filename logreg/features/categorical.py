"""One categorical column as one-hot features."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from logreg.arrays import Integers
from logreg.config.schema import Section
from logreg.data.tables.levels import Folder, Lookup, case_matters, in_order
from logreg.data.tables.names import says_id
from logreg.errors import Alert, DataError, listed, suggestion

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
        pairs = zip([BLANK, *values.categories.tolist()], by_code.tolist(), strict=True)
        spellings = sorted(((x, count) for x, count in pairs if count), key=lambda p: (-p[1], p[0]))
        texts = [text for text, _ in spellings]
        exact_case, merged = case_matters(texts, says_id(column)), Counter[str]()
        for level, (_, count) in zip(_folder(exact_case).levels(texts), spellings, strict=True):
            merged[level] += count
        kept = dict(merged)
        if len(merged) > POOL_FROM_LEVELS:
            kept = {x: n for x, n in merged.most_common(MOST_LEVELS) if n >= LEAST_ROWS_A_LEVEL}
        pooled = [level for level in merged if level not in kept]
        levels = in_order([level for level in kept if level != BLANK]) + [BLANK] * (BLANK in kept)
        if pooled:
            levels += [POOLED] * (POOLED not in kept)
            kept[POOLED] = sum(merged[level] for level in pooled)
        baseline = _baseline(column, levels, reference, exact_case) if drop else None
        levels = [level for level in levels if level != baseline]
        return cls(
            column=column,
            levels=levels,
            shares=[kept[level] / len(values) for level in levels],
            pooled=pooled,
            reference=baseline,
            exact_case=exact_case,
            respelled=len(spellings) - len(merged),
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
        found = self._known.find(values.categories.tolist())
        found.append(self._known.positions.get(BLANK))
        return np.array([UNSEEN if position is None else position for position in found], np.int32)

    @cached_property
    def _known(self) -> Lookup:
        pool = REFERENCE if self.reference == POOLED else len(self.levels) - 1
        positions = dict.fromkeys(self.pooled, pool) | {x: i for i, x in enumerate(self.levels)}
        positions |= {} if self.reference is None else {self.reference: REFERENCE}
        return Lookup(positions, _folder(self.exact_case))


def unseen_levels(counts: Mapping[str, int]) -> Iterator[Alert]:
    """From each column's cells."""
    if counts:
        cells = listed(f"{column} ({count:,})" for column, count in counts.items())
        yield Alert(f"Cells with a level unseen in training, scored as the average level: {cells}.")


def _folder(exact_case: bool) -> Folder:
    """Among features, `Paris.` is `Paris` too. Among labels it is refused."""
    return Folder(exact_case, drops_full_stop=True)


def _baseline(column: str, levels: list[str], reference: str | None, exact_case: bool) -> str:
    if reference is None:
        return levels[0]
    known = Lookup({level: index for index, level in enumerate(levels)}, _folder(exact_case))
    if (index := known.find([reference])[0]) is None:
        raise DataError(
            f'features.reference: column "{column}" has no level "{reference}" in the training '
            f"rows. {suggestion(reference, levels)}"
        )
    return levels[index]
