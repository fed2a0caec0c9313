"""The bundled Palmer penguins. `bundled/README.md` has their credit and licence."""

from logreg.config.schema import Data, Features
from logreg.data.adapters import table
from logreg.data.dataset import Dataset
from logreg.data.files import BUNDLED


def load(data: Data, features: Features, by: tuple[str, ...] = ()) -> Dataset:
    settings = {"path": BUNDLED / "penguins.csv", "missing": ("NA",)}
    return table.load(data.model_copy(update=settings), features, by)
