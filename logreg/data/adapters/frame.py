"""A table in memory, from `logreg.train(data=…)`."""

from typing import Any

from logreg.config.schema import Data, Features
from logreg.config.sources import Paths
from logreg.data.adapters import table
from logreg.data.dataset import Dataset
from logreg.data.tables.in_memory import from_table
from logreg.data.tables.raw import RawTable, Request
from logreg.data.tables.sources import read_table
from logreg.errors import ConfigError


def load(data: Data, features: Features, by: tuple[str, ...] = (), frame: Any = None) -> Dataset:
    if frame is None:
        raise ConfigError(
            "This run took its rows from a table in memory, so it cannot be resumed or repeated "
            "without that table. In Python, call logreg.train(CONFIG, data=frame)."
        )

    def read(path: Paths | None, request: Request) -> RawTable:
        return from_table(frame) if path is None else read_table(path, request)

    return table.load(data, features, by, read)
