"""The user's own function, which returns `train_X, train_Y` and perhaps `test_X, test_Y`."""

from logreg.config.plugins import load_plugin, users_code
from logreg.config.schema import Data, Features
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.errors import DataError


def load(data: Data, features: Features) -> Dataset:
    assert data.loader
    loader = load_plugin(data.loader)
    with users_code(data.loader, DataError):
        result = loader()
    match result:
        case [train_x, train_y] | [train_x, train_y, None, None] if not isinstance(train_x, tuple):
            return array_dataset(data.loader, train=(train_x, train_y))
        case [train_x, train_y, test_x, test_y] | [[train_x, train_y], [test_x, test_y]]:
            return array_dataset(data.loader, train=(train_x, train_y), test=(test_x, test_y))
    raise DataError(
        f"{data.loader}: it returned {result!r:.60}. Return train_X, train_Y, test_X, test_Y."
    )
