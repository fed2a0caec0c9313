"""DataFrames and Python objects as raw cells."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logreg.data.tables.numbers import has_two_readings
from logreg.data.tables.parquet import declared_roles
from logreg.data.tables.raw import RawTable, checked_names
from logreg.data.tables.schema import Role
from logreg.errors import DataError

PLACE = "the rows"
NUMBERS = (int, float, Decimal, np.integer, np.floating)
EXACT_IN_A_FLOAT = 2**53
PANDAS_LEVELS = ("interval", "period", "mixed", "mixed-integer")


def is_table(rows: Any) -> bool:
    return isinstance(rows, pd.DataFrame) or (
        hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, pd.Series)
    )


def from_table(rows: Any) -> RawTable:
    """From pandas, or from Polars, Arrow and all else that offers the Arrow stream interface."""
    if not is_table(rows):
        raise DataError(
            f"{PLACE} must be a pandas, Polars or Arrow table, not {type(rows).__name__}. For "
            "arrays, use logreg.LogisticRegression; for a file, set data.path."
        )
    try:
        raw = _from_frame(rows) if isinstance(rows, pd.DataFrame) else _from_arrow(pa.table(rows))
    except (pa.ArrowException, TypeError) as error:
        raise DataError(
            f"{PLACE}: cannot read them ({error}). Convert or remove that column."
        ) from None
    return raw


def _from_arrow(table: pa.Table) -> RawTable:
    names = checked_names(table.column_names, PLACE)
    cells, numbers = table.rename_columns(names), np.arange(len(table))
    return RawTable(PLACE, cells, numbers, hand_made=False, declared=declared_roles(table.schema))


def _from_frame(frame: pd.DataFrame) -> RawTable:
    names = checked_names([str(name) for name in frame.columns], PLACE)
    columns = [column.array for _, column in frame.items()]
    cells = [_cells(column) for column in columns]
    types = zip(names, columns, strict=True)
    declared: dict[str, Role] = {
        n: "categorical" for n, own in types if isinstance(own, pd.Categorical)
    }
    numbers = np.arange(len(frame))
    return RawTable(PLACE, pa.table(cells, names), numbers, hand_made=False, declared=declared)


def _cells(column: Any) -> Any:
    """Types that only pandas knows become the plain ones that a CSV file would give."""
    if isinstance(column, pd.Categorical) and column.categories.inferred_type in PANDAS_LEVELS:
        column = column.map(_spelled, na_action="ignore")
    if isinstance(column, pd.arrays.PeriodArray):
        return _cells(column.to_timestamp())
    if column.dtype.name == "object" or isinstance(column, pd.arrays.IntervalArray):
        return from_objects(np.asarray(column))
    is_numpy = isinstance(column, pd.arrays.NumpyExtensionArray | pd.arrays.SparseArray)
    plain = np.asarray(column) if is_numpy and not hasattr(column, "__arrow_array__") else column
    return pa.array(plain, from_pandas=True)


def from_objects(objects: Sequence[Any] | np.ndarray) -> pa.Array:
    """Numbers or truths if that is all there is, else text, as a CSV file would have it."""
    cells = np.fromiter(objects, object, len(objects))
    cells[blank := pd.isna(cells)] = None
    kinds = set(map(type, cells[~blank]))
    if kinds <= {str}:
        return pa.array(cells, pa.string())
    if kinds <= {bool, np.bool_}:
        return pa.array(cells, pa.bool_())
    if kinds <= {list, tuple, np.ndarray}:
        with suppress(pa.ArrowException):
            return pa.array(cells)
    if all(issubclass(kind, NUMBERS) for kind in kinds):
        numbers = cells.astype(np.float64)
        if kinds == {float} or np.nanmax(np.abs(numbers)) < EXACT_IN_A_FLOAT:
            return pa.array(numbers, from_pandas=True)
    return pa.array([None if cell is None else _spelled(cell) for cell in cells], pa.string())


def _spelled(cell: Any) -> str:
    """A typed 1.125 must not be taken for 1,125."""
    text = str(cell)
    if isinstance(cell, NUMBERS):
        return f"{text}0" if has_two_readings(text) else text.removesuffix(".0")
    return text
