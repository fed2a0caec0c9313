"""The table of coefficients, in the columns' own units."""

import numpy as np
import pandas as pd
from scipy import special

from logreg.evaluation.findings import Fit
from logreg.evaluation.metrics import Z
from logreg.features.encoder import own_units
from logreg.matrices import Matrix
from logreg.runtime.arrays import Array

MOST_TERMS, SAMPLE_ROWS = 20, 5000


def coefficient_table(fit: Fit, names: list[str]) -> pd.DataFrame:
    """One row for each class and term, the intercept first. A reference class has none."""
    predictor, inference = fit.predictor, fit.inference
    estimates = own_units(predictor.coefficients, *predictor.encoder.units())
    estimates = np.where(inference.collinear, np.nan, estimates) if inference else estimates
    columns = {"estimate": estimates}
    with np.errstate(all="ignore"):
        if inference and inference.statistics:
            errors = columns["std_error"] = inference.errors
            columns["p_value"] = 2 * special.ndtr(-np.abs(estimates / errors))
            columns |= {"ci_low": estimates - Z * errors, "ci_high": estimates + Z * errors}
        columns["odds_ratio"] = np.exp(estimates)
    if inference:
        effects = np.pad(inference.marginal_effects, ((0, 0), (0, 1)), constant_values=np.nan)
        has_none = inference.separated | inference.collinear
        columns["marginal_effect"] = np.where(has_none, np.nan, effects)
    outputs, positions = (_by_row(fit, each) for each in np.mgrid[: len(estimates), : len(names)])
    labels = {"class": pd.array(predictor.output_names, "str").take(outputs)}
    labels["term"] = pd.array(names, "str").take(positions)
    return pd.DataFrame(labels | {name: _by_row(fit, array) for name, array in columns.items()})


def strongest(table: pd.DataFrame, fit: Fit, matrix: Matrix) -> pd.DataFrame:
    """Every term, or of many those with the largest effect of one standard deviation."""
    sample = matrix.take(slice(None, None, matrix.rows // SAMPLE_ROWS + 1))
    spreads = np.append(0, sample.moments()[1] * fit.predictor.encoder.units()[1])
    effects = np.nan_to_num(table["estimate"] * np.resize(spreads, len(table)))
    separated = _by_row(fit, fit.inference.separated) if fit.inference else False
    effects[separated] = 0
    table = table.assign(bar=effects / (np.abs(effects).max() or 1), separated=separated)
    if len(table) > MOST_TERMS:
        table = table.iloc[np.argsort(-np.abs(effects), kind="stable")[:MOST_TERMS]]
    with np.errstate(over="ignore"):
        ends = {end: np.exp(table[f"ci_{end}"]) for end in ("low", "high") if "ci_low" in table}
    return table.assign(**ends)


def _by_row(fit: Fit, array: Array) -> Array:
    outputs = [k for k in range(len(array)) if k != fit.reference_class]
    return np.roll(array[outputs], 1, axis=1).ravel()
