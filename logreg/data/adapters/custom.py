"""The user's own adapter: a function from a path to a DataFrame."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from logreg.config.plugins import load_plugin, users_code
from logreg.config.schema import Data, Features
from logreg.data.adapters import table
from logreg.data.dataset import Dataset
from logreg.data.files import one_file
from logreg.data.tables.in_memory import from_table
from logreg.data.tables.raw import RawTable, Request
from logreg.errors import DataError


def load(data: Data, features: Features, by: tuple[str, ...] = ()) -> Dataset:
    function = load_plugin(data.adapter)

    def read(path: Path, request: Request) -> RawTable:
        with users_code(data.adapter, DataError):
            frame = function(one_file(path))
        if not isinstance(frame, pd.DataFrame) or frame.empty:
            raise DataError(
                f"{data.adapter}: it must return a DataFrame with rows. For a function that "
                "returns arrays, use data.loader."
            )
        return replace(from_table(frame), place=str(path))

    return table.load(data, features, by, read)
