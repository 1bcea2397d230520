"""What users have added to a library: tables, columns, and references to our ids."""

import re
from collections.abc import Collection
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import IN_MAIN, identifier, scalar
from ..db.types import INTEGERS, items_of
from ..format.joined import SCHEMA
from ..format.layout import Layout
from ..udfs.tables import IMAGES, REGIONS, TABLES

# An id of "regions" may be an object's.
KEYS = {table.key + plural: table.name for table in (REGIONS, IMAGES) for plural in ("", "s")}
# Ingest keeps this table beside `dataset_rows`. It travels as a user's does, but no user wrote it.
ORIGINALS = "dataset_originals"
# Other names under which we give regions' ids, each with a column that stands beside it then.
_OUR_OTHER_NAMES = {"query_id": "region_id", "src": "dst", "dst": "src"}
# As in sky_region_id, skyRegionId, region_id_1 and image_ids_before.
_HOLDS_KEY = re.compile(r"(?:^|[\W_])(image|region)_?ids?(?:$|[\W_\d])")
# The types that ids come back in from a data frame or a CSV, alone or as a list.
_MAY_BE_ID = {*INTEGERS, "double", "float", "decimal", "varchar"}


class Table(NamedTuple):
    schema: str
    name: str

    @property
    def sql(self) -> str:
        return f"{identifier(self.schema)}.{identifier(self.name)}"

    def __str__(self) -> str:
        return self.name if self.schema == "main" else f"{self.schema}.{self.name}"


class Pointer(NamedTuple):
    """A column of the user's that holds ids of `target`, which is "images" or "regions"."""

    table: Table
    column: str
    target: str
    is_list: bool

    def values_sql(self) -> str:
        return f"SELECT {'unnest' * self.is_list}({identifier(self.column)}) FROM {self.table.sql}"

    def ids_sql(self) -> str:
        return f"SELECT TRY_CAST(id AS BIGINT) FROM ({self.values_sql()}) _rq_v(id)"


def user_tables(connection: DuckDBPyConnection, layout: Layout) -> list[Table]:
    """In the order of their creation, so each comes after those that it references."""
    ours = {Table("main", layout.name(name)) for name in layout.tables}
    rows = connection.execute(
        """SELECT schema_name, table_name FROM duckdb_tables()
        WHERE database_name = current_database() AND NOT temporary ORDER BY table_oid"""
    ).fetchall()
    return [table for table in map(Table._make, rows) if table not in ours and table.schema != SCHEMA]


def user_columns(connection: DuckDBPyConnection, layout: Layout, table: str) -> list[str]:
    """The columns that the user has added to `images`, `regions` or another of our tables."""
    ours = set(layout.stored_columns(table))
    described = connection.execute(f"FROM {layout.name(table)} LIMIT 0").description
    return [name for name, *_ in described if name not in ours] if table != "regionsql_library" else []


def added_columns_of(connection: DuckDBPyConnection, layout: Layout, table: str) -> list[tuple[str, str, str | None]]:
    """Their names, types and defaults."""
    if not (names := user_columns(connection, layout, table)):
        return []
    return connection.execute(
        f"""SELECT column_name, data_type, column_default FROM duckdb_columns()
        WHERE {IN_MAIN} AND table_name = ? AND column_name IN ?""",
        [layout.name(table), names],
    ).fetchall()


def hinted_target(column: str, kind: str, beside: Collection[str]) -> str | None:
    """The table whose ids a column of numbers or text may hold, by a name that is not quite theirs."""
    if _OUR_OTHER_NAMES.get(column.lower()) in [name.lower() for name in beside]:
        target = "regions"
    elif found := _HOLDS_KEY.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", column).lower()):
        target = KEYS[f"{found[1]}_id"]
    else:
        return None
    items = items_of(kind)
    return target if items.kind in _MAY_BE_ID and items.depth <= 1 else None


def holds_ids(connection: DuckDBPyConnection, values: str, target: str, library: str = "regionsql_library") -> bool:
    """Whether most of a query's values are ids that a library has given out. Those of flickr_image_id are not."""
    is_whole = "TRY_CAST(value AS BIGINT) = TRY_CAST(value AS DOUBLE) AND NOT starts_with(value::VARCHAR, '0')"
    given = f"{is_whole} AND TRY_CAST(value AS BIGINT) < (SELECT next_{TABLES[target].key} FROM {library})"
    share = f"""SELECT avg(coalesce({given}, false)::INTEGER) FROM (SELECT DISTINCT * FROM ({values})) _rq_v(value)
        WHERE value::VARCHAR != '' AND (TRY_CAST(value AS DOUBLE) <= 0) IS NOT true"""
    return (scalar(connection, share) or 0) > 0.5


def pointers(connection: DuckDBPyConnection, layout: Layout) -> list[Pointer]:
    """The user's columns that are named for our ids, or that are foreign keys to them."""
    here, searched = "database_name = current_database()", list(filter(layout.has, TABLES))
    keys = connection.execute(
        f"""SELECT schema_name, table_name, constraint_column_names[1],
            if(lower(referenced_table) = 'images', 'images', 'regions') FROM duckdb_constraints()
        WHERE {here} AND constraint_type = 'FOREIGN KEY' AND schema_name = 'main'
            AND lower(referenced_table) IN ?""",
        [list(map(layout.name, searched))],
    ).fetchall()
    targets = {(Table(schema, name), column): target for schema, name, column, target in keys}
    tables, found = set(user_tables(connection, layout)), []
    added = {Table("main", layout.name(name)): user_columns(connection, layout, name) for name in searched}
    listed = f"SELECT schema_name, table_name, list(column_name), list(data_type) FROM duckdb_columns() WHERE {here} GROUP BY ALL"
    for schema, name, columns, kinds in connection.execute(f"{listed} ORDER BY 1, 2").fetchall():
        table = Table(schema, name)
        for column, kind in zip(columns, kinds, strict=True):
            if table not in tables and column not in added.get(table, ()):
                continue
            sure = targets.get((table, column)) or KEYS.get(column.lower())
            if target := sure or hinted_target(column, kind, columns):
                pointer = Pointer(table, column, target, items_of(kind).depth > 0)
                if sure or holds_ids(connection, pointer.values_sql(), target):
                    found.append(pointer)
    return found
