"""Who reads the data: each worker its own share, or every worker all of it."""

from logreg.config import Config
from logreg.experiment.preflight import refuse_other_readings
from logreg.runtime.team import ALONE, Team
from logreg.strategies import start_strategy


def readers_of(config: Config) -> tuple[Team, tuple[str, ...]]:
    """The team that divides the rows, and a note if several workers cannot."""
    if config.strategy.name != "multi_worker":
        return ALONE, ()
    obstacles = {
        "only tables can be divided": config.data.adapter != "table",
        "a gradient optimizer draws each batch from all rows": not config.exact,
        "standard errors and effects need all rows": config.unpenalised,
    }
    if reason := next((reason for reason, holds in obstacles.items() if holds), None):
        return ALONE, (f"Every worker reads all the data, as {reason}.",)
    with start_strategy(config.strategy) as devices:
        refuse_other_readings(config, devices.team)
        return devices.team, ()
