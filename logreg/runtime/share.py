"""The run of a table's rows that one worker holds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from logreg.runtime.arrays import Integers
from logreg.runtime.team import ALONE, Team, detached


@dataclass(frozen=True, slots=True)
class Share:
    rows: int
    """Of all workers together."""
    span: slice
    team: Team = ALONE

    @classmethod
    def whole(cls, rows: int) -> Self:
        return cls(rows, slice(0, rows))

    @property
    def is_whole(self) -> bool:
        return self.team.size == 1

    def taken(self, chosen: Integers | slice) -> tuple[Integers | slice, Self]:
        """Of ascending positions in the table: those within this share, and their own share."""
        ends = self.span.start, self.span.stop
        if isinstance(chosen, slice):
            start, stop, _ = chosen.indices(self.rows)
            first, last = (min(max(end, start), stop) - start for end in ends)
            own = slice(max(start - ends[0], 0), max(start - ends[0], 0) + last - first)
            return own, type(self)(stop - start, slice(first, last), self.team)
        first, last = np.searchsorted(chosen, ends).tolist()
        return chosen[first:last] - ends[0], type(self)(len(chosen), slice(first, last), self.team)

    def own(self, column: Any) -> Any:
        """This share of a whole column, which can then be freed."""
        return column if self.is_whole else detached(column[self.span])

    def joined(self, own: Any) -> Any:
        """The whole column, from each worker's share of it."""
        return self.team.joined(own)
