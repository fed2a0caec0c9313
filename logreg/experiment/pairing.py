"""Choosing `features.pairs`, from an exact fit without them.

That fit also settles an `auto` penalty. Choosing pairs looks at every row, so rows held out
afterwards would flatter them.
"""

from typing import Any

import numpy as np

from logreg.config.schema import Loss
from logreg.data.dataset import Rows
from logreg.features import TableEncoder
from logreg.features.pairs import PRIOR, best_pairs
from logreg.model.objective import PenaltyPath
from logreg.sums import HostSums, row_terms
from logreg.training.exact.optimum import Strength, find_optimum
from logreg.training.exact.path import for_all_rows
from logreg.training.examples import Examples

MOST_ROWS, MOST_COLUMNS = 150_000, 60


def sampled(rows: Rows, seed: int) -> Rows:
    """Enough of them to choose by. Groups stay whole, and small classes too."""
    if len(rows) <= MOST_ROWS:
        return rows
    units = np.arange(len(rows)) if rows.units is None else rows.units
    drawn = (np.random.default_rng(seed).random(units.max() + 1) < MOST_ROWS / len(rows))[units]
    lost = np.bincount(rows.labels, drawn) < np.minimum(np.bincount(rows.labels), 2)
    return rows.where(drawn | lost[rows.labels])


def with_pairs(
    encoder: Any, rows: Rows, examples: Examples, share: float, loss: Loss, seed: int
) -> tuple[TableEncoder, PenaltyPath | None]:
    """`rows`, which are encoded as `examples`, are this `share` of the training rows."""
    l2: Strength = loss.l2 / share if isinstance(loss.l2, float) and loss.l2 else "auto"
    l1 = loss.l1 if loss.l1 == "auto" else loss.l1 / share**0.5
    l2 = 0.0 if l1 and not loss.l2 else l2
    found = find_optimum(examples, l2, l1, lambda count: rows.folds(count, seed))
    sums = HostSums(examples.matrix, examples.labels, examples.weights, examples.outputs)
    residuals = sums.residuals(found.coefficients)
    curvatures = row_terms.variances(np, residuals) * examples.weights
    spreads = encoder.importances(examples.matrix, found.coefficients)
    strongest = sorted((own for own in spreads if len(own) == 1), key=spreads.__getitem__)
    kept = {name for (name,) in strongest[-MOST_COLUMNS:]}
    names = [name for name in encoder.table.names if name in kept]
    pairs = best_pairs(rows.inputs, encoder.table, names, residuals * examples.weights, curvatures)
    pairs = [pair for pair in pairs if tuple(pair.sources()) not in spreads]
    if found.penalty.l2:  # Scaled so that this penalty gives cells the prior that chose them.
        spread = float(np.sqrt(PRIOR / (found.penalty.l2 * len(rows))))
        pairs = [pair.model_copy(update={"spreads": [spread]}) for pair in pairs]
    path = found.path and for_all_rows(found.path, share) if "auto" in (loss.l2, loss.l1) else None
    return encoder.model_copy(update={"terms": [*encoder.terms, *pairs]}), path
