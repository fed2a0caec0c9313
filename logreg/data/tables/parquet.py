"""Parquet files, with the roles that their types declare."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from logreg.data.files import reading
from logreg.data.tables.raw import RawTable, Request, checked_names
from logreg.data.tables.schema import Role
from logreg.errors import DataError

SUFFIXES = (".parquet", ".pq")
CHUNK_CELLS, THREADS_FROM_ROWS = 2**23, 10_000
BUFFER_BYTES = 2**18
"""Of each column. Without a buffer, Arrow reads a whole row group, which can be the whole file."""


def read_parquet(path: Path, request: Request) -> Iterator[RawTable]:
    with _opened(path) as file:
        schema, done = file.schema_arrow, 0
        names, declared = checked_names(schema.names, str(path)), declared_roles(schema)
        if groups := request.own and request.own[path]:
            done = sum(file.metadata.row_group(earlier).num_rows for earlier in range(groups[0]))
        size = min(CHUNK_CELLS // max(len(names), 1), 2**18)
        is_long = file.metadata.num_rows >= THREADS_FROM_ROWS
        for batch in file.iter_batches(size, groups, use_threads=is_long):
            numbers = np.arange(done, done := done + len(batch)) + 1
            cells = pa.table(batch.columns, names)
            yield RawTable(str(path), cells, numbers, "", hand_made=False, declared=declared)


def plain_schema(path: Path) -> pa.Schema:
    """With a category as its values, since each part of a table has a dictionary of its own."""
    with reading(path), _opened(path) as file:
        schema = file.schema_arrow
    names, kinds = checked_names(schema.names, str(path)), schema.types
    return pa.schema(
        zip(names, (k.value_type if pa.types.is_dictionary(k) else k for k in kinds), strict=True)
    )


def group_sizes(path: Path) -> list[int]:
    with _opened(path) as file:
        return [file.metadata.row_group(k).total_byte_size for k in range(file.num_row_groups)]


def least_bytes(path: Path) -> int:
    """What its columns of fixed width take, once unpacked."""
    with _opened(path) as file:
        kinds = filter(pa.types.is_primitive, file.schema_arrow.types)
        bits = sum(kind.bit_width for kind in kinds if not pa.types.is_null(kind))
        return int(file.metadata.num_rows * bits // 8)


def declared_roles(schema: pa.Schema) -> dict[str, Role]:
    """Parquet stores a category of numbers as numbers, so only pandas's own notes tell."""
    notes = schema.pandas_metadata or {}
    categories = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    types = {c.get("field_name") or "": c.get("pandas_type") for c in notes.get("columns", ())}
    categories += [name for name, kind in types.items() if kind == "categorical"]
    indices = [name for name in notes.get("index_columns", ()) if isinstance(name, str)]
    roles: dict[str, Role] = {name.strip(): "categorical" for name in categories}
    return roles | {name.strip(): "identifier" for name in indices}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with pa.OSFile(str(path)) as handle:
            yield pyarrow.parquet.ParquetFile(handle, buffer_size=BUFFER_BYTES, pre_buffer=False)
    except MemoryError:
        raise
    except pa.ArrowException as error:
        raise DataError(f"{path}: cannot read it as Parquet ({error}). Export it again.") from None
