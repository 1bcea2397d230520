"""The regions and images that a query's rows name."""

from collections.abc import Collection
from typing import Any

import numpy as np
from duckdb import DuckDBPyRelation

from ..db.ids import only, unknown_id
from ..db.statements import Executes
from ..db.types import INTEGERS, items_of
from ..errors import ArgumentError
from ..udfs.tables import REGIONS

KEYS = ("region_id", "region_ids", "image_id")


def region_ids(rows: DuckDBPyRelation) -> str:
    """SQL for a row's list of regions, with no NULL and none twice."""
    kinds = {name.lower(): items_of(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
    if kinds.get("region_id") in [(kind, 0) for kind in INTEGERS]:
        ids = "[region_id]"
    elif "region_id" not in kinds and kinds.get("region_ids") in [(kind, 1) for kind in INTEGERS]:
        ids = "region_ids"
    else:
        raise ArgumentError("for this format, the query must give a region_id column, or a list named region_ids")
    return f"list_sort(list_distinct(coalesce({ids}::BIGINT[], [])))"


def regions_or_image(rows: DuckDBPyRelation) -> str:
    """SQL for two values: a row's list of regions, and the image that it stands for if the list is empty."""
    keys = {name.lower() for name in rows.columns}.intersection(KEYS)
    if not keys:
        raise ArgumentError("for this format, the query must give a region_id, region_ids or image_id")
    ids = region_ids(rows) if keys - {"image_id"} else "[]::BIGINT[]"
    return f"{ids}, if(len({ids}) = 0, {'image_id' if 'image_id' in keys else 'NULL'}::BIGINT, NULL)"


def with_regions(rows: DuckDBPyRelation, *values: str) -> list[tuple[Any, ...]]:
    """For each row that has regions: their ids, and then the values of some SQL."""
    found = rows.project(", ".join([region_ids(rows), *values])).fetchall()
    if found and not any(row[0] for row in found):
        raise ArgumentError("none of these rows has a region: for those of whole images, join regions by image_id")
    return [row for row in found if row[0]]


def look_up(connection: Executes, value: str, ids: Collection[int]) -> list[tuple[int, Any]]:
    """(region_id, value) for each of these regions, which must all exist."""
    found = connection.execute(
        f"SELECT region_id, {value} FROM {only(REGIONS, np.array(sorted(ids)))} AS regions"
    ).fetchall()
    if absent := set(ids) - {region_id for region_id, _ in found}:
        raise unknown_id(REGIONS, min(absent))
    return found
