"""The curves and pairs that the rows support, by the log of their evidence.

For new features with gradient g and Hessian H, whose coefficients have the prior precision λ, that
is ½ gᵀ(H + λ)⁻¹g − ½ log det(1 + H / λ).
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from logreg.config.formula import Variable
from logreg.data.tables.frame import Frame, by_column
from logreg.data.tables.schema import NUMBER_ROLES, TableSchema
from logreg.features.assembly import assembled
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.curve import CurveTerm
from logreg.features.terms.numeric import NumericTerm
from logreg.features.terms.product import ProductTerm
from logreg.runtime.arrays import Floats
from logreg.runtime.threads import in_threads, single_threaded_blas

BINS, MOST_OWN_BINS, MOST_LEVELS, MOST_CELLS = 6, 24, 100, 1000
MOST_PAIRS = 12
LEAST_PAIR_EVIDENCE, LEAST_CURVE_EVIDENCE = 2.5, 2.0
"""With less, chance patterns cost small, truly linear tables over 1.5% of log loss."""
CELL_PRECISION, CURVE_PRECISIONS = 4.0, 2.0 ** np.arange(-8, 9)


@dataclass(frozen=True)
class Misses:
    """A fit's w · (p − y) and w · p(1 − p), with shape (outputs, rows)."""

    gradients: Floats
    curvatures: Floats
    penalty: float | None = None
    """The precision that `auto` gave a coefficient. New features are scaled to get their own."""

    def spread_for(self, precision: float) -> float:
        return float(np.sqrt(precision / self.penalty)) if self.penalty else 1.0


def best_curves(
    train: Frame, frame: Frame, names: Sequence[str], misses: Misses
) -> list[CurveTerm]:
    """Knots come from all `train` rows. The `misses` are those of `frame`, a sample of them."""

    def judged(name: str) -> CurveTerm | None:
        if not (curve := CurveTerm.fit(name, train)).width:
            return None
        matrix = assembled([curve, NumericTerm.fit(frame, [name], True)], frame)
        block, own = matrix.block(slice(0, matrix.rows), np.float64), curve.width
        sums = np.column_stack([block.rmatmul(misses.gradients), misses.gradients.sum(axis=1)])
        evidence = np.zeros(len(CURVE_PRECISIONS))
        for gradient, curvatures in zip(sums, misses.curvatures, strict=True):
            hessian = block.gram(np.sqrt(curvatures)[None])
            # Without what the column's straight line can take up.
            following = hessian[:own, own:] @ np.linalg.pinv(hessian[own:, own:], hermitian=True)
            sizes, axes = np.linalg.eigh(hessian[:own, :own] - following @ hessian[own:, :own])
            along = (gradient[:own] - following @ gradient[own:]) @ axes
            evidence += _evidence(along, np.maximum(sizes, 0), CURVE_PRECISIONS[:, None]).sum(
                axis=1
            )
        spread = misses.spread_for(CURVE_PRECISIONS[evidence.argmax()])
        is_bent = evidence.max() > LEAST_CURVE_EVIDENCE
        return CurveTerm(column=name, knots=curve.knots, spread=spread) if is_bent else None

    with single_threaded_blas(), train.share.team.in_step():
        return [*filter(None, by_column(judged, names, len(frame), frame.storage).values())]


def best_pairs(
    frame: Frame, table: TableSchema, names: Sequence[str], misses: Misses
) -> list[ProductTerm]:
    """Each cell of two columns' levels or bins is a feature."""

    def factor(name: str) -> BinsTerm | CategoricalTerm:
        if table.roles[name] == "categorical":
            return CategoricalTerm.fit(frame, name, None, False, None, MOST_LEVELS)
        return BinsTerm.fit(Variable(name, count=BINS), frame, False, MOST_OWN_BINS)

    names = [name for name in names if table.roles[name] in (*NUMBER_ROLES, "categorical")]
    factors = [each for each in map(factor, names) if each.width > 1]
    codes = [each.codes(frame).astype(np.intp) for each in factors]

    def evidence(pair: tuple[int, int]) -> float:
        if factors[pair[0]].width * (width := factors[pair[1]].width) > MOST_CELLS:
            return 0.0
        cells, by_row = (
            codes[pair[0]] * width + codes[pair[1]],
            (misses.gradients, misses.curvatures),
        )
        gradients, sizes = (
            np.array([np.bincount(cells, row) for row in own], float) for own in by_row
        )
        return float(_evidence(gradients, sizes, CELL_PRECISION).sum())

    def term(own: list[BinsTerm | CategoricalTerm]) -> ProductTerm:
        pair = ProductTerm.fit(":".join(each.sources()[0] for each in own), own, frame, False, None)
        return pair.model_copy(
            update={"spreads": [misses.spread_for(CELL_PRECISION)], "is_pair": True}
        )

    pairs = list(itertools.combinations(range(len(factors)), 2))
    scores = np.array(in_threads(evidence, pairs))
    best = [
        k
        for k in np.argsort(-scores, kind="stable")[:MOST_PAIRS]
        if scores[k] > LEAST_PAIR_EVIDENCE
    ]
    return [term([factors[index] for index in pairs[k]]) for k in best]


def _evidence(gradients: Floats, sizes: Floats, precision: Floats | float) -> Floats:
    """Along each axis of H."""
    return np.asarray((gradients**2 / (sizes + precision) - np.log1p(sizes / precision)) / 2)
