"""The regions that a query's rows name."""

from collections.abc import Collection
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import ArgumentError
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
    found = connection.execute(f"SELECT region_id, {value} FROM {only('regions', np.array(sorted(ids)))}").fetchall()
    if absent := set(ids) - {region_id for region_id, _ in found}:
        raise ArgumentError(f"no region has the id {min(absent)}")
    return found
