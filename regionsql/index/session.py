"""One connection's view of the fast paths: whether they apply, and which one to take."""

import re
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from typing import Any, Protocol

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

from ..storage.statements import scalar
from ..udfs.compare.weights import GraphTerms, Terms
from ..udfs.functions import ALL_FUNCTIONS
from .images import ImageIndex
from .memory import Memory
from .query import Hits, Query, Unsuited
from .scan import RegionScan
from .soundness import sound

_NAMES = "|".join(function.name for function in ALL_FUNCTIONS)
_REDEFINITION = re.compile(
    rf"\b(?:create|replace|temp|temporary|drop)\s+(?:macro|function)\s+(?:table\s+)?(?:if\s+(?:not\s+)?exists\s+)?[\w.\"]*?\b({_NAMES}|_rq_\w+)\b",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"/\*.*?\*/|--[^\n']*$", re.DOTALL | re.MULTILINE)
_LOOKUP = re.compile(r"(region|image)\(\s*(\d{1,18}|\?)\s*\)(?:\.(adcs|graph))?", re.IGNORECASE)
_PALETTE = re.compile(r"palette\((?:'[^']*'|[\d.,?\[\]\s])*\)", re.IGNORECASE)
_READING = {duckdb.StatementType.SELECT, duckdb.StatementType.SET}


class Finder(Protocol):
    def nearest(self, query: Query, k: int, limit: float, allowed: np.ndarray | None) -> Hits:
        """The k nearest within `limit` among the ids `allowed`, and any that tie with the last. k = 0 is all."""


class Session:
    def __init__(self, connection: DuckDBPyConnection, memory: Memory, read_only: bool) -> None:
        self.connection, self.memory, self._read_only = connection, memory, read_only
        self._home = scalar(connection, "SELECT current_database()")
        self._redefined = False
        self._version: object = None
        self._palettes: dict[str, Any] = {}

    def running(self, sql: object = None) -> AbstractContextManager[None]:
        """Around a statement, or some other call that may change anything."""
        kinds: set[object] = {None}
        if isinstance(sql, str):
            with suppress(duckdb.Error):
                kinds = {statement.type for statement in self.connection.extract_statements(sql)}
        if kinds == {duckdb.StatementType.SELECT}:
            return nullcontext()
        self._redefined |= bool(_REDEFINITION.search(_COMMENT.sub(" ", str(getattr(sql, "query", sql)))))
        return self.memory.changing(writes=not self._read_only and not kinds <= _READING)

    @cached_property
    def _obstacle(self) -> str | None:
        if self._redefined:
            return "one of the library's macros has been redefined"
        if scalar(self.connection, "SELECT txid_current()") == scalar(self.connection, "SELECT txid_current()"):
            return "a transaction is open"
        plain = scalar(
            self.connection,
            """SELECT current_database() = $1 AND current_schema() = 'main'
                AND current_setting('default_order') ILIKE 'asc%' AND NOT contains(current_setting('search_path'), ',')
                AND (SELECT count(*) = count(DISTINCT schema_name) FROM duckdb_schemas()
                    WHERE schema_name LIKE 'use_this%')
                AND NOT EXISTS (
                    FROM (SELECT table_name FROM duckdb_tables() WHERE temporary
                        UNION SELECT view_name FROM duckdb_views() WHERE temporary)
                    WHERE lower(table_name) IN ('regions', 'images')
                )""",
            [self._home],
        )
        return None if plain else "names or the sort order do not have their usual meaning on this connection"

    @cached_property
    def columns(self) -> dict[str, set[str]]:
        """By name, in lower case: the columns of each table that a bare name can only mean."""
        rows = self.connection.execute(
            """SELECT lower(table_name), list(lower(column_name)) FROM duckdb_columns()
            WHERE database_name IN (current_database(), 'temp') AND schema_name = 'main'
                AND lower(table_name) NOT IN (SELECT lower(view_name) FROM duckdb_views() WHERE NOT internal)
            GROUP BY 1"""
        ).fetchall()
        return {table: set(names) for table, names in rows}

    def check(self) -> None:
        """Raise Unsuited unless `regions` and `images` are the committed tables of the library."""
        if (version := self.memory.refresh()) != self._version:
            self._version = version
            for name in ("_obstacle", "columns"):
                self.__dict__.pop(name, None)
        if self._obstacle:
            raise Unsuited(self._obstacle)

    def confirm(self) -> None:
        """Raise Unsuited if anything has changed since `check`: a search's steps must all see one library."""
        if self.memory.refresh() != self._version:
            raise Unsuited("the library changed during the search")

    def finder(self, table: str, load: bool = False) -> Finder:
        if load or self.memory.worth_loading(self.connection, table):
            if table == "images":
                return self.memory.get(ImageIndex, self.connection)
            from .regions import RegionIndex

            return self.memory.get(RegionIndex, self.connection)
        if table == "images":
            raise Unsuited("the images are not in memory")
        return RegionScan(self.connection)

    def query(self, finder: Finder, kind: str, sql: str, parameters: list[Any], weights: Terms | GraphTerms) -> Query:
        """Evaluate a search's constant, once."""
        value = None
        if (found := _LOOKUP.fullmatch(sql)) and hasattr(finder, "value"):
            key = parameters[0] if found[2] == "?" else int(found[2])
            shape = (found[1].lower(), (found[3] or "region").lower())
            if (
                shape == ("image" if kind == "graph" else "region", kind)
                and (type(key) is int or isinstance(key, np.signedinteger))
                and abs(int(key)) < 2**62
            ):
                row = finder.value(key)
                value = row and (row if kind == "region" else row[kind])
        elif _PALETTE.fullmatch(sql) and kind == "adcs":
            key = repr((sql, parameters))
            if key not in self._palettes or "..." in key:
                self._palettes = dict(list(self._palettes.items())[-99:])
                self._palettes[key] = sound(kind, scalar(self.connection, f"SELECT {sql}", parameters))
            value = self._palettes[key]
        return Query(kind, value or sound(kind, scalar(self.connection, f"SELECT {sql}", parameters)), weights)
