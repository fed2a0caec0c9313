"""Choosing `features.curves` and `features.pairs`, each by what an exact fit without them misses.

The first of those fits also settles an `auto` penalty. The choices look at every row, so rows held
out afterwards would flatter them.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from logreg.config import Config
from logreg.data.dataset import Rows
from logreg.features import Encoder
from logreg.features.evidence import Misses, best_curves, best_pairs
from logreg.model.objective import PenaltyPath
from logreg.sums import HostSums, row_terms
from logreg.training.exact.optimum import Strength, find_optimum
from logreg.training.exact.path import for_all_rows
from logreg.training.examples import Examples

MOST_ROWS, MOST_PAIRED_COLUMNS = 150_000, 60


def shaped(
    encoder: Any, train: Rows, encode: Callable[[Encoder, Rows], Examples], config: Config
) -> tuple[Encoder, PenaltyPath | None]:
    rows, loss, features = _sampled(train, config.data.seed), config.loss, config.features
    rows = replace(rows, inputs=rows.inputs.whole())
    share, path = len(rows) / len(train), None
    l1: Strength = loss.l1 if loss.l1 == "auto" else loss.l1 / share**0.5
    l2: Strength = loss.l2 / share if isinstance(loss.l2, float) and (loss.l2 or l1) else "auto"
    for step in ["curves"] * features.curves + ["pairs"] * bool(features.pairs):
        examples = encode(encoder, rows)
        found = find_optimum(examples, l2, l1, lambda count: rows.folds(count, config.data.seed))
        l2, l1, path = found.penalty.l2, found.penalty.l1, path or found.path
        sums = HostSums(examples.matrix, examples.labels, examples.weights, examples.outputs)
        residuals, weights = sums.residuals(found.coefficients), examples.weights
        misses = Misses(residuals * weights, row_terms.variances(np, residuals) * weights)
        misses = replace(misses, penalty=l2 * len(rows) if loss.l2 == "auto" else None)
        if step == "curves":
            terms: list[Any] = best_curves(train.inputs, rows.inputs, encoder.bendable(), misses)
        else:
            spreads = encoder.importances(examples.matrix, found.coefficients)
            strongest = sorted(spreads, key=spreads.__getitem__)[-MOST_PAIRED_COLUMNS:]
            names = [n for n in encoder.table.names if any(n in owner for owner in strongest)]
            pairs = best_pairs(rows.inputs, encoder.table, names, misses)
            terms = [pair for pair in pairs if {*pair.sources()} not in map(set, spreads)]
        encoder = type(encoder)(**dict(encoder) | {"terms": [*encoder.terms, *terms]})
    return encoder, for_all_rows(path, share) if path and "auto" in (loss.l2, loss.l1) else None


def _sampled(rows: Rows, seed: int) -> Rows:
    """Enough of them to choose by. Groups stay whole, and small classes too."""
    if len(rows) <= MOST_ROWS:
        return rows
    units = np.arange(len(rows)) if rows.units is None else rows.units
    drawn = (np.random.default_rng(seed).random(units.max() + 1) < MOST_ROWS / len(rows))[units]
    lost = np.bincount(rows.labels, drawn) < np.minimum(np.bincount(rows.labels), 2)
    return rows.where(drawn | lost[rows.labels])
