"""Asking DuckDB what a type is. A kind is the `id` of one of its type objects, such as "bigint"."""

from functools import cache
from typing import NamedTuple, cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

INTEGERS = [sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")]


class Items(NamedTuple):
    """What a column holds: values of one kind, inside `depth` lists or arrays."""

    kind: str
    depth: int


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    """`duckdb.sqltype` would use the default connection, which is the user's and may be in a failed transaction."""
    return duckdb.connect(config={"threads": 1})


def type_of(text: str) -> DuckDBPyType:
    with _parser().cursor() as cursor:
        return cursor.sqltype(text)


def items_of(column_type: str | DuckDBPyType) -> Items:
    kind, depth = type_of(column_type) if isinstance(column_type, str) else column_type, 0
    while kind.id in ("list", "array"):
        kind, depth = cast(DuckDBPyType, dict(kind.children)["child"]), depth + 1
    return Items("json" if str(kind) == "JSON" else kind.id, depth)
