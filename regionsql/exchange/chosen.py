"""The regions that a query's rows name."""

from collections.abc import Collection
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import ArgumentError
from ..storage.layout import Layout
from ..storage.statements import only


def region_ids(rows: DuckDBPyRelation) -> str:
    """SQL for a row's list of regions, with no NULL and none twice."""
    kinds = {name.lower(): str(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
    whole_numbers = [
        f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
    ]
    if kinds.get("region_id") in whole_numbers:
        ids = "[region_id]"
    elif "region_id" not in kinds and kinds.get("region_ids", "").rpartition("[")[0] in whole_numbers:
        ids = "region_ids"
    else:
        raise ArgumentError("for this format, the query must give a region_id column, or a list named region_ids")
    return f"list_sort(list_distinct(coalesce({ids}::BIGINT[], [])))"


def look_up(connection: DuckDBPyConnection, value: str, ids: Collection[int]) -> list[tuple[int, Any]]:
    """(region_id, value) for each of these regions, which must all exist."""
    found = connection.execute(
        f"SELECT region_id, {value} FROM {only('regions', np.array(sorted(ids)))} AS regions"
    ).fetchall()
    if absent := set(ids) - {region_id for region_id, _ in found}:
        raise ArgumentError(f"no region has the id {min(absent)}")
    return found


def classed(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> list[tuple[str, list[int]]]:
    """Each row's class and regions. The class is its column `class`, `tag` or `subject`, and a row where that is NULL is left out.

    With no such column it is the region's own class, or else "region".
    """
    names = [name.lower() for name in rows.columns]
    column = next((name for name in ("class", "tag", "subject") if name in names), None)
    found = [row for row in rows.project(f"{column or 'NULL'}::VARCHAR, {region_ids(rows)}").fetchall() if row[1]]
    if column:
        return [row for row in found if row[0] is not None]
    own = dict(look_up(connection, Layout.of(connection).column("class"), {ids[0] for _, ids in found}))
    return [(own[ids[0]] or "region", ids) for _, ids in found]
