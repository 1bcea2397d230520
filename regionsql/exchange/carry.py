"""Carrying the rows of users' tables, and the values in their added columns, into a merge's target."""

from duckdb import DuckDBPyConnection

from ..db.foreign_keys import insert_parents_first
from ..db.statements import identifier, scalar
from ..db.types import items_of
from ..errors import LibraryError
from ..ingest import dataset_rows
from ..storage.theirs import KEYS, ORIGINALS, hinted_target, holds_ids
from .definitions import Definitions, refusing
from .folder import Export
from .ids import dangling, renumbered
from .manifest import Column, UserTable

# What picks out a row of our tables. In any other, it is whichever it has of `_USUAL_KEYS`.
_ROW_KEYS = {
    "images": ["image_id"],
    "regions": ["region_id"],
    "objects": ["region_id"],
    "edges": ["src", "dst"],
    "ingest_settings": ["name"],
}
_USUAL_KEYS = ("image_id", "region_id", "path", "layer")
_OUR_POINTERS = KEYS | {"src": "regions", "dst": "regions"}


def carry(connection: DuckDBPyConnection, export: Export, target: Definitions, first_ids: dict[str, int]) -> None:
    """`first_ids` are the first ids of "images" and of "regions" that this source's rows took."""

    def warn_of_dangling(owner: object, column: Column, rows: str) -> None:
        if column.points_at and (count := scalar(connection, dangling(identifier(column.name), column, rows))):
            message = f"{count:,} of its ids pointed at nothing there. They are negated, so they point at nothing here"
            target.warn(export, f"column {owner}.{column.name}", message)

    def known(owner: object, column: Column, beside: list[str], rows: str) -> Column:
        column, message = recognized(connection, export, owner, column, beside, rows)
        if message:
            target.warn(export, f"column {owner}.{column.name}", message)
        return column

    # Values come first: DuckDB cannot update every column of a row that a foreign key references.
    for ours, columns in export.manifest.added_columns.items():
        for column in columns:
            with refusing(export, f"column {ours}.{column.name}"):
                added = known(ours, column, [], export.stored(ours))
                _carry_values(connection, export, target, ours, added, first_ids)
                warn_of_dangling(ours, added, export.stored(ours))
    for table in export.manifest.tables:
        with refusing(export, f"table {table.table}"):
            rows, names = export.rows(table.file), [column.name for column in table.columns]
            columns = [known(table.table, each, names, rows) for each in table.columns]
            _carry_rows(connection, table._replace(columns=columns), rows, target.table_here(table).sql)
            for column in columns:
                warn_of_dangling(table.table, column, rows)


def recognized(
    connection: DuckDBPyConnection, export: Export, owner: object, column: Column, beside: list[str], rows: str
) -> tuple[Column, str | None]:
    """Knows it for a column of ids if its name hints at that, and its values bear it out. Either way there is a word for the user."""
    # A data set's own ids are not ours.
    is_open = not (column.points_at or column.generated) and str(owner) not in (dataset_rows.TABLE, ORIGINALS)
    if not (is_open and (hinted := hinted_target(column.name, column.type, beside))):
        return column, None
    values = f"SELECT {'unnest' * items_of(column.type).depth}({identifier(column.name)}) FROM {rows}"
    if holds_ids(connection, values, hinted, export.rows("regionsql_library.parquet")):
        return column._replace(points_at=hinted), f"was taken to hold ids of {hinted}, and renumbered"
    if scalar(connection, f"SELECT count(id) FROM ({values}) _rq_v(id)"):
        return column, f"was left as it is, since most of its values are no ids of {hinted} there"
    return column, None


def _carry_rows(connection: DuckDBPyConnection, table: UserTable, rows: str, here: str) -> None:
    """A row that is there n times is here at least n times after, so a second merge adds nothing."""
    columns = {identifier(each.name): each for each in table.columns if not each.generated}
    names = ", ".join(columns)
    values = ", ".join(f"{renumbered(f'_rq_there.{name}', each)} AS {name}" for name, each in columns.items())
    # As text, every type compares, and no collation makes two values one.
    digest = f"md5_number(row({names})::VARCHAR)"
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE _rq_rows AS
        SELECT {values}, _rq_order FROM (SELECT *, row_number() OVER () AS _rq_order FROM {rows}) _rq_there"""
    )
    absent = f"""SELECT _rq_order FROM (
            SELECT _rq_order, {digest} AS _rq_digest, row_number() OVER (PARTITION BY _rq_digest ORDER BY _rq_order) AS _rq_nth
            FROM _rq_rows
        ) LEFT JOIN (SELECT {digest} AS _rq_digest, count(*) AS _rq_held FROM {here} GROUP BY _rq_digest) USING (_rq_digest)
        WHERE _rq_nth > coalesce(_rq_held, 0)"""

    def insert(condition: str) -> int:
        return scalar(
            connection,
            f"""INSERT INTO {here} ({names})
            SELECT {names} FROM _rq_rows WHERE _rq_order IN ({absent}) AND {condition} ORDER BY _rq_order""",
        )

    own_keys = [(key.columns, key.referenced) for key in table.foreign_keys if key.table.lower() == table.name.lower()]
    insert_parents_first(insert, here, own_keys)


def _carry_values(
    connection: DuckDBPyConnection,
    export: Export,
    target: Definitions,
    table: str,
    column: Column,
    first_ids: dict[str, int],
) -> None:
    """A value fills a NULL, or a default that this merge has just put there. It never replaces another."""
    names = _ROW_KEYS.get(table) or [name for name in _USUAL_KEYS if name in target.layout.columns(table)]
    keys = [
        Column(name, "BIGINT", points_at=_OUR_POINTERS[name]) if name in _OUR_POINTERS else Column(name, "VARCHAR")
        for name in names
    ]
    stored, name = target.layout.name(table), identifier(target.column_here(table, column))
    value = f"_rq_there.{identifier(column.name)}"
    picked = ", ".join(
        f"(SELECT new_id FROM _rq_map_{key.points_at} WHERE old_id = _rq_there.{key.name}) AS {key.name}"
        if key.points_at
        else key.name
        for key in keys
    )
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE _rq_rows AS
        SELECT {picked}, _rq_there.{names[0]} AS _rq_old, {renumbered(value, column)} AS _rq_value
        FROM {export.stored(table)} _rq_there"""
    )
    match = " AND ".join(f"here.{key} = there.{key}" for key in names)
    homeless = f"SELECT min(_rq_old) FROM _rq_rows there ANTI JOIN {stored} here ON {match} WHERE _rq_value IS NOT NULL"
    if (old := scalar(connection, homeless)) is not None:
        raise LibraryError(f"its row with {names[0]} {old} has a value, and this library has no such row to hold it")

    is_fresh = "false"
    if target.introduced(export, table, column):
        is_fresh = "true"
    elif keys[0].points_at:
        is_fresh = f"here.{names[0]} >= {first_ids[keys[0].points_at]}"
    differs = f"here.{name}::VARCHAR IS DISTINCT FROM there._rq_value::VARCHAR"
    for old, theirs, ours in connection.execute(
        f"""SELECT _rq_old, _rq_value::VARCHAR, here.{name}::VARCHAR FROM _rq_rows there JOIN {stored} here ON {match}
        WHERE NOT ({is_fresh}) AND {differs} AND _rq_value IS NOT NULL AND here.{name} IS NOT NULL LIMIT 1"""
    ).fetchall():
        raise LibraryError(
            f"at its {names[0]} {old} it holds {theirs!r:.60}, and this library {ours!r:.60}: make them agree, or set one to NULL"
        )
    connection.execute(
        f"""UPDATE {stored} here SET {name} = there._rq_value FROM _rq_rows there
        WHERE {match} AND {differs} AND ({is_fresh} OR here.{name} IS NULL)"""
    )
