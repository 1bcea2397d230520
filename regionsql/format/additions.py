"""The tables and columns that came after format 1, as the migrations declare them."""

import re
from functools import cache
from typing import NamedTuple

from .schema import migrations


class AddedColumn(NamedTuple):
    table: str
    name: str
    type: str
    # SQL for its value in an older library's row, which it calls by the table's name.
    fill: str
    since: int


class AddedTable(NamedTuple):
    name: str
    types: dict[str, str]
    since: int


def _later_migrations() -> list[tuple[int, str]]:
    return [(number, path.read_text(encoding="utf-8")) for number, path in enumerate(migrations(), 1)][1:]


@cache
def added_columns() -> dict[str, AddedColumn]:
    found = {}
    for since, sql in _later_migrations():
        fills = dict(re.findall(r"^UPDATE \w+ SET \$(\w+) = (.*?);$", sql, re.MULTILINE | re.DOTALL))
        for table, name, kind in re.findall(r"^ALTER TABLE (\w+) ADD COLUMN \$(\w+) (.*);", sql, re.MULTILINE):
            found[name] = AddedColumn(table, name, kind, fills.get(name, f"NULL::{kind}"), since)
    return found


@cache
def added_tables() -> dict[str, AddedTable]:
    return {
        name: AddedTable(name, dict(re.findall(r"^    (\w+) ([\w\[\]]+)", body, re.MULTILINE)), since)
        for since, sql in _later_migrations()
        for name, body in re.findall(r"^CREATE TABLE \$(\w+) \((.*?)^\);", sql, re.MULTILINE | re.DOTALL)
    }


@cache
def first_columns() -> dict[str, list[str]]:
    """The tables of format 1, with their columns."""
    sql = migrations()[0].read_text(encoding="utf-8")
    return {
        name: re.findall(r"^    (\w+) ", body, re.MULTILINE)
        for name, body in re.findall(r"^CREATE TABLE (\w+) \((.*?)^\);", sql, re.MULTILINE | re.DOTALL)
    }
