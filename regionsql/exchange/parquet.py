"""A relation as a Parquet file, without loss."""

import glob
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyRelation
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from ..db.statements import identifier, literal
from ..errors import ArgumentError

# Parquet's own forms drop microseconds, signs and offsets.
_AS_TEXT = ("interval", "time with time zone")
_WIDEST_NUMBER = duckdb.decimal_type(38, 0)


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


def write_parquet(rows: DuckDBPyRelation, path: Path, huge_as_text: bool = False) -> None:
    """128-bit integers are decimals, as a sum should be, or text if one has more than 38 digits.

    Finding that out takes a failed try, which a transaction would not outlive: in one, ask for text.
    """
    if any("\udc80" <= letter <= "\udcff" for letter in str(path)):
        raise ArgumentError("DuckDB cannot write in a folder whose name is not UTF-8: choose another")
    if not huge_as_text:
        with suppress(duckdb.ConversionException):
            return _write(rows, path, _WIDEST_NUMBER)
    return _write(rows, path, VARCHAR)


def _write(rows: DuckDBPyRelation, path: Path, huge: DuckDBPyType) -> None:
    columns = [
        duckdb.SQLExpression(identifier(name)).cast(_storable(kind, huge)).alias(name)
        for name, kind in zip(rows.columns, rows.types, strict=True)
    ]
    # A row group is held in memory while it is written, and a row with a preview is large.
    rows.project(*columns).to_parquet(str(path), compression="zstd", row_group_size=16_384)


def read_parquet(path: Path) -> str:
    """SQL for the rows of just this file, whatever its name and its folder's hold."""
    return f"read_parquet({literal(glob.escape(str(path)))}, hive_partitioning = false)"
