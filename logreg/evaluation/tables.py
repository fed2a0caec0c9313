"""The tables of coefficients, terms and effects, in the columns' own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from logreg.evaluation.findings import Fit
from logreg.evaluation.metrics import Z
from logreg.evaluation.odds import Odds
from logreg.features.encoder import own_units
from logreg.features.parts import spreads_of_parts
from logreg.matrices import Matrix
from logreg.runtime.arrays import Array, Floats

MOST_SHOWN = 40


def coefficient_table(fit: Fit, odds: Odds) -> pd.DataFrame:
    """One row for each class that has coefficients, and each term. The intercept is first."""
    predictor, inference, against = fit.predictor, fit.inference, fit.reference_class
    estimates = own_units(predictor.coefficients, *predictor.encoder.units())
    logs = np.column_stack(
        [odds.logs, estimates[:, -1] - (0 if against is None else estimates[against, -1])]
    )
    if inference:
        estimates, logs = (
            np.where(inference.collinear, np.nan, each) for each in (estimates, logs)
        )
    columns: dict[str, Any] = {"estimate": estimates}
    with np.errstate(all="ignore"):
        if inference and inference.statistics:
            columns |= _wald(estimates, inference.errors)
            for name, profiled in zip(
                ("ci_low", "ci_high", "p_value"), inference.profiles, strict=False
            ):
                columns[name] = np.where(np.isnan(profiled), columns[name], profiled)
        columns["odds_ratio"] = np.exp(logs)
        ends = [end for end in ("low", "high") if f"ci_{end}" in columns]
        columns |= {f"odds_ratio_{end}": np.exp(columns[f"ci_{end}"] + 0 * logs) for end in ends}
    outputs, positions = (_by_row(fit, each) for each in np.mgrid[: len(logs), : logs.shape[1]])
    table = {"class": pd.array(predictor.output_names, "str").take(outputs)}
    table["term"] = pd.array([*predictor.encoder.names(), "intercept"], "str").take(positions)
    table |= {name: _by_row(fit, array) for name, array in columns.items()}
    table["reference"] = pd.array([*odds.references, None], "str").take(positions)
    table |= {} if against is None else {"reference_class": predictor.output_names[against]}
    frame = pd.DataFrame(table).assign(shrunk=not fit.is_unpenalised)
    if inference and inference.effects is not None:
        effects = inference.effects.drop_duplicates(keys := ["class", "term"]).set_index(keys)
        frame = frame.join(effects["effect"].rename("marginal_effect"), keys)
    return frame


def shown_coefficients(table: pd.DataFrame, fit: Fit, odds: Odds) -> pd.DataFrame:
    """Of many, those with the largest effect of a standard deviation. Ratios are per `step`."""

    def by_row(by_feature: Array, of_intercept: Any) -> Array:
        return np.resize(np.append(of_intercept, by_feature), len(table))

    separated = (
        _by_row(fit, fit.inference.separated) if fit.inference else np.zeros(len(table), bool)
    )
    effects = (
        np.nan_to_num(table["estimate"] * by_row(odds.deviations * odds.spreads, 0)) * ~separated
    )
    table = table.assign(
        step=by_row(np.where(odds.are_comparable, odds.steps, np.nan), np.nan), separated=separated
    )
    table = table.assign(bar=effects / (np.abs(effects).max() or 1))
    table = table.iloc[
        np.sort(np.argsort(-np.abs(effects) - separated, kind="stable")[:MOST_SHOWN])
    ]
    ends = {"ratio": "estimate", "low": "ci_low", "high": "ci_high"}
    with np.errstate(over="ignore"):
        return table.assign(
            **{k: np.exp(table[n] * table["step"]) for k, n in ends.items() if n in table}
        )


def term_table(fit: Fit, matrix: Matrix) -> pd.DataFrame:
    """Importance is the standard deviation of the term's part of the log-odds."""
    spreads = spreads_of_parts(matrix, fit.predictor.coefficients, fit.predictor.encoder.labels())
    table = pd.DataFrame({"term": pd.array([*spreads], "str"), "importance": spreads.values()})
    if fit.inference and fit.inference.statistics:
        df, chi2 = np.array([fit.inference.tests.get(name, (np.nan,) * 2) for name in spreads]).T
        table = table.assign(df=pd.array(df, "Int64"), chi2=chi2, p_value=special.chdtrc(df, chi2))
    return table


def effect_table(
    classes: list[str], terms: list[str], values: Floats, errors: Floats, are_void: Sequence[bool]
) -> pd.DataFrame:
    """`values` and `errors` have shape (classes, terms)."""
    values, errors = (np.where(are_void, np.nan, each).ravel() for each in (values, errors))
    table = pd.MultiIndex.from_product(
        [classes, pd.array(terms, "str")], names=["class", "term"]
    ).to_frame(False)
    table = table.assign(effect=values, **_wald(values, errors))
    return table[["class", "term", "effect", "std_error", "ci_low", "ci_high", "p_value"]]


def _wald(estimates: Floats, errors: Floats) -> dict[str, Floats]:
    p_values = 2 * special.ndtr(-np.abs(estimates / errors))
    ends = {"ci_low": estimates - Z * errors, "ci_high": estimates + Z * errors}
    return {"std_error": errors, "p_value": p_values} | ends


def _by_row(fit: Fit, array: Array) -> Array:
    outputs = [
        k for k in range(len(array)) if not (k == fit.reference_class and fit.is_unpenalised)
    ]
    return np.roll(array[outputs], 1, axis=1).ravel()
