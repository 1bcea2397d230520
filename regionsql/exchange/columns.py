"""A query's columns: which of them it names, and which are only ours that a star brought along."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

from ..format.layout import Layout
from ..rewrite.tree import Node, parse, printed_expression, walk


def our_columns(connection: DuckDBPyConnection, table: str) -> dict[str, DuckDBPyType]:
    """By their stored names, without those that a user added."""
    layout = Layout.of(connection)
    stored = connection.sql(f"FROM {layout.table(table)}")
    kinds = dict(zip(stored.columns, stored.types, strict=True))
    return {name: kinds[name] for name in map(layout.name, layout.columns(table)) if name in kinds}


class Named(NamedTuple):
    """`mentioned` are the columns and fields in its expression. With `is_plain`, that is just one column."""

    mentioned: set[str]
    is_plain: bool


def named_columns(rows: DuckDBPyRelation) -> dict[str, Named]:
    """The columns that the query spells out, in lower case. A star names nothing, and nor does a search's `Results`."""
    items = [item for item in _select_list(parse(rows.sql_query()), {}) if item["class"] != "STAR"]
    return {_name(item).lower(): Named(_mentioned(item), item["class"] == "COLUMN_REF") for item in items}


def _select_list(query: Node | None, ctes: dict[str, Node]) -> list[Node]:
    """With that of the one subquery from which a star takes its columns."""
    if query is None:
        return []
    ctes = ctes | {each["key"].lower(): each["value"]["query_node"] for each in query["cte_map"]["map"]}
    if query["type"] != "SELECT_NODE":
        return _select_list(query["children"][0], ctes) if query["type"] == "SET_OPERATION_NODE" else []
    items, source = query["select_list"], query["from_table"]
    if all(item["class"] != "STAR" for item in items):
        return items
    inner = source["subquery"]["node"] if "subquery" in source else ctes.pop(source.get("table_name", "").lower(), None)
    return [*_select_list(inner, ctes), *items]


def _name(item: Node) -> str:
    if item["alias"] or item["class"] == "COLUMN_REF":
        return item["alias"] or item["column_names"][-1]
    return printed_expression(item)


def _mentioned(item: Node) -> set[str]:
    nodes = list(walk(item))
    columns = (node["column_names"][-1] for node in nodes if node.get("class") == "COLUMN_REF")
    fields = (node["children"][1]["literal"]["text"] for node in nodes if node.get("type") == "STRUCT_EXTRACT")
    return {*columns, *fields}
