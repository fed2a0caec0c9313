"""Copies of a row, which must stay together in splits and folds.

Rows with identical features are copies if they nearly always share a label, and if such repeats
all but vanish once the columns are shuffled apart. Other repeats are ordinary rows.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from logreg.data.row_hashes import Shuffle, Stage, stages, text_columns
from logreg.runtime.arrays import Inputs, Integers

NEARLY_NEVER = 0.2
"""As a share of what chance gives."""
ALL_BUT_VANISHED = 0.1
LEAST_DISTINCT_A_CLASS = 5
"""With fewer different rows, nothing could be held out."""
MOST_MERGED_SHARE = 0.1
FEW_COPIES = 0.01
"""As a share of the rows. Fewer change no figure."""


def find_copies(
    parts: Sequence[Inputs], labels: Integers, names: Sequence[str] = ()
) -> Integers | None:
    """For each row, the position of its first copy. None if there are no copies.

    The rows are those of all `parts`, end to end. `names` are the features of frames.
    """
    count = len(labels)
    rows, kinds, repeats = _repeats(stages(parts, names, None), count)
    if not repeats:
        return None
    first = np.empty(len(rows) - repeats, np.int64)
    first[kinds[::-1]] = rows[::-1]
    shares = np.bincount(labels) / count
    differing = np.count_nonzero(labels[rows] != labels[first[kinds]])
    if differing > NEARLY_NEVER * (1 - shares @ shares) * repeats:
        return None
    if count - repeats < LEAST_DISTINCT_A_CLASS * len(shares):
        return None
    # A text or a vector is many columns, which no shuffle takes apart.
    has_vectors = any(getattr(parts[0].columns[name], "ndim", 1) > 1 for name in names)
    if not (has_vectors or text_columns(parts[0], names)):
        shuffle = Shuffle(np.random.default_rng(0).permutation(count))
        if _repeats(stages(parts, names, shuffle), count)[2] > ALL_BUT_VANISHED * repeats:
            return None
    copies = np.arange(count)
    copies[rows] = first[kinds]
    return copies


def surplus(copies: Integers | None) -> int:
    """How many rows repeat another."""
    return 0 if copies is None else len(copies) - int(np.count_nonzero(np.bincount(copies)))


def merged(groups: Integers, copies: Integers) -> Integers:
    """Groups that share a copy become one, unless that would leave too little to split."""
    size = groups.max() + 1
    nodes = size + copies.max() + 1
    links = sparse.coo_array((np.ones(len(groups), bool), (groups, size + copies)), (nodes, nodes))
    units: Integers = sparse.csgraph.connected_components(links, directed=False)[1][groups]
    growth = np.bincount(units).max() - np.bincount(groups).max()
    return groups if growth > MOST_MERGED_SHARE * len(groups) else units


def _repeats(hashers: Sequence[Stage], count: int) -> tuple[Integers, Integers, int]:
    """The rows that occur more than once, a number for each kind of them, and how many are surplus.

    A few columns rule out most rows, so each further stage reads fewer.
    """
    rows, keys = np.arange(count), np.zeros(count, np.uint64)
    for hashes_of in hashers:
        keys += hashes_of(rows)
        ordered = np.sort(keys)
        repeated = pd.Index(pd.unique(ordered[1:][ordered[1:] == ordered[:-1]]))
        if repeated.empty:
            return rows[:0], rows[:0], 0
        kinds = repeated.get_indexer(keys)
        rows, keys, kinds = (each[kinds >= 0] for each in (rows, keys, kinds))
    return rows, kinds, len(rows) - len(repeated)
