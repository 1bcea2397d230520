"""What one library calls the tables and columns that came after format 1, and whether it has them.

A library that is opened read-only stays in its old format, with no views laid over it: SQL that we
print must run on that same file in the stock shell. So code that reads a newer column or table
asks `column` or `table` for it, and gets a stand-in where it is absent.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.ids import only
from ..db.statements import IN_MAIN, Executes, identifier, scalar
from ..errors import LibraryError
from ..udfs.tables import OBJECTS, REGIONS, TABLES, Table
from .additions import added_columns, added_tables, first_columns
from .joined import LIBRARY, Joined

PREFIX = "regionsql_"


class Layout(NamedTuple):
    format_version: int
    library_id: str
    macro_version: int = 1
    # The names that the user had first.
    renamed: frozenset[str] = frozenset()
    # What the connection calls its database.
    catalog: str = ""
    # Where several libraries are open as one.
    joined: Joined | None = None

    @classmethod
    def of(cls, connection: Executes, source: str = "regionsql_library") -> Self:
        """`source` is the library's own table, or SQL for an export's copy of it."""
        rows: list[tuple[dict[str, Any], str]] = connection.execute(
            f"SELECT _rq_t, current_database() FROM {source} _rq_t"
        ).fetchall()
        # The id becomes part of a name in SQL.
        if len(rows) != 1 or not str(rows[0][0]["library_id"]).replace("_", "").isalnum():
            raise LibraryError("the table regionsql_library is damaged: it must hold one row")
        [(row, catalog)] = rows
        renamed = frozenset(row.get("renamed") or ())
        joined = Joined(**row["_rq_joined"]) if "_rq_joined" in row else None
        return cls(row["format_version"], row["library_id"], row.get("macro_version", 1), renamed, catalog, joined)

    def name(self, wanted: str) -> str:
        """The stored name of one of our tables, columns or macros."""
        return PREFIX + wanted if wanted in self.renamed else wanted

    def has(self, name: str) -> bool:
        added = added_columns().get(name) or added_tables().get(name)
        return added is None or added.since <= self.format_version

    @property
    def tables(self) -> list[str]:
        """Our tables that this library has, by their usual names."""
        return [*first_columns(), *filter(self.has, added_tables())]

    def columns(self, table: str) -> list[str]:
        """Our columns that this library's table has, by their usual names."""
        if table in added_tables():
            return list(added_tables()[table].types)
        later = (name for name, column in added_columns().items() if column.table == table)
        return [*first_columns()[table], *filter(self.has, later), *[LIBRARY] * bool(self.joined and table == "images")]

    def stored_columns(self, table: str) -> list[str]:
        """The same, by their stored names. Only a searched table has columns that the user may have had first."""
        return [self.name(name) if table in TABLES else name for name in self.columns(table)]

    def column(self, name: str, row: object = None) -> str:
        """SQL for a later column in a row, which by default goes by its table's name. If absent, what the migration puts there."""
        added = added_columns()[name]
        return f"{row or added.table}.{self.name(name)}" if self.has(name) else added.fill

    def table(self, name: str) -> str:
        """SQL to select from one of our tables. If absent, it has no rows."""
        if self.has(name):
            return self.name(name)
        columns = zip(self.stored_columns(name), added_tables()[name].types.values(), strict=True)
        nulls = (f'NULL::{kind} AS "{column}"' for column, kind in columns)
        return f"(SELECT {', '.join(nulls)} WHERE false)"

    @property
    def objects(self) -> Table:
        return OBJECTS if (rows := self.table("objects")) == OBJECTS.name else replace(OBJECTS, stand_in=rows)

    @property
    def own_objects(self) -> str:
        """Their full name, which a temporary table of the user's cannot hide."""
        return f"{identifier(self.catalog)}.main.{self.name('objects')}"

    @property
    def regions_and_objects(self) -> Table:
        """What a region_id may name, as rows of regions that have our columns alone."""
        columns = ", ".join(self.stored_columns("regions"))
        both = f"(SELECT {columns} FROM regions UNION ALL SELECT {columns} FROM {self.own_objects})"
        return replace(REGIONS, stand_in=both) if self.has("objects") else REGIONS

    def holding(self, table: str, ids: Sequence[int] | np.ndarray) -> str:
        """SQL for one of our tables, or for a part that has all the rows with these ids and is quicker to find them in."""
        return f"({self.joined.rows_by_id(table, ids)})" if self.joined else table

    def only(self, table: Table, ids: Sequence[int] | np.ndarray) -> str:
        """SQL for some rows, fetched by their key."""
        if not self.joined:
            return only(table, ids)
        if not table.stand_in:
            return f"({self.joined.rows_by_id(table.name, ids)} LIMIT {len(ids)})"
        narrowed = (f"{name} AS NOT MATERIALIZED {self.holding(name, ids)}" for name in (REGIONS.name, OBJECTS.name))
        return f"(WITH {', '.join(narrowed)} FROM {only(table, ids)})"

    def drawn(self, table: Table, key: str) -> str:
        """SQL for a row's lot in a sample that is the same each time."""
        return f"hash({self.joined.merged_id(table, key) if self.joined else key})"

    def later_names(self) -> dict[str, str]:
        """For the placeholders in `schema/`."""
        return {name: self.name(name) for name in (*added_columns(), *added_tables())}


def stored_format(connection: DuckDBPyConnection) -> Layout | None:
    """None for a database that is not a library."""
    found = f"""SELECT count(*) FROM duckdb_columns()
        WHERE {IN_MAIN} AND table_name = 'regionsql_library' AND column_name IN ('format_version', 'library_id')"""
    return Layout.of(connection) if scalar(connection, found) == 2 else None
