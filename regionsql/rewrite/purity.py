"""Which parts of a query give the same answer each time, so that they may be run ahead of it."""

import re
from collections.abc import Collection
from functools import cache

import duckdb

from ..index.unsuited import Unsuited
from ..udfs.functions import ALL_FUNCTIONS
from .tree import Node, name_of, walk

# Known without asking DuckDB for its list, which takes longer than most searches.
_PLAIN = {function.name for function in ALL_FUNCTIONS} | {"list_value", "round", "unnest", "range", "generate_series"}
_AGGREGATES = {"min", "count_star", "arg_min"}
_SYNTAX = {"and", "case", "cast", "coalesce", "else", "if", "ifnull", "in", "not", "or", "then", "try_cast", "when"}


@cache
def _builtins() -> tuple[frozenset[str], frozenset[str]]:
    """DuckDB's own repeatable functions: those of one row, and the aggregates."""
    with duckdb.connect() as connection:
        rows = connection.sql(
            "SELECT function_name, function_type, stability, macro_definition FROM duckdb_functions()"
        ).fetchall()
    aggregates = {name for name, kind, _, _ in rows if kind == "aggregate"}
    aggregates |= {"geomean", "geometric_mean", "wavg", "weighted_avg"}
    unstable = {name for name, kind, stability, _ in rows if kind == "scalar" and stability != "CONSISTENT"}
    scalars = {name for name, kind, _, _ in rows if kind == "scalar"} - unstable
    for name, kind, _, body in rows:
        called = {word.lower() for word in re.findall(r"(\w+)\"?\(", body or "")}
        if kind == "macro" and called - _SYNTAX <= scalars and "current_" not in body:
            scalars.add(name)
    return frozenset(scalars - aggregates), frozenset(aggregates)


def is_aggregate(node: Node) -> bool:
    if node.get("class") != "FUNCTION" or node["is_operator"] or name_of(node) in _PLAIN:
        return False
    return name_of(node) in _AGGREGATES or name_of(node) in _builtins()[1]


def check_repeatable(tree: object, tables: Collection[str]) -> None:
    """`tables` are the plain ones. A view may be as changeable as any function."""
    nodes = list(walk(tree))
    known = {*tables, *(each["key"].lower() for node in nodes if "cte_map" in node for each in node["cte_map"]["map"])}
    for node in nodes:
        if node.get("sample"):
            raise Unsuited("it takes a sample")
        if node.get("type") == "BASE_TABLE" and (node["schema_name"] or node["table_name"].lower() not in known):
            raise Unsuited(f"{'.'.join(node['qualified_name']['path'])} is not a plainly named table of the library")
        if node.get("class") == "COLUMN_REF" and re.fullmatch(
            r"rowid|current_\w+|localtime\w*", node["column_names"][-1], re.I
        ):
            raise Unsuited(f"it uses {node['column_names'][-1]}")
        is_call = node.get("class") == "FUNCTION" and not node["is_operator"]
        if is_call and name_of(node) not in _PLAIN and not is_aggregate(node) and name_of(node) not in _builtins()[0]:
            raise Unsuited(f"{node['function_name']} may not give the same answer twice")
