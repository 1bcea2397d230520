"""A relation as a Parquet file, without loss."""

import glob
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from ..db.statements import identifier, literal
from ..errors import ArgumentError

# Parquet's own forms drop microseconds, signs and offsets.
_AS_TEXT = ("interval", "time with time zone")
_WIDEST_NUMBER = duckdb.decimal_type(38, 0)
# A row group is held in memory while it is written, and a row with a preview is large.
ROW_GROUP = 16_384


def _storable(kind: DuckDBPyType, huge: DuckDBPyType) -> DuckDBPyType:
    """A type that Parquet holds exactly, and that casts back. `huge` stands for the 128-bit integers."""
    if kind.id in ("hugeint", "uhugeint"):
        return huge
    if kind.id in _AS_TEXT:
        return VARCHAR
    if kind.id not in ("list", "array", "map", "struct", "tuple", "union"):
        return kind
    children: list[tuple[str, Any]] = kind.children
    if kind.id in ("list", "array"):  # pyarrow cannot read an array of fixed size that is NULL.
        return duckdb.list_type(_storable(children[0][1], huge))
    members = [(name, _storable(member, huge)) for name, member in children]
    match kind.id:
        case "map":
            return duckdb.map_type(members[0][1], members[1][1])
        case "union":
            return duckdb.union_type(dict(members[1:]))  # The first is the tag.
        case "tuple" if members:
            return duckdb.struct_type({f"element{n}": member for n, (_, member) in enumerate(members, 1)})
    return duckdb.struct_type(dict(members)) if members else VARCHAR


def write_parquet(rows: DuckDBPyRelation, path: Path) -> None:
    """128-bit integers are decimals, as a sum should be, or text if one has more than 38 digits."""

    def write(huge: DuckDBPyType) -> None:
        _stored(rows, huge).to_parquet(_writable(path), compression="zstd", row_group_size=ROW_GROUP)

    try:
        write(_WIDEST_NUMBER)
    except duckdb.ConversionException:
        write(VARCHAR)


def write_table(connection: DuckDBPyConnection, table: str, path: Path, in_order: bool) -> None:
    """128-bit integers are text, since a transaction would not outlive a failed try.

    To keep the order, each thread holds 122,880 rows. Otherwise it holds a few MB, and the threads' runs of rows alternate.
    """
    order = "" if in_order else ", PRESERVE_ORDER false, ROW_GROUP_SIZE_BYTES '8MB'"
    connection.execute(
        f"""COPY ({_stored(connection.sql(f"FROM {table}"), VARCHAR).sql_query()}) TO {literal(_writable(path))}
        (FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {ROW_GROUP}{order})"""
    )


def _stored(rows: DuckDBPyRelation, huge: DuckDBPyType) -> DuckDBPyRelation:
    columns = [
        duckdb.SQLExpression(identifier(name)).cast(_storable(kind, huge)).alias(name)
        for name, kind in zip(rows.columns, rows.types, strict=True)
    ]
    return rows.project(*columns)


def _writable(path: Path) -> str:
    if any("\udc80" <= letter <= "\udcff" for letter in str(path)):
        raise ArgumentError("DuckDB cannot write in a folder whose name is not UTF-8: choose another")
    return str(path)


def read_parquet(path: Path) -> str:
    """SQL for the rows of just this file, whatever its name and its folder's hold."""
    return f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
