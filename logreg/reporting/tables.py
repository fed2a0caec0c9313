"""The CSV files: coefficients, history and predictions."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import special

from logreg.arrays import Floats, Inputs, Integers
from logreg.evaluation.intervals import Z
from logreg.features import TableEncoder
from logreg.model.predictor import Predictor
from logreg.results import Results

FORMULA = r"^([=@\t\r]|[-+].*[^\d.eE+-]|[-+]\d+\.?\d*[-+])"
"""What a spreadsheet would run. A plain signed number is not matched."""


def coefficient_table(results: Results) -> pd.DataFrame:
    """One row for each class and term, the intercept first. A reference class has none."""
    estimates, inference = results.estimates, results.fit.inference
    columns: dict[str, Floats] = {"estimate": estimates}
    with np.errstate(all="ignore"):
        if inference:
            columns["estimate"] = estimates = np.where(inference.collinear, np.nan, estimates)
        if inference and inference.statistics:
            errors = inference.errors
            columns |= {
                "std_error": errors,
                "p_value": 2 * special.ndtr(-np.abs(estimates / errors)),
            }
            columns |= {"ci_low": estimates - Z * errors, "ci_high": estimates + Z * errors}
        columns["odds_ratio"] = np.exp(estimates)
    if inference:
        effects = np.pad(inference.marginal_effects, ((0, 0), (0, 1)), constant_values=np.nan)
        columns["marginal_effect"] = np.where(
            inference.separated | inference.collinear, np.nan, effects
        )
    names = results.fit.predictor.output_names
    outputs = [k for k in range(len(names)) if k != results.fit.reference_class]
    terms = pd.array(results.terms, "str").take(
        np.tile(np.arange(-1, len(results.terms) - 1), len(outputs))
    )
    classes = pd.array(names, "str").take(np.repeat(outputs, len(results.terms)))
    values = {name: np.roll(array[outputs], 1, axis=1).ravel() for name, array in columns.items()}
    return pd.DataFrame({"class": classes, "term": terms} | values)


def prediction_table(
    predictor: Predictor, inputs: Inputs, probabilities: Floats, leading: Mapping[str, Any] = {}
) -> pa.Table:
    """Identifiers, any `leading` columns, the prediction, and each class's probability."""
    encoder, names = predictor.encoder, predictor.classes.names
    identifiers = encoder.table.having("identifier") if isinstance(encoder, TableEncoder) else []
    columns = [
        (name, pa.array(inputs[name].astype("str"))) for name in identifiers if name in inputs
    ]
    taken = {*leading, "prediction", *(f"p_{name}" for name in names)}
    columns = [(f"{name} (input)" if name in taken else name, values) for name, values in columns]
    columns += [
        *leading.items(),
        ("prediction", class_names(predictor, predictor.decide(probabilities))),
    ]
    columns += [(f"p_{name}", probabilities[:, index]) for index, name in enumerate(names)]
    return pa.table([values for _, values in columns], [name for name, _ in columns])


def class_names(predictor: Predictor, indices: Integers) -> pa.Array:
    return pa.array(predictor.classes.names).take(indices)


def held_out_predictions(results: Results) -> pa.Table:
    predictor, tables = results.fit.predictor, []
    for split, rows in results.task.dataset.splits.items():
        shown = slice(0) if split == "train" else slice(None)
        leading = {
            "split": pa.repeat(split, len(rows))[shown],
            "row": rows.numbers[shown],
            "label": class_names(predictor, rows.labels[shown]),
        }
        inputs = rows.inputs.iloc[shown] if isinstance(rows.inputs, pd.DataFrame) else None
        tables.append(
            prediction_table(predictor, inputs, results.scores[split].probabilities[shown], leading)
        )
    # A test file of its own may lack the identifier columns.
    return pa.concat_tables(tables, promote_options="default")


def write_csv(table: pa.Table | pd.DataFrame, sink: Path | IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def inert(column: Any) -> Any:
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        return pc.replace_substring_regex(column, FORMULA, r"'\1") if is_text else column

    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    names = inert(pa.array(table.column_names, pa.string())).to_pylist()
    safe = pa.table([inert(column) for column in table.columns], names)
    options = pyarrow.csv.WriteOptions(include_header=header, batch_size=2**14)
    pyarrow.csv.write_csv(safe, str(sink) if isinstance(sink, Path) else sink, options)
