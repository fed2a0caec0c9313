"""Seeded test and validation splits that keep class shares, and respect groups or time."""

from dataclasses import replace

import numpy as np

from logreg.config.schema import Data
from logreg.data.dataset import Dataset, Rows
from logreg.data.folds import shuffled_by_stratum, time_rank, units_of
from logreg.errors import DataError
from logreg.runtime.arrays import Array, Integers, Mask


def split(dataset: Dataset, data: Data, default_test: float) -> Dataset:
    train, test, validation = dataset.train, dataset.test, dataset.validation
    rng, total = np.random.default_rng(data.seed), len(train)
    if test is not None and data.test:
        raise DataError(
            f"data.test: {test.place} already brings test rows. Remove the setting, or make it 0."
        )
    if (test_size := data.test) is None and test is None:
        dataset = replace(dataset, default_test=(test_size := default_test))
    if test_size == 0:
        test = None
    elif test_size:
        held = _held_out(train, _count(test_size, total, len(train), "test"), rng, "test")
        train, test = train.where(~held), train.where(held)
    if validation is None and data.validation:
        count = _count(data.validation, total, len(train), "validation")
        if dataset.validate_on_first_rows:
            held = np.arange(len(train)) < count
        else:
            held = _held_out(train, count, rng, "validation")
        train, validation = train.where(~held), train.where(held)
    return replace(dataset, train=train, test=test, validation=validation)


def _count(size: float, total: int, available: int, name: str) -> int:
    count = max(1, round(size * total)) if size < 1 else int(size)
    if count >= available:
        raise DataError(
            f"data.{name}: it asks for {count:,} of {available:,} rows, which leaves none to "
            "train on. Make it smaller."
        )
    return count


def _held_out(rows: Rows, count: int, rng: np.random.Generator, name: str) -> Mask:
    if rows.times is not None:
        held = time_rank(rows.times) >= len(rows) - count
    else:
        units, strata, sizes = units_of(rows.labels, rows.units)
        order = shuffled_by_stratum(strata, rng)
        chosen = np.zeros(len(order), bool)
        members = np.split(order, np.cumsum(np.bincount(strata))[:-1])
        quotas = _quotas(np.bincount(strata, sizes), count)
        for stratum, quota in zip(members, quotas, strict=True):
            enough = sizes[stratum[: quota + 1]]
            midpoints = np.cumsum(enough) - enough / 2
            taken = max(np.searchsorted(midpoints, quota), min(quota, 1))
            chosen[stratum[: min(taken, len(stratum) - 1)]] = True
        held = chosen[units]
    totals = np.bincount(rows.labels)
    lost = (np.bincount(rows.labels[held], minlength=len(totals)) == totals)[totals > 0].any()
    if lost or not held.any():
        problem = "a class without training rows" if lost else "no rows to hold out"
        raise DataError(
            f"{rows.place}: the {name} split leaves {problem}, as there are too few rows, groups "
            f"or distinct times. Change data.{name}, or set it to 0."
        )
    return held


def _quotas(sizes: Array, count: int) -> Integers:
    """Rows to hold out of each class: in proportion, at least one, and never all."""
    ideal = sizes * count / sizes.sum()
    most = np.maximum(sizes - 1, 0)
    least = np.minimum(most, 1 if count >= np.count_nonzero(most) else 0)
    quotas = np.clip(np.floor(ideal), least, most)
    while shortfall := min(count, most.sum()) - quotas.sum():
        step = np.sign(shortfall)
        movable = quotas < most if step > 0 else quotas > least
        quotas[np.where(movable, step * (ideal - quotas), -np.inf).argmax()] += step
    return np.asarray(quotas, np.int64)
