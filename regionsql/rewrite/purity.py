"""Which parts of a query give the same answer each time, so that they may be run ahead of it."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

import duckdb

from ..index.unsuited import Unsuited
from ..udfs.functions import ALL_FUNCTIONS
from .tree import Node, name_of, parse, walk

# Known without asking DuckDB for its list, which takes longer than most searches.
_PLAIN = {function.name for function in ALL_FUNCTIONS} | {"list_value", "round", "unnest", "range", "generate_series"}
_AGGREGATES = {"min", "count_star", "arg_min"}
# Names that read as columns, and are not.
_CHANGING = ("current_", "localtime")


class _Builtins(NamedTuple):
    """DuckDB's own functions. `scalars` are the repeatable ones, and `macros` has the bodies of each macro."""

    scalars: set[str]
    aggregates: set[str]
    macros: dict[str, list[str]]


@cache
def _builtins() -> _Builtins:
    with duckdb.connect() as connection:
        rows = connection.sql(
            "SELECT function_name, function_type, stability, macro_definition FROM duckdb_functions()"
        ).fetchall()
    aggregates = {name for name, kind, _, _ in rows if kind == "aggregate"}
    aggregates |= {"geomean", "geometric_mean", "wavg", "weighted_avg"}
    unstable = {name for name, kind, stability, _ in rows if kind == "scalar" and stability != "CONSISTENT"}
    macros: dict[str, list[str]] = {}
    for name, kind, _, body in rows:
        if kind == "macro":
            macros.setdefault(name, []).append(body)
    return _Builtins({name for name, kind, _, _ in rows if kind == "scalar"} - unstable, aggregates, macros)


@cache
def _is_repeatable(function: str) -> bool:
    """A macro is if its bodies are."""
    if function not in _builtins().macros:
        return function in _builtins().scalars
    bodies = parse(f"SELECT {', '.join(_builtins().macros[function])}")
    return bodies is not None and not any(
        node.get("type") == "BASE_TABLE"
        or _changing_column(node)
        or (_is_call(node) and (name_of(node) == function or not _is_repeatable(name_of(node))))
        for node in walk(bodies)
    )


def _is_call(node: Node) -> bool:
    return node.get("class") == "FUNCTION" and not node["is_operator"]


def _changing_column(node: Node) -> str | None:
    name = node["column_names"][-1] if node.get("class") == "COLUMN_REF" else ""
    return name if name.lower() == "rowid" or name.lower().startswith(_CHANGING) else None


def is_aggregate(node: Node) -> bool:
    if not _is_call(node) or name_of(node) in _PLAIN:
        return False
    return name_of(node) in _AGGREGATES or name_of(node) in _builtins().aggregates


def check_repeatable(tree: object, tables: Collection[str]) -> None:
    """`tables` are the plain ones. A view may be as changeable as any function."""
    nodes = list(walk(tree))
    ctes = [node for node in nodes if "key" in node and "query_node" in node.get("value", ())]
    known = {*tables, *(cte["key"].lower() for cte in ctes)}
    for node in nodes:
        if node.get("sample"):
            raise Unsuited("it takes a sample")
        if node.get("type") == "BASE_TABLE" and (node["schema_name"] or node["table_name"].lower() not in known):
            raise Unsuited(f"{'.'.join(node['qualified_name']['path'])} is not a plainly named table of the library")
        if column := _changing_column(node):
            raise Unsuited(f"it uses {column}")
        if _is_call(node) and not (name_of(node) in _PLAIN or is_aggregate(node) or _is_repeatable(name_of(node))):
            raise Unsuited(f"{node['function_name']} may not give the same answer twice")
