"""Asking DuckDB what a type is. A kind is the `id` of one of its type objects, such as "bigint"."""

from typing import NamedTuple, cast

import duckdb
from duckdb.sqltypes import DuckDBPyType

INTEGERS = [sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")]


class Items(NamedTuple):
    """What a column holds: values of one kind, inside `depth` lists or arrays."""

    kind: str
    depth: int


def items_of(column_type: str) -> Items:
    kind, depth = duckdb.sqltype(column_type), 0
    while kind.id in ("list", "array"):
        kind, depth = cast(DuckDBPyType, dict(kind.children)["child"]), depth + 1
    return Items(kind.id, depth)
