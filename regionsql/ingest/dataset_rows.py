"""The table `dataset_rows`: the other columns of Parquet files, tables of URLs and shards, beside their images' ids.

It is the user's own, so `export` and `merge` carry it as they do any, and the user may write in it. Ingest deletes nothing
from it. It adds a row for an image that has none, and it changes a value only if the file has changed it and the user has not.
To tell, the table `dataset_originals` has each value as the file last gave it. The comment on `image_id` lists the
columns that came from files.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import IN_MAIN, identifier, literal, registered, scalar
from ..db.transactions import transaction
from ..errors import one_line
from ..storage.theirs import KEYS, ORIGINALS
from ..wording import counted
from .report import Report

TABLE = "dataset_rows"
_NEW_ROWS = """(
    SELECT images.image_id, n.* EXCLUDE (_rq_paths, _rq_path)
    FROM images JOIN (SELECT *, unnest(_rq_paths) AS _rq_path FROM _rq_new) n ON images.path = _rq_path
    WHERE NOT images.missing
)"""


def store_reported(
    connection: DuckDBPyConnection, paths: list[list[str]], rows: pa.Table, source: str, report: Report
) -> None:
    """Store each row for each of its images' paths. What goes wrong is reported under `source`."""
    try:
        if outranked := _store_rows(connection, paths, rows):
            differs = f"differs in {counted(outranked, 'row')} from values in {TABLE} that may be yours"
            report.warn(source, f"{differs}. They stay until you delete their rows")
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        report.errors[source] = f"its other columns do not fit in {TABLE}: {one_line(error)}"


def paths_with_rows(connection: DuckDBPyConnection) -> set[str]:
    if "image_id" not in _types(connection, ORIGINALS):
        return set()
    return set(scalar(connection, f"SELECT list(path) FROM images SEMI JOIN {ORIGINALS} USING (image_id)") or ())


def _store_rows(connection: DuckDBPyConnection, paths: list[list[str]], rows: pa.Table) -> int:
    """Gives the number of rows that keep a value which the file has changed."""
    for table in (TABLE, ORIGINALS):
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} (image_id BIGINT)")
    comment = scalar(
        connection, f"SELECT any_value(comment) FROM {_columns(TABLE)} AND lower(column_name) = 'image_id'"
    )
    ours = _read_columns(comment)
    rows = rows.rename_columns(_free_names(rows.column_names, _types(connection), ours))
    with registered(connection, "_rq_new", rows.append_column("_rq_paths", [paths])):
        _make_room(connection, rows.column_names)
        with transaction(connection):
            outranked = _update(connection, rows.column_names)
            connection.execute(f"INSERT INTO {TABLE} BY NAME FROM {_NEW_ROWS} ANTI JOIN {TABLE} USING (image_id)")
    if ours is not None or comment is None:  # A comment of the user's stays.
        now = sorted({*(_types(connection) if ours is None else ours), *map(str.lower, rows.column_names)})
        connection.execute(f"COMMENT ON COLUMN {TABLE}.image_id IS {literal(json.dumps({'columns': now}))}")
    return outranked


def _columns(table: str) -> str:
    return f"duckdb_columns() WHERE {IN_MAIN} AND table_name = '{table}'"


def _types(connection: DuckDBPyConnection, table: str = TABLE) -> dict[str, str]:
    return dict(connection.execute(f"SELECT lower(column_name), data_type FROM {_columns(table)}").fetchall())


def _read_columns(comment: str | None) -> list[str] | None:
    """In lower case."""
    with suppress(ValueError, TypeError, KeyError):
        return list(json.loads(comment or "")["columns"])
    return None


def _free_names(names: list[str], present: dict[str, str], ours: list[str] | None) -> list[str]:
    """A column gives way if it is named as an id, as one that the user added, or as another but for its case."""
    taken = {*KEYS, "rowid", "", *(present.keys() - set(ours) if ours else ())}
    free = []
    for name in names:
        while name.lower() in taken:
            name = f"source_{name}"
        taken.add(name.lower())
        free.append(name)
    return free


def _make_room(connection: DuckDBPyConnection, names: list[str]) -> None:
    """Add the columns that are new, and widen those to which files give different types."""
    both = connection.sql(f"FROM {TABLE} UNION ALL BY NAME FROM {_NEW_ROWS}")
    types = {name.lower(): kind for name, kind in zip(both.columns, both.types, strict=True)}
    for table in (TABLE, ORIGINALS):
        present = _types(connection, table)
        for name in names:
            if name.lower() not in present:
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {identifier(name)} {types[name.lower()]}")
            elif present[name.lower()] != str(types[name.lower()]):
                connection.execute(f"ALTER TABLE {table} ALTER {identifier(name)} TYPE {types[name.lower()]}")


def _differs(column: str, one: str, other: str) -> str:
    """As text, every type compares."""
    return f"({one}.{column}::VARCHAR IS DISTINCT FROM {other}.{column}::VARCHAR)"


def _any(conditions: Iterable[str]) -> str:
    """A chain of ORs would be too deep for a file with a thousand columns."""
    return f"list_bool_or([{', '.join(conditions)}])"


def _update(connection: DuckDBPyConnection, names: list[str]) -> int:
    """Of an image's rows, the file's is the one that is most as the file gave it, and then the oldest. The others are the user's."""
    columns = list(map(identifier, names))
    is_edited = {each: _differs(each, "_rq_here", "_rq_was") for each in columns}
    is_new = {each: _differs(each, "_rq_file", "_rq_was") for each in columns}
    is_other = {each: f"{is_edited[each]} AND {_differs(each, '_rq_here', '_rq_file')}" for each in columns}
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE _rq_file AS SELECT image_id, {", ".join(columns)} FROM {ORIGINALS} LIMIT 0;
        INSERT INTO _rq_file BY NAME FROM {_NEW_ROWS};
        DELETE FROM _rq_file USING {ORIGINALS} _rq_was WHERE _rq_was.image_id = _rq_file.image_id AND NOT {_any(is_new.values())};
        CREATE OR REPLACE TEMP TABLE _rq_rows AS
        SELECT image_id, _rq_here.rowid AS _rq_row,
            {", ".join(f"if({is_edited[each]}, _rq_here.{each}, _rq_file.{each}) AS {each}" for each in columns)},
            [{", ".join(f"{is_new[each]} AND NOT {is_edited[each]}" for each in columns)}] AS _rq_taken,
            {_any(f"{is_new[each]} AND {is_other[each]}" for each in columns)} AS _rq_clashes
        FROM {TABLE} _rq_here JOIN _rq_file USING (image_id) LEFT JOIN {ORIGINALS} _rq_was USING (image_id)
        QUALIFY row_number() OVER (PARTITION BY image_id ORDER BY list_sum([{", ".join(is_other.values())}]::INT[]), _rq_row) = 1"""
    )
    # No more than need be: DuckDB updates a list by deleting its row, which a user's foreign key forbids.
    places = "SELECT DISTINCT unnest(list_where(range(len(_rq_taken)), _rq_taken)) FROM _rq_rows"
    if taken := [columns[place] for (place,) in connection.execute(places).fetchall()]:
        connection.execute(
            f"""UPDATE {TABLE} SET {", ".join(f"{each} = _rq_rows.{each}" for each in taken)} FROM _rq_rows
            WHERE {TABLE}.image_id = _rq_rows.image_id AND {TABLE}.rowid = _rq_row AND list_bool_or(_rq_taken)"""
        )
    connection.execute(
        f"""MERGE INTO {ORIGINALS} USING _rq_file ON {ORIGINALS}.image_id = _rq_file.image_id
        WHEN MATCHED THEN UPDATE SET {", ".join(f"{each} = _rq_file.{each}" for each in columns)} WHEN NOT MATCHED THEN INSERT BY NAME"""
    )
    return int(scalar(connection, "SELECT count(*) FROM _rq_rows WHERE _rq_clashes"))


def forget_originals(connection: DuckDBPyConnection) -> None:
    """Those of images that are gone."""
    if "image_id" in _types(connection, ORIGINALS):
        connection.execute(f"DELETE FROM {ORIGINALS} WHERE image_id NOT IN (SELECT image_id FROM images)")
