"""Seeded folds that keep class shares, and respect groups or time."""

import numpy as np

from logreg.runtime.arrays import Floats, Integers, Mask

Fold = tuple[Mask, Mask]
"""The rows to fit on, and the rows to score."""


def folds(
    labels: Integers,
    count: int,
    seed: int,
    groups: Integers | None = None,
    times: Floats | None = None,
) -> list[Fold]:
    """Up to `count` folds. A row whose class would be missing from the fit is never scored."""
    rng = np.random.default_rng([seed, count])
    if times is not None:
        block = (time_rank(times) * (count + 1)) // len(labels)
        pairs = [(block < index, block == index) for index in range(1, count + 1)]
    else:
        units, strata, sizes = units_of(labels, groups)
        order = shuffled_by_stratum(strata, rng)
        if groups is not None:
            order = order[np.lexsort((-sizes[order], strata[order]))]
        fold = np.empty(len(order), np.int16)
        for index in range(count):
            fold[order[index::count]] = index
        pairs = [((fold != index)[units], (fold == index)[units]) for index in range(count)]
    result, totals = [], np.bincount(labels)
    for fit, held in pairs:
        absent = totals == np.bincount(labels[~fit], minlength=len(totals))
        if absent.any():
            stays = absent[labels] & held
            if groups is not None:
                stays = np.isin(groups, groups[stays])
            fit, held = fit | (stays & (times is None)), held & ~stays
            absent = np.bincount(labels, fit) == 0
        if held.any() and np.count_nonzero(~absent) > 1:
            result.append((fit, held))
    return result


def units_of(
    labels: Integers, groups: Integers | None
) -> tuple[Integers | slice, Integers, Integers]:
    """Each row's unit (its group, or itself); each unit's rarest class; each unit's size."""
    if groups is None:
        return slice(None), labels, np.broadcast_to(1, len(labels))
    sizes = np.bincount(groups)
    units, sizes = (np.cumsum(sizes > 0) - 1)[groups], sizes[sizes > 0]
    ranks = np.unique(-np.bincount(labels), return_inverse=True)[1].astype(np.int16)
    rarest_last = np.argsort(ranks[labels], kind="stable")
    strata = np.empty(len(sizes), np.int32)
    strata[units[rarest_last]] = labels[rarest_last]
    return units, strata, sizes


def shuffled_by_stratum(strata: Integers, rng: np.random.Generator) -> Integers:
    order = np.arange(len(strata), dtype=np.min_scalar_type(len(strata)))
    rng.shuffle(order)
    return np.asarray(order[np.argsort(strata.astype(np.int16)[order], kind="stable")])


def time_rank(times: Floats) -> Integers:
    """How many rows are strictly earlier, so that rows of one moment stay together."""
    return np.searchsorted(np.sort(times), times)
