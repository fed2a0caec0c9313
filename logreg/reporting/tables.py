"""The CSV files: coefficients, history and predictions."""

from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy import special

from logreg.arrays import Floats, Inputs, Integers
from logreg.data.tables.levels import as_text
from logreg.evaluation.intervals import Z
from logreg.features import TableEncoder
from logreg.model.predictor import Predictor
from logreg.parallel import ahead, spans
from logreg.results import Results

PIECE_ROWS = 2**16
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
    columns = [(name, _as_text(inputs[name])) for name in identifiers if name in inputs]
    taken = {*leading, "prediction", *(f"p_{name}" for name in names)}
    columns = [(f"{name} (input)" if name in taken else name, values) for name, values in columns]
    columns += [
        *leading.items(),
        ("prediction", class_names(predictor, predictor.decide(probabilities))),
    ]
    columns += [(f"p_{name}", probabilities[:, index]) for index, name in enumerate(names)]
    return pa.table([values for _, values in columns], [name for name, _ in columns])


def _as_text(column: Any) -> Any:
    """An identifier, or the levels of a group."""
    return as_text(pa.array(column)) if isinstance(column, pd.Categorical) else column


def class_names(predictor: Predictor, indices: Integers) -> pa.Array:
    return pa.array(predictor.classes.names).take(indices)


def held_out_predictions(results: Results) -> Iterator[pa.Table]:
    """In pieces with the same columns, although a test file may lack the identifiers."""
    predictor, splits = results.fit.predictor, results.task.dataset.splits
    table = results.task.dataset.source.table
    identifiers = table.having("identifier") if table else []

    def piece(split: str, span: slice) -> pa.Table:
        rows = splits[split]
        leading = {
            "split": pa.repeat(split, span.stop - span.start),
            "row": rows.numbers[span].astype(np.int64),
            "label": class_names(predictor, rows.labels[span]),
        }
        probabilities = np.exp(results.scores[split].log_probabilities[span])
        inputs = rows.inputs.only(identifiers).take(span) if identifiers else None
        return prediction_table(predictor, inputs, probabilities, leading)

    yield (heading := piece("train", slice(0, 0)))
    for split in list(splits)[1:]:
        for span in spans(len(splits[split]), PIECE_ROWS):
            yield pa.concat_tables([heading, piece(split, span)], promote_options="default")


def write_csv(pieces: Iterable[pa.Table], sink: IO[bytes]) -> None:
    """The first piece gives the header. Numbers are slow to spell, so threads share the pieces."""
    for text in ahead(lambda item: _csv(item[1], header=not item[0]), enumerate(pieces)):
        sink.write(text)


def _csv(table: pa.Table, header: bool) -> Any:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def inert(column: Any) -> Any:
        is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
        return pc.replace_substring_regex(column, FORMULA, r"'\1") if is_text else column

    names = inert(pa.array(table.column_names, pa.string())).to_pylist()
    safe, text = pa.table([inert(c) for c in table.columns], names), pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header, batch_size=2**14)
    pyarrow.csv.write_csv(safe.combine_chunks(), text, options)  # It garbles empty chunks.
    return text.getvalue()
