"""A query as DuckDB's own parser reads it: nested dicts, which DuckDB also prints back."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any

from ..db.parser import ask_parser
from ..db.tokens import pieces
from ..index.unsuited import Unsuited
from .template import SLOT_PREFIX
from .text import fills_table

Node = dict[str, Any]
RECURSIVE = "RECURSIVE_CTE_NODE"
# These say how a query was written, and not what it means.
_INCIDENTAL = ("query_location", "query_location_length", "named_param_map", "is_implicit")


def _without_incidentals(node: Node) -> Node:
    for key in _INCIDENTAL:
        node.pop(key, None)
    return _bare_values(node) if node.get("alias") == "valueslist" and "subquery" in node else node


def _bare_values(subquery: Node) -> Node:
    """DuckDB wraps VALUES in one more SELECT each time that it prints them."""
    query = subquery["subquery"]["node"]
    rows = query.get("from_table", {})
    is_wrapper = rows.get("type") == "EXPRESSION_LIST" and query == {**_blank("VALUES (1)"), "from_table": rows}
    return rows if is_wrapper and subquery.get("column_name_alias") == [] and not subquery["sample"] else subquery


def parse(sql: str) -> Node | None:
    """None for anything but one SELECT."""
    found = json.loads(ask_parser("json_serialize_sql(?::VARCHAR)", sql), object_hook=_without_incidentals)
    return None if found["error"] or len(found["statements"]) != 1 else found["statements"][0]["node"]


def printed(query: Node) -> str:
    return ask_parser("json_deserialize_sql(?::JSON)", json.dumps({"statements": [{"node": query}]}))


def printed_expression(node: Node) -> str:
    return printed(select([node])).removeprefix("SELECT ")


def split_statement(sql: str) -> tuple[str, Node]:
    """What stands before the SELECT, as in CREATE TABLE t AS, and the SELECT."""
    if tree := parse(sql):
        return "", tree
    if fills_table(sql):
        parts = pieces(sql)
        for place, word in enumerate(part.strip().lower() for part in parts):
            if word == ";":
                break
            if word in ("(", "select", "from", "with") and (tree := parse("".join(parts[place:]))):
                return "".join(parts[:place]), tree
    raise Unsuited("it is not one SELECT, CREATE TABLE AS or INSERT")


@cache
def _blank(sql: str) -> Node:
    found = parse(sql)
    assert found
    return found


def select(items: list[Node], **clauses: Any) -> Node:
    return {**_blank("SELECT 1"), "select_list": items, **clauses}


def column(*names: str, alias: str = "") -> Node:
    return {**_blank("SELECT a")["select_list"][0], "column_names": list(names), "alias": alias}


def table(name: str, alias: str) -> Node:
    return {**_blank("FROM a")["from_table"], "table_name": name, "qualified_name": {"path": [name]}, "alias": alias}


def call(function: str, operands: list[Node], alias: str = "") -> Node:
    blank = _blank(f"SELECT {function}(1)")["select_list"][0]
    return {**blank, "arguments": [{**blank["arguments"][0], "expression": each} for each in operands], "alias": alias}


def null() -> Node:
    return _blank("SELECT NULL")["select_list"][0]


def conjunction(tests: list[Node]) -> Node | None:
    if len(tests) < 2:
        return tests[0] if tests else None
    return {**_blank("SELECT a AND b")["select_list"][0], "children": tests}


def top(source: Node, key: Node, direction: str, count: int) -> Node:
    """FROM source ORDER BY key LIMIT count."""
    blank = _blank("FROM a ORDER BY 1 LIMIT 1")
    order, limit = blank["modifiers"]
    orders = [{**order["orders"][0], "expression": key, "type": direction}]
    number = {**limit["limit"], "literal": {**limit["limit"]["literal"], "text": str(count)}}
    return {**blank, "from_table": source, "modifiers": [{**order, "orders": orders}, {**limit, "limit": number}]}


def swapped(node: Any, old: Node, new: Node) -> Any:
    """A tree with one node in place of another. Only the nodes above it are copies."""
    if node is old or not any(each is old for each in walk(node)):
        return new if node is old else node
    if isinstance(node, list):
        return [swapped(each, old, new) for each in node]
    return {key: swapped(each, old, new) for key, each in node.items()}


def walk(node: Any, into_queries: bool = True) -> Iterator[Node]:
    """Every dict in a tree, parents first."""
    pending = [node]
    while pending:
        if isinstance(each := pending.pop(), dict):
            yield each
            pending += [item for key, item in each.items() if item and (into_queries or key != "subquery")]
        elif isinstance(each, list):
            pending += each


def name_of(node: Node) -> str:
    """Of a plainly named function or operator, in lower case. Otherwise empty."""
    return node["function_name"].lower() if "function_name" in node and not node["schema"] else ""


def arguments(function: Node) -> list[Node]:
    return [each["expression"] for each in function["arguments"] if not each["name"]]


def modifier(query: Node, kind: str) -> Node | None:
    return next((each for each in query["modifiers"] if each["type"] == f"{kind}_MODIFIER"), None)


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition] if condition else []


def parameters_in(node: Any) -> frozenset[str]:
    return frozenset(each["identifier"].lower() for each in walk(node) if each.get("class") == "PARAMETER")


def is_slot(node: Node) -> bool:
    return node.get("column_names", [""])[0].startswith(SLOT_PREFIX)


def is_number(node: Node) -> bool:
    """A literal, a parameter, or the slot of an id."""
    is_literal = node["class"] == "CONSTANT" and node["literal"]["kind"] in ("INTEGER", "NUMERIC")
    return is_literal or node["class"] == "PARAMETER" or is_slot(node)


def references(node: Any, into_queries: bool = False) -> list[Node]:
    """The columns and rows that an expression names."""
    return [each for each in walk(node, into_queries) if each.get("class") == "COLUMN_REF" and not is_slot(each)]
