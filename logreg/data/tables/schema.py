"""What was learnt about a training file, so that later files are read in the same way."""

from typing import Literal

from pydantic import Field

from logreg.config.formula import Formula, parse
from logreg.config.schema import Features, Layout, Section
from logreg.data.tables.evidence import Reading
from logreg.data.tables.names import name_key

Role = Literal[
    "numeric",
    "categorical",
    "text",
    "date",
    "time of day",
    "vector",
    "identifier",
    "empty",
    "ignored",
]
NUMBER_ROLES = ("numeric", "date", "time of day")
FEATURE_ROLES = (*NUMBER_ROLES, "categorical", "text", "vector")
Heading = dict[str, str | None]


class Domain(Section):
    """What a formula's variable needs of its column."""

    variable: str
    column: str
    functions: tuple[str, ...]
    takes_blanks: bool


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
    weight_kind: Literal["sampling", "frequency"] | None = None
    trials: str | None = None
    group: str | None = None
    time: str | None = None
    separator: str | None = None
    """The training file's, or None if that is not known. Other formats have an empty one."""
    headings: tuple[Heading, ...] = ()
    """Further header rows, which were skipped, and are where a later file has them too."""
    lost_in_pandas: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """Levels such as `None`, which `pandas.read_csv` makes blank. "" stands for a true blank."""
    lengths: dict[str, int] = Field(default_factory=dict)
    """Of the columns that hold vectors."""
    domains: tuple[Domain, ...] = ()

    def formula(self, settings: Features) -> Formula | None:
        """With this table's spellings of the names."""
        if settings.formula is None:
            return None
        spellings = {name_key(name): name for name in self.names}
        jobs = self.weight, self.trials, self.group, self.time
        others = [name for name in self.having(*FEATURE_ROLES) if name not in jobs]
        return parse(
            settings.formula, lambda n: n if n in self.roles else spellings[name_key(n)], others
        )

    def having(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]
