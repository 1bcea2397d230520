"""The table `dataset_rows`: the other columns of Parquet files, beside their images' ids.

It is the user's own, so `export` and `merge` carry it as they do any, and the user may write in it. Ingest deletes nothing
from it. It adds a row for an image that has none, and it changes a value only if the file has changed it and the user has not.
To tell, the table `dataset_hashes` has a hash of each value as the file last gave it. The comment on `image_id` lists the
columns that came from files.
"""

import json
from contextlib import suppress

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..storage.statements import identifier, literal, registered, scalar, transaction
from ..storage.theirs import HASHES, KEYS

TABLE = "dataset_rows"
_NEW_ROWS = """(
    SELECT images.image_id, n.* EXCLUDE (_rq_paths, _rq_path)
    FROM images JOIN (SELECT *, unnest(_rq_paths) AS _rq_path FROM _rq_new) n ON images.path = _rq_path
    WHERE NOT images.missing
)"""


def store_rows(connection: DuckDBPyConnection, paths: list[list[str]], rows: pa.Table) -> int:
    """Store each row for each of its images' paths. Gives the number of rows in which the user's value outranks a new one."""
    connection.execute(
        f"""CREATE TABLE IF NOT EXISTS {TABLE} (image_id BIGINT);
        CREATE TABLE IF NOT EXISTS {HASHES} (image_id BIGINT, hashes UBIGINT[])"""
    )
    comment = scalar(connection, f"SELECT any_value(comment) FROM {_columns()} AND lower(column_name) = 'image_id'")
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


def _columns() -> str:
    return (
        f"duckdb_columns() WHERE database_name = current_database() AND schema_name = 'main' AND table_name = '{TABLE}'"
    )


def _types(connection: DuckDBPyConnection) -> dict[str, str]:
    return dict(connection.execute(f"SELECT lower(column_name), data_type FROM {_columns()}").fetchall())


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
    present = _types(connection)
    both = connection.sql(f"FROM {TABLE} UNION ALL BY NAME FROM {_NEW_ROWS}")
    types = {name.lower(): kind for name, kind in zip(both.columns, both.types, strict=True)}
    for name in names:
        if name.lower() not in present:
            connection.execute(f"ALTER TABLE {TABLE} ADD COLUMN {identifier(name)} {types[name.lower()]}")
        elif present[name.lower()] != str(types[name.lower()]):
            connection.execute(f"ALTER TABLE {TABLE} ALTER {identifier(name)} TYPE {types[name.lower()]}")


def _hash(name: str, row: str) -> str:
    """SQL for that of a column's value. A whole number keeps its own when its column comes to hold fractions."""
    text = f"regexp_replace({row}.{identifier(name)}::VARCHAR, '\\.0$', '')"
    return f"(md5_number(concat({literal(name.lower())}, '=' || {text})) >> 64)::UBIGINT"


def _update(connection: DuckDBPyConnection, names: list[str]) -> int:
    """Of an image's rows, the file's is the one that is most as the file gave it, and then the oldest. The others are the user's."""
    new = f"(SELECT *, [{', '.join(_hash(name, 'n') for name in names)}] AS _rq_hashes FROM {_NEW_ROWS} n)"
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE _rq_changed AS FROM {new} n
        ANTI JOIN {HASHES} h ON h.image_id = n.image_id AND h.hashes = n._rq_hashes"""
    )
    values, clashes, likeness = [], [], []
    for name, column in zip(names, map(identifier, names), strict=True):
        is_given, is_new = f"{_hash(name, 'o')} IN _rq_given", f"{_hash(name, 'n')} NOT IN _rq_given"
        is_same, is_free = f"{_hash(name, 'o')} = {_hash(name, 'n')}", f"(o.{column} IS NULL OR {is_given})"
        values.append(f"if({is_new} AND {is_free}, n.{column}, o.{column}) AS {column}")
        clashes.append(f"({is_new} AND NOT {is_free} AND NOT {is_same})")
        likeness.append(f"({is_given} OR {is_same})::INT")
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE _rq_rows AS
        SELECT o.image_id, o.rowid AS _rq_row, {", ".join(values)}, {" OR ".join(clashes)} AS _rq_clashes
        FROM {TABLE} o JOIN (
            SELECT *, (SELECT coalesce(flatten(list(hashes)), []) FROM {HASHES} h WHERE h.image_id = c.image_id) AS _rq_given
            FROM _rq_changed c
        ) n USING (image_id)
        QUALIFY row_number() OVER (PARTITION BY o.image_id ORDER BY {" + ".join(likeness)} DESC, _rq_row) = 1;
        UPDATE {TABLE} SET {", ".join(f"{each} = new.{each}" for each in map(identifier, names))}
        FROM _rq_rows new WHERE {TABLE}.image_id = new.image_id AND {TABLE}.rowid = _rq_row;
        DELETE FROM {HASHES} WHERE image_id IN (SELECT image_id FROM _rq_changed);
        INSERT INTO {HASHES} SELECT image_id, _rq_hashes FROM _rq_changed"""
    )
    return int(scalar(connection, "SELECT count(*) FROM _rq_rows WHERE _rq_clashes"))
