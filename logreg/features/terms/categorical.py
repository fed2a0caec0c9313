"""One column of levels as one-hot features."""

import itertools
from collections import Counter
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from logreg.data.tables.frame import Frame
from logreg.data.tables.levels import NO_LEVEL, Folder, Lookup, case_matters, in_order
from logreg.data.tables.names import says_id
from logreg.data.tables.roles import MANY_VALUES, are_nearly_numbers
from logreg.errors import DataError, counted, suggestion
from logreg.features.primitives import Blank, Calendar, Key, Levels
from logreg.features.terms import BLANK, REFERENCE, UNSEEN, ColumnLoss, LevelsTerm, calendar
from logreg.runtime.arrays import Floats, Integers

POOLED = "(other)"
POOL_FROM_LEVELS, MOST_JUDGED = 100, 2000
MOST_MIXED = 5001
"""With more levels, an unseen one scores as the rare ones do, which takes a single entry."""


class CategoricalTerm(LevelsTerm):
    kind: Literal["categorical"] = "categorical"
    column: str
    part: str | None = None
    """Of a date or a time, such as its month."""
    levels: list[str]
    shares: list[float]
    """Of the training rows. An unseen level scores as this mixture of the levels."""
    pooled: list[str]
    """Rare levels, which share the last feature."""
    reference: str | None
    """The level that has no feature."""
    compared: int = 0
    """Where all have one: the position of the level that odds ratios compare with."""
    exact_case: bool
    respelled: int
    """How many spellings were merged into another, such as `paris` into `Paris`."""
    spellings: list[str] = []  # noqa: RUF012
    """Those, for exports. Format 1 lacks them."""

    @classmethod
    def fit(
        cls,
        frame: Frame,
        column: str,
        part: str | None,
        drop: bool,
        reference: str | None,
        most: int,
    ) -> Self:
        values, counts = _levels(frame.own, column, part), Counter[str]()
        by_code = np.bincount(values.codes + np.intp(1), minlength=len(values.categories) + 1)
        pairs = zip([BLANK, *values.categories.tolist()], by_code.tolist(), strict=True)
        for text, count in itertools.chain(*frame.share.team.gathered([*pairs])):
            counts[text] += count
        spellings = sorted((+counts).items(), key=lambda pair: (-pair[1], pair[0]))
        texts = [text for text, _ in spellings]
        exact_case, merged = case_matters(texts, says_id(column)), Counter[str]()
        for level, (_, count) in zip(_folder(exact_case).levels(texts), spellings, strict=True):
            merged[level] += count
        least = 2 if len(merged) > POOL_FROM_LEVELS else 1
        kept = {level: count for level, count in merged.most_common(most) if count >= least}
        pooled = [level for level in merged if level not in kept]
        levels = in_order([level for level in kept if level != BLANK]) + [BLANK] * (BLANK in kept)
        if pooled:
            levels += [POOLED] * (POOLED not in kept)
            kept[POOLED] = sum(merged[level] for level in pooled)
        baseline = _baseline(column, levels, reference, exact_case)
        levels = [level for level in levels if not (drop and level == baseline)]
        return cls(
            column=column,
            part=part,
            levels=levels,
            shares=[kept[level] / len(frame) for level in levels],
            pooled=pooled,
            reference=baseline if drop else None,
            compared=0 if drop else levels.index(baseline),
            exact_case=exact_case,
            respelled=len(spellings) - len(merged),
            spellings=[text for text in texts if text not in merged],
        )

    @property
    def width(self) -> int:
        return len(self.levels)

    @property
    def title(self) -> str:
        return title_of(self.column, self.part)

    def sources(self) -> list[str]:
        return [self.column]

    def level_names(self) -> list[str]:
        return self.levels

    def cells(self) -> dict[str, Any]:
        return {level: level for level in (self.baseline()[0], *self.levels)}

    def baseline(self) -> tuple[str, int]:
        if self.reference is None:
            return self.levels[self.compared], self.compared
        return self.reference, REFERENCE

    def details(self) -> dict[str, str]:
        facts = [counted(self.width + (self.reference is not None), "level")]
        facts += [f"{len(self.pooled):,} rare ones pooled"] * bool(self.pooled)
        facts += [f"{counted(self.respelled, 'other spelling')} merged"] * bool(self.respelled)
        facts += [f"reference {self.reference}"] * (self.reference is not None)
        return {} if self.part else {self.column: ", ".join(facts)}

    def losses(self) -> list[tuple[str, ColumnLoss]]:
        levels = [*self.levels[:MOST_JUDGED], *self.pooled[:MOST_JUDGED]]
        verdicts = {
            ColumnLoss.NEARLY_NUMBERS: len(levels) > MANY_VALUES and are_nearly_numbers(levels),
            ColumnLoss.POOLED: self.pooled and (self.reference == POOLED or self.shares[-1] >= 0.5),
        }
        return [(self.column, loss) for loss, holds in verdicts.items() if holds]

    def unseen(self, inputs: Frame) -> dict[str, int]:
        if self.part:
            return {}
        unknown = self._lookup(values := inputs.own[self.column]) == UNSEEN
        count = int(np.count_nonzero(unknown[values.codes]))
        return {self.column: sum(inputs.share.team.gathered(count))}

    def codes(self, frame: Frame) -> Integers:
        values = _levels(frame, self.column, self.part)
        return np.asarray(self._lookup(values)[values.codes])

    def keys(self) -> tuple[tuple[Key, ...], Integers]:
        if self.part:
            by_code = self._lookup(pd.Categorical([], calendar.PARTS[self.part]))
            codes = np.array([by_code[:-1], np.full(len(by_code) - 1, by_code[-1])])
            return (Blank(self.column), Calendar(self.column, self.part)), codes
        texts = [*self._known.positions, *self.spellings]
        # A typed column holds 42 for 042, and may write it as 42.0.
        numbers = [
            str(int(text)) for text in texts if text.isascii() and text.isdigit() and len(text) < 19
        ]
        texts = [*dict.fromkeys([*texts, *numbers, *(f"{number}.0" for number in numbers)])]
        by_text = dict(
            zip([*texts, ""], self._lookup(pd.Categorical([], texts)).tolist(), strict=True)
        )
        places = {
            text: self.width if code == REFERENCE else code
            for text, code in by_text.items()
            if code != UNSEEN
        }
        return (Levels(self.column, places, self.exact_case),), np.append(
            np.arange(self.width), [REFERENCE, UNSEEN]
        )

    def mixture(self) -> Floats:
        if self.width <= MOST_MIXED:
            return np.array(self.shares)
        return np.append(np.zeros(self.width - 1), self.levels[-1] == POOLED)

    def _lookup(self, values: pd.Categorical) -> Integers:
        """By code: the feature, `REFERENCE` or `UNSEEN`. A blank's code is -1, so it is last."""
        found = self._known.find(values.categories.tolist())
        found.append(self._known.positions.get(BLANK))
        return np.array([UNSEEN if position is None else position for position in found], np.int32)

    @cached_property
    def _known(self) -> Lookup:
        pool = REFERENCE if self.reference == POOLED else len(self.levels) - 1
        positions = dict.fromkeys(self.pooled, pool) | {x: i for i, x in enumerate(self.levels)}
        positions |= {} if self.reference is None else {self.reference: REFERENCE}
        return Lookup(positions, _folder(self.exact_case))


def _levels(frame: Frame, column: str, part: str | None) -> pd.Categorical:
    return calendar.part(frame[column], part) if part else frame[column]


def title_of(column: str, part: str | None) -> str:
    return f"{column} ({part})" if part else column


def _folder(exact_case: bool) -> Folder:
    """Among features, `Paris.` is `Paris` too. Among labels it is refused."""
    return Folder(exact_case, drops_full_stop=True)


def _baseline(column: str, levels: list[str], reference: str | None, exact_case: bool) -> str:
    if reference is None:
        return next((level for level in levels if level.lower() not in NO_LEVEL), levels[0])
    known = Lookup({level: index for index, level in enumerate(levels)}, _folder(exact_case))
    if (index := known.find([reference])[0]) is None:
        raise DataError(
            f'features.reference: column "{column}" has no level "{reference}" in the training '
            f"rows. {suggestion(reference, levels)}"
        )
    return levels[index]
