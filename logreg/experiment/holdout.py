"""Which rows judge a fit, where the config does not say."""

from typing import Any

from logreg.config import Config
from logreg.data.dataset import Dataset
from logreg.training.examples import Examples

DEFAULT_TEST_SHARE, DEFAULT_FOLDS = 0.2, 5
MOST_FOLDED_ROWS, MOST_FOLDED_WORK = 100_000, 2e9
"""Rows, and rows × coefficients², up to which folds are cheap."""


def default_test(config: Config) -> float:
    """Estimates that will be quoted must not depend on a seed, so such a fit takes every row."""
    return 0.0 if config.unpenalised else DEFAULT_TEST_SHARE


def recorded(config: Config, dataset: Dataset, train: Examples) -> Config:
    """With those choices written down, so that the saved config repeats the run."""
    if config.data.test is not None or dataset.default_test is None:
        return config
    config = changed(config, "data", test=dataset.default_test)
    rows, coefficients = train.rows, train.outputs * train.matrix.width
    is_cheap = rows <= MOST_FOLDED_ROWS and rows * coefficients**2 <= MOST_FOLDED_WORK
    if len(dataset.splits) > 1 or config.evaluation.folds or not is_cheap:
        return config
    has_folds = dataset.train.folds(DEFAULT_FOLDS, config.data.seed)
    return changed(config, "evaluation", folds=DEFAULT_FOLDS) if has_folds else config


def changed(config: Config, section: str, **settings: Any) -> Config:
    return config.model_copy(update={section: getattr(config, section).model_copy(update=settings)})
