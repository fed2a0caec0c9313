"""The bundled MNIST digits. `bundled/README.md` has their credit and licence."""

from dataclasses import replace

from logreg.config.schema import Data, Features
from logreg.data.adapters.npz import read_pairs
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import BUNDLED


def load(data: Data, features: Features) -> Dataset:
    dataset = array_dataset("MNIST", 255.0, **read_pairs(BUNDLED / "mnist.npz"))
    return replace(dataset, validate_on_first_rows=True)
