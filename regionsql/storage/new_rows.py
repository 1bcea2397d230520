"""Rows from Python, as the table _rq_new, and changing stored rows to match them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import identifier, registered
from ..format.layout import Layout
from ..udfs.arrow import from_records
from ..udfs.records import Records, joined
from ..udfs.values import Row


def table_of(parts: Sequence[Records], schema: pa.Schema) -> pa.Table:
    """A column that some lack is NULL there."""
    alike = (from_records(joined(list(own)), pa.struct(schema)) for _, own in groupby(parts, frozenset))
    return pa.Table.from_batches(map(pa.RecordBatch.from_struct_array, alike), schema)


@contextmanager
def as_new(
    connection: DuckDBPyConnection, rows: list[Row] | pa.Table, schema: pa.Schema, layout: Layout | None = None
) -> Iterator[pa.Schema]:
    """Under this library's names for their columns."""
    table = pa.Table.from_struct_array(pa.array(rows, pa.struct(schema))) if isinstance(rows, list) else rows
    table = table.rename_columns(list(map((layout or Layout.of(connection)).name, schema.names)))
    with registered(connection, "_rq_new", table):
        yield table.schema


def same_row(table: str, keys: Sequence[str]) -> str:
    return " AND ".join(f"{table}.{key} = _rq_new.{key}" for key in keys)


def update(connection: DuckDBPyConnection, table: str, keys: Sequence[str], new: pa.Schema) -> None:
    """In place, so that users' columns keep their values.

    DuckDB updates a list by deleting its row, which a user's foreign key forbids. So lists go apart, and
    only where they differ.
    """
    for nested in (False, True):
        names = [
            identifier(each.name) for each in new if each.name not in keys and pa.types.is_nested(each.type) == nested
        ]
        if names:
            changes = ", ".join(f"{name} = _rq_new.{name}" for name in names)
            differs = " OR ".join(f"{table}.{name} IS DISTINCT FROM _rq_new.{name}" for name in names)
            connection.execute(
                f"UPDATE {table} SET {changes} FROM _rq_new WHERE {same_row(table, keys)} AND ({differs})"
            )
