"""Predictions as a table, and tables as CSV."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logreg.data.files import reading
from logreg.data.tables.levels import as_text
from logreg.evaluation.predictor import Predictor
from logreg.runtime.arrays import Floats, Inputs, Integers
from logreg.runtime.threads import ahead

FORMULA = r"^([=@\t\r]|[-+].*[^\d.eE+-]|[-+]\d+\.?\d*[-+])"
"""What a spreadsheet would run. A plain signed number is not matched."""


def prediction_table(
    predictor: Predictor,
    inputs: Inputs,
    probabilities: Floats,
    leading: Mapping[str, Any] = {},
    trailing: Mapping[str, Any] = {},
) -> pa.Table:
    """Identifiers, `leading` columns, the prediction, each class's probability, and `trailing`."""
    identifiers, names = predictor.encoder.identifiers(), predictor.classes.names
    columns = [(name, _as_text(inputs[name])) for name in identifiers if name in inputs]
    taken = {*leading, *trailing, "prediction", *(f"p_{name}" for name in names)}
    columns = [(f"{name} (input)" if name in taken else name, values) for name, values in columns]
    predicted = class_names(predictor, predictor.decide(probabilities))
    columns += [*leading.items(), ("prediction", predicted)]
    columns += [(f"p_{name}", probabilities[:, index]) for index, name in enumerate(names)]
    columns += trailing.items()
    return pa.table([values for _, values in columns], [name for name, _ in columns])


def _as_text(column: Any) -> Any:
    """An identifier, or the levels of a group."""
    return as_text(pa.array(column)) if isinstance(column, pd.Categorical) else column


def class_names(predictor: Predictor, indices: Integers) -> pa.Array:
    return pa.array(predictor.classes.names).take(indices)


def write_csv(pieces: Iterable[pa.Table], sink: IO[bytes]) -> None:
    """The first piece gives the header. Numbers are slow to spell, so threads share the pieces."""
    for text in ahead(lambda item: _csv(item[1], header=not item[0]), enumerate(pieces)):
        sink.write(text)


def read_csv(path: Path, texts: Sequence[str]) -> pd.DataFrame:
    """A file that `write_csv` wrote, with the columns of `texts` as they were."""
    types = dict.fromkeys(texts, pa.string())
    options = pyarrow.csv.ConvertOptions(
        column_types=types,
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    with reading(path):
        table = pyarrow.csv.read_csv(
            path, None, pyarrow.csv.ParseOptions(newlines_in_values=True), options
        )
    frame = table.to_pandas()
    for name in types.keys() & set(frame):
        frame[name] = frame[name].str.replace(f"^'{FORMULA[1:]}", r"\1", regex=True)
    return frame


def _csv(table: pa.Table, header: bool) -> Any:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""

    def inert(column: Any) -> Any:
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            return column
        # Comparing is twenty times as fast, and every formula sorts into one of these two ranges.
        signs = pc.and_(pc.greater_equal(column, "="), pc.less(column, "A"))
        may_run = pc.any(pc.or_(pc.less(column, "."), signs)).as_py()
        return pc.replace_substring_regex(column, FORMULA, r"'\1") if may_run else column

    names = inert(pa.array(table.column_names, pa.string())).to_pylist()
    safe, text = pa.table([inert(c) for c in table.columns], names), pa.BufferOutputStream()
    options = pyarrow.csv.WriteOptions(include_header=header, batch_size=2**14)
    pyarrow.csv.write_csv(safe.combine_chunks(), text, options)  # It garbles empty chunks.
    return text.getvalue()
