"""What was learnt about a training file, so that later files are read in the same way."""

from typing import Literal

from pydantic import Field

from logreg.config.schema import Layout, Section

Role = Literal["numeric", "categorical", "text", "date", "identifier", "empty", "ignored"]
FEATURE_ROLES = ("numeric", "categorical", "text", "date")


class TableSchema(Section):
    layout: Layout = Field(default_factory=Layout)
    """The user's own settings."""
    names: tuple[str, ...]
    """Every column, in the file's order."""
    roles: dict[str, Role]
    target: str
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    """The training file's spellings, which settle cells that a later file leaves ambiguous."""

    def having(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]
