"""A query as DuckDB's own parser reads it: nested dicts, which DuckDB also prints back."""

import json
import re
import threading
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

import duckdb

from ..index.unsuited import Unsuited

Node = dict[str, Any]
# The starts of the names and of the numbers that mark a template's slots.
SLOT, STAND_IN = "_rq_slot_", "7357573575"
# These say how a query was written, and not what it means.
_INCIDENTAL = ("query_location", "query_location_length", "named_param_map", "is_implicit")
_parsing = threading.Lock()


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1})


def _call(function: str, texts: list[str]) -> list[str]:
    with _parsing:
        calls = ", ".join(f"{function}(?::{'JSON' if 'deserialize' in function else 'VARCHAR'})" for _ in texts)
        return list(_parser().execute(f"SELECT {calls}", texts).fetchall()[0])


def _without_incidentals(node: Node) -> Node:
    for key in _INCIDENTAL:
        node.pop(key, None)
    return node


def parse(sql: str) -> Node | None:
    """None for anything but one SELECT."""
    found = json.loads(_call("json_serialize_sql", [sql])[0], object_hook=_without_incidentals)
    return None if found["error"] or len(found["statements"]) != 1 else found["statements"][0]["node"]


def printed(queries: list[Node]) -> list[str]:
    return _call("json_deserialize_sql", [json.dumps({"statements": [{"node": each}]}) for each in queries])


def split_statement(sql: str) -> tuple[str, Node]:
    """What stands before the SELECT, as in CREATE TABLE t AS, and the SELECT."""
    if tree := parse(sql):
        return "", tree
    text = sql.encode()  # The tokens' places count bytes.
    if re.match(rb"(\s|--.*\n)*(insert|create\s+(or\s+replace\s+)?(temp\w*\s+)?table)\b", text, re.IGNORECASE):
        for start, _ in duckdb.tokenize(sql):
            if text[start : start + 1] == b";":
                break
            is_start = re.match(rb"[(\s]*(select|from|with)\b", text[start:], re.IGNORECASE)
            if is_start and (tree := parse(text[start:].decode())):
                return text[:start].decode(), tree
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


def arguments(call: Node) -> list[Node]:
    return [each["expression"] for each in call["arguments"] if not each["name"]]


def modifier(query: Node, kind: str) -> Node | None:
    return next((each for each in query["modifiers"] if each["type"] == f"{kind}_MODIFIER"), None)


def conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in conjuncts(child)]
    return [condition] if condition else []


def parameters_in(node: Any) -> frozenset[str]:
    return frozenset(each["identifier"].lower() for each in walk(node) if each.get("class") == "PARAMETER")


class Template(NamedTuple):
    """SQL with slots, and the parameters that it names outside them."""

    sql: str
    parameters: frozenset[str] = frozenset()

    def fill(self, slots: Mapping[str, "Template"], values: Mapping[str, Any]) -> tuple[str, dict[str, Any] | None]:
        used = set(self.parameters)

        def content(found: re.Match[str]) -> str:
            sql, own = slots[found[0]].fill(slots, values) if found[0] in slots else (found[0], None)
            used.update(own or ())
            return sql

        return re.sub(rf"{SLOT}\d+|{STAND_IN}\d{{4}}", content, self.sql), {name: values[name] for name in used} or None
