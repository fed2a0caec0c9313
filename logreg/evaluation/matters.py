"""What matters to a model: its columns by importance, each with its levels, slope or shape."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from logreg.evaluation.odds import SAMPLE_ROWS, Odds
from logreg.evaluation.predictor import Predictor
from logreg.evaluation.shapes import Curve, PairMap, shape_of
from logreg.features.parts import numbered, spreads_of_parts
from logreg.matrices import Matrix
from logreg.runtime.arrays import Floats, Inputs, Integers

MOST_ENTRIES, MOST_SHAPED_ENTRIES, MOST_LINES = 20, 40, 6
MOST_COMPARED, MOST_FEATURES_COMPARED, LEAST_ROWS = 300, 60, 10
SAME, ALIKE, DETERMINED = 0.99999, 0.95, 0.95
"""Correlations between two features, and the R² of one from all other columns."""

Owner = tuple[str, ...]


@dataclass(frozen=True)
class Line:
    name: str
    reference: str | None
    step: float
    output: int
    log_ratio: float
    repeated_by: list[str]
    """Features of other columns that say the same. Their weights are part of this one's."""


@dataclass(frozen=True)
class Entry:
    owners: list[Owner]
    """Several, if they nearly repeat each other."""
    importance: float
    lines: list[Line]
    hidden_lines: int
    shapes: list[Curve | PairMap]
    is_determined: bool


def what_matters(
    predictor: Predictor, odds: Odds, matrix: Matrix, inputs: Inputs, draws_lines: bool
) -> tuple[list[Entry], int]:
    """The most important entries, and the number of all. `inputs` are some training rows."""
    encoder, (owners, positions) = predictor.encoder, numbered(predictor.encoder.owners())
    compared = _compared(odds, owners, positions)
    values = matrix.sample(SAMPLE_ROWS).columns(compared).dense(np.float64)
    varies = np.count_nonzero(values != np.median(values, axis=0), axis=0) >= LEAST_ROWS
    compared, values = compared[varies], values[:, varies]
    correlations = np.corrcoef(values.T).reshape(len(compared), -1) if len(compared) else np.eye(0)
    odds, moved, repeats = _merged(odds, compared, correlations, positions)
    left = ~np.isin(compared, [copy for copies in repeats.values() for copy in copies])
    compared, correlations = compared[left], correlations[np.ix_(left, left)]
    determined = _determined(correlations, positions[compared])
    leaders = np.arange(len(owners))
    for first, second in positions[compared][np.argwhere(np.triu(np.abs(correlations) > ALIKE, 1))]:
        leaders[leaders == leaders[second]] = leaders[first]
    coefficients = predictor.coefficients + np.pad(moved, ((0, 0), (0, 1)))
    importances = spreads_of_parts(matrix, coefficients, leaders[positions].tolist())
    ranked = sorted(
        (k for k, size in importances.items() if size > 1e-9), key=lambda k: -importances[k]
    )
    names, logs, entries = encoder.names(), odds.logs * odds.steps, list[Entry]()

    def line(feature: int) -> Line:
        output, copies = (
            int(np.abs(logs[:, feature]).argmax()),
            [names[k] for k in repeats[feature]],
        )
        return Line(
            names[feature],
            odds.references[feature],
            odds.steps[feature],
            output,
            logs[output, feature],
            copies,
        )

    for leader in ranked[:MOST_SHAPED_ENTRIES]:
        members = np.flatnonzero(leaders == leader)
        shapes = [
            s
            for k in members[:MOST_LINES]
            if (s := shape_of(predictor, owners[k], inputs, draws_lines))
        ]
        drawn = [k for k in members if owners[k] in [s.owner for s in shapes if s.replaces_lines]]
        features = np.flatnonzero(
            np.isin(positions, np.setdiff1d(members, drawn)) & odds.are_comparable
        )
        sizes = np.abs(odds.contrasts[:, features]).max(axis=0) * odds.deviations[features]
        strongest = np.sort(
            features[np.argsort(-sizes)[: min(np.count_nonzero(sizes), MOST_LINES)]]
        )
        if shapes or len(entries) < MOST_ENTRIES:
            lines, hidden = (
                [*map(line, strongest.tolist())],
                int(np.count_nonzero(sizes)) - len(strongest),
            )
            is_determined = bool(determined & {*members.tolist()})
            entries.append(
                Entry(
                    [owners[k] for k in members],
                    importances[leader],
                    lines,
                    hidden,
                    shapes,
                    is_determined,
                )
            )
    return entries, len(ranked)


def _compared(odds: Odds, owners: list[Owner], positions: Integers) -> Integers:
    """The strongest features of single columns that have few."""
    is_simple = np.array([len(own) == 1 for own in owners]) & (
        np.bincount(positions) <= MOST_FEATURES_COMPARED
    )
    features = np.flatnonzero(is_simple[positions] & odds.are_comparable & ~odds.are_references)
    sizes = np.abs(odds.contrasts[:, features]).max(axis=0) * odds.deviations[features]
    return np.sort(features[np.argsort(-sizes)[:MOST_COMPARED]])


def _merged(
    odds: Odds, compared: Integers, correlations: Floats, positions: Integers
) -> tuple[Odds, Floats, dict[int, list[int]]]:
    """A feature's weight goes to the first that it repeats. Also gives what moved, and whose."""
    contrasts, repeats, taken = odds.contrasts.copy(), defaultdict[int, list[int]](list), set[int]()
    for pair in np.argwhere(np.triu(np.abs(correlations) > SAME, 1)):
        first, copy = compared[pair].tolist()
        if positions[first] != positions[copy] and not {first, copy} & taken:
            factor = np.sign(correlations[*pair]) * odds.deviations[copy] / odds.deviations[first]
            contrasts[:, first] += factor * contrasts[:, copy]
            contrasts[:, copy] = 0
            repeats[first].append(copy)
            taken.add(copy)
    return replace(odds, contrasts=contrasts), contrasts - odds.contrasts, repeats


def _determined(correlations: Floats, owners: Integers) -> set[int]:
    """Those with some mix of features whose variance inflation, 1 / (1 − R²), is large."""
    inverse = np.linalg.inv(correlations + 1e-9 * np.eye(len(owners)))
    blocks = {owner: np.ix_(owners == owner, owners == owner) for owner in {*owners.tolist()}}
    inflations = {
        k: np.linalg.eigvals(inverse[b] @ correlations[b]).real for k, b in blocks.items()
    }
    return {owner for owner, own in inflations.items() if own.max() > 1 / (1 - DETERMINED)}
