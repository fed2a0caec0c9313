"""Intervals and p-values: Wald's, or for Firth's fit those of its profile."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from logreg.evaluation.findings import Inference
from logreg.features.parts import numbered
from logreg.inference.profile import Profile
from logreg.model.objective import Penalty
from logreg.runtime.arrays import Floats
from logreg.sums import RowSums
from logreg.training.exact.firth import FirthProblem

MOST_PROFILED_WORK, LEAST_PROFILED = 3e8, 1
"""Rows × coefficients² for each one. Beyond it, only the least certain are profiled."""


def with_wald_tests(inference: Inference, labels: Sequence[str]) -> Inference:
    """For each term, χ² = βᵀV⁻¹β over its coefficients in all classes."""
    (names, positions), estimates = numbered(labels), inference.centred.ravel()
    tests, has_error = {}, ~np.isnan(inference.errors)
    for index, name in enumerate(names):
        own = np.tile(np.append(positions == index, False), (len(has_error), 1))
        if (kept := np.flatnonzero(own & has_error)).size and not inference.separated[own].any():
            errors = np.sqrt(inference.covariance[kept, kept])
            sizes, axes = np.linalg.eigh(
                inference.covariance[np.ix_(kept, kept)] / errors / errors[:, None]
            )
            if sizes.min() > 1e-13:  # Too few groups leave no test.
                tests[name] = (
                    len(kept),
                    float(np.sum(((estimates[kept] / errors) @ axes) ** 2 / sizes)),
                )
    return replace(inference, tests=tests)


def with_profiles(
    inference: Inference, rows: RowSums, to_own_units: Floats, labels: Sequence[str]
) -> Inference:
    """Row j of `to_own_units` gives coefficient j. The tests become likelihood ratios."""
    kept = np.flatnonzero(~inference.collinear)
    problem = FirthProblem(rows.columns(kept[:-1]), Penalty(), inference.statistics["observations"])
    profile = Profile(problem, problem.at(inference.centred[:, kept]))
    count = max(int(MOST_PROFILED_WORK / (rows.size.rows * len(kept) ** 2)), LEAST_PROFILED)
    chosen = kept[np.argsort(-inference.covariance[kept, kept])[:count]]
    profiles, tests = np.full((3, *inference.errors.shape), np.nan), dict(inference.tests)
    for column in chosen:
        direction = to_own_units[column, kept]
        ends = [profile.end(direction, sign) for sign in (-1, 1)]
        profiles[:, 0, column] = *ends, profile.p_value(direction)
    for name in {labels[column] for column in chosen.tolist() if column < len(labels)}:
        own = [index for index, column in enumerate(kept[:-1].tolist()) if labels[column] == name]
        single = special.chdtri(1, profiles[2, 0, kept[own[0]]]) if len(own) == 1 else np.inf
        tests[name] = (
            len(own),
            single if np.isfinite(single) else profile.deviance(np.eye(len(kept))[own]),
        )
    return replace(inference, profiles=[*profiles], tests=tests)
