"""From the `data:` section to labelled splits."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from logreg.config.plugins import is_plugin
from logreg.config.schema import Data, Features
from logreg.data.copies import find_copies
from logreg.data.dataset import Adapter, Dataset
from logreg.data.files import ensure_present
from logreg.data.labels import Classes, with_classes
from logreg.data.splits import split
from logreg.data.tables.divided import read_divided
from logreg.data.tables.schema import FEATURE_ROLES
from logreg.runtime.team import ALONE, Team


def load_splits(
    data: Data,
    features: Features,
    by: tuple[str, ...],
    default_test: float,
    frame: Any = None,
    team: Team = ALONE,
) -> tuple[Dataset, Classes]:
    """A `team` divides a table's rows among its workers."""
    if isinstance(data.path, Path):
        ensure_present(data.path, data.url, data.sha256)
    module = "custom" if is_plugin(data.adapter) else data.adapter
    adapter: Adapter = import_module(f"logreg.data.adapters.{module}").load
    extras: dict[str, Any] = ({"by": by} if by else {}) | (
        {} if frame is None else {"frame": frame}
    )
    extras |= {"read": partial(read_divided, team=team)} if team.size > 1 else {}
    dataset = adapter(data, features, **extras)
    dataset, classes = with_classes(dataset, data.label_map, data.positive)
    dataset = dataset if dataset.train.are_counted else _with_copies(dataset)
    return split(dataset, data, default_test), classes


def _with_copies(dataset: Dataset) -> Dataset:
    splits, table = dataset.splits, dataset.source.table
    labels = [rows.labels for rows in splits.values()]
    names = table.having(*FEATURE_ROLES) if table else ()
    copies = find_copies([rows.inputs for rows in splits.values()], np.concatenate(labels), names)
    if copies is None:
        return dataset
    parts = np.split(dataset.train.storage.kept(copies), np.cumsum([*map(len, labels)])[:-1])
    marked = {n: replace(splits[n], copies=part) for n, part in zip(splits, parts, strict=True)}
    return replace(dataset, **marked)  # type: ignore[arg-type]
