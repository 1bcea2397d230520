"""The table `dataset_rows`: the other columns of Parquet files, beside their images' ids.

It is the user's own, so `export` and `merge` carry it as they do any, and the user may write in it. Ingest deletes nothing
from it. It adds a row for an image that has none, and it changes only the file's columns, and only when the file's values
have changed. The comment on `image_id` records which columns those are, and a hash of each file's values.
"""

import json
from contextlib import suppress
from typing import NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import one_line
from ..storage.statements import identifier, literal, registered, scalar, transaction
from ..storage.theirs import KEYS

TABLE = "dataset_rows"
_NEW_ROWS = """(
    SELECT images.image_id, n.* EXCLUDE (_rq_paths, _rq_path)
    FROM images JOIN (SELECT *, unnest(_rq_paths) AS _rq_path FROM _rq_new) n ON images.path = _rq_path
    WHERE NOT images.missing
)"""


class _Record(NamedTuple):
    # In lower case.
    columns: list[str]
    hashes: dict[str, str]


def store_rows(connection: DuckDBPyConnection, file: str, paths: list[list[str]], rows: pa.Table) -> str | None:
    """Store each row for each of its images' paths. Gives the cause if that cannot be done."""
    try:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {TABLE} (image_id BIGINT)")
        comment = scalar(connection, f"SELECT any_value(comment) FROM {_columns()} AND lower(column_name) = 'image_id'")
        record = _read_record(comment)
        rows = rows.rename_columns(_free_names(rows.column_names, _types(connection), record))
        with registered(connection, "_rq_new", rows.append_column("_rq_paths", [paths])):
            _make_room(connection, rows.column_names)
            digest = scalar(connection, "SELECT hex(bit_xor(md5_number(_rq_row::VARCHAR))) FROM _rq_new _rq_row")[:16]
            columns, hashes = record or _Record([], {})
            with transaction(connection):
                if hashes.get(file) != digest:
                    _update(connection, rows.column_names)
                connection.execute(f"INSERT INTO {TABLE} BY NAME FROM {_NEW_ROWS} ANTI JOIN {TABLE} USING (image_id)")
            if record or comment is None:  # A comment of the user's stays.
                known = columns if record else _types(connection)
                now = _Record(sorted({*known, *map(str.lower, rows.column_names)}), hashes | {file: digest})
                connection.execute(f"COMMENT ON COLUMN {TABLE}.image_id IS {literal(json.dumps(now._asdict()))}")
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        return f"its other columns do not fit in {TABLE}: {one_line(error)}"
    return None


def _columns() -> str:
    return (
        f"duckdb_columns() WHERE database_name = current_database() AND schema_name = 'main' AND table_name = '{TABLE}'"
    )


def _types(connection: DuckDBPyConnection) -> dict[str, str]:
    return dict(connection.execute(f"SELECT lower(column_name), data_type FROM {_columns()}").fetchall())


def _read_record(comment: str | None) -> _Record | None:
    with suppress(ValueError, TypeError):
        return _Record(**json.loads(comment or ""))
    return None


def _free_names(names: list[str], present: dict[str, str], record: _Record | None) -> list[str]:
    """A column gives way if it is named as an id, as one that the user added, or as another but for its case."""
    taken = {*KEYS, "rowid", "", *(present.keys() - set(record.columns) if record else ())}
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


def _update(connection: DuckDBPyConnection, names: list[str]) -> None:
    """Of an image's rows, the file's is the one that is most like it, and then the oldest. The others are the user's."""
    columns = list(map(identifier, names))
    differences = " + ".join(f"(o.{each}::VARCHAR IS DISTINCT FROM n.{each}::VARCHAR)::INT" for each in columns)
    connection.execute(
        f"""UPDATE {TABLE} SET {", ".join(f"{each} = changed.{each}" for each in columns)}
        FROM (
            SELECT n.*, o.rowid AS _rq_row, {differences} AS _rq_differences FROM {TABLE} o JOIN {_NEW_ROWS} n USING (image_id)
            QUALIFY row_number() OVER (PARTITION BY o.image_id ORDER BY _rq_differences, _rq_row) = 1
        ) changed
        WHERE {TABLE}.image_id = changed.image_id AND {TABLE}.rowid = _rq_row AND _rq_differences > 0"""
    )
