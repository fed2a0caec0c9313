"""From the `data:` section to labelled splits."""

from importlib import import_module

from logreg.config.schema import Data, Features
from logreg.data.dataset import Adapter, Dataset
from logreg.data.files import ensure_present
from logreg.data.labels import Classes, with_classes
from logreg.data.splits import split
from logreg.plugins import is_plugin


def load_splits(data: Data, features: Features) -> tuple[Dataset, Classes]:
    if data.path:
        ensure_present(data.path, data.url, data.sha256)
    module = "custom" if is_plugin(data.adapter) else data.adapter
    adapter: Adapter = import_module(f"logreg.data.adapters.{module}").load
    dataset, classes = with_classes(adapter(data, features), data.label_map, data.positive)
    return split(dataset, data), classes
