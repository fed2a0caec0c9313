"""`features.pairs`: the pairs of columns whose cells a fitted model gets wrong together."""

import itertools
from collections.abc import Sequence

import numpy as np

from logreg.config.formula import Variable
from logreg.data.tables.frame import Frame
from logreg.data.tables.schema import NUMBER_ROLES, TableSchema
from logreg.features.terms.bins import BinsTerm
from logreg.features.terms.categorical import CategoricalTerm
from logreg.features.terms.product import FEW_CELLS, ProductTerm
from logreg.runtime.arrays import Floats
from logreg.runtime.threads import in_threads

BINS, MOST_OWN_BINS, MOST_LEVELS = 6, 24, 100
MOST_PAIRS, LEAST_SCORE = 12, 1.0
PRIOR = 4.0
"""The precision of a cell's coefficient: one over its variance."""


def best_pairs(
    frame: Frame, table: TableSchema, names: Sequence[str], gradients: Floats, curvatures: Floats
) -> list[ProductTerm]:
    """Each pair's score is the log of its evidence: ½ Σ G² / (H + PRIOR) − log(1 + H / PRIOR).

    G and H are a cell's sums of the other two arguments, whose shape is (outputs, rows).
    """

    def factor(name: str) -> BinsTerm | CategoricalTerm:
        if table.roles[name] == "categorical":
            return CategoricalTerm.fit(frame, name, None, False, None, MOST_LEVELS)
        return BinsTerm.fit(Variable(name, count=BINS), frame, False, MOST_OWN_BINS)

    names = [name for name in names if table.roles[name] in (*NUMBER_ROLES, "categorical")]
    factors = [each for each in map(factor, names) if each.width > 1]
    codes = [each.codes(frame).astype(np.intp) for each in factors]

    def score(pair: tuple[int, int]) -> float:
        if factors[pair[0]].width * (width := factors[pair[1]].width) > 4 * FEW_CELLS:
            return 0.0
        cells = codes[pair[0]] * width + codes[pair[1]]
        G, H = (
            np.array([np.bincount(cells, row) for row in own]) for own in (gradients, curvatures)
        )
        return float(np.sum(G**2 / (H + PRIOR) - np.log1p(H / PRIOR)) / 2)

    pairs = list(itertools.combinations(range(len(factors)), 2))
    scores = np.array(in_threads(score, pairs))
    best = [
        pairs[k] for k in np.argsort(-scores, kind="stable")[:MOST_PAIRS] if scores[k] > LEAST_SCORE
    ]
    chosen = [[factors[first], factors[second]] for first, second in best]
    return [
        ProductTerm.fit(":".join(f.title for f in own), own, frame, False, None) for own in chosen
    ]
