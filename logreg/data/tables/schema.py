"""What was learnt about a training file, so that later files are read in the same way."""

from typing import Literal

from pydantic import Field

from logreg.config.schema import Layout, Section
from logreg.data.tables.evidence import Reading

Role = Literal[
    "numeric", "categorical", "text", "date", "time of day", "identifier", "empty", "ignored"
]
FEATURE_ROLES = ("numeric", "categorical", "text", "date", "time of day")
Heading = dict[str, str | None]


class TableSchema(Section):
    layout: Layout = Field(default_factory=Layout)
    """The user's own settings."""
    names: tuple[str, ...]
    """Every column, in the file's order."""
    roles: dict[str, Role]
    readings: dict[str, Reading]
    """Of the columns that hold numbers, dates or times."""
    declared: tuple[str, ...] = ()
    """The columns whose role is the file's own type."""
    target: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    separator: str | None = None
    """The training file's, or None if that is not known. Other formats have an empty one."""
    headings: tuple[Heading, ...] = ()
    """Further header rows, which were skipped, and are where a later file has them too."""
    lost_in_pandas: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Levels such as `None`, which `pandas.read_csv` makes blank. "" stands for a true blank."""

    def having(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]
