"""The regions, objects and images that a query's rows name."""

from collections.abc import Collection
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.ids import only, unknown_id
from ..db.types import INTEGERS, items_of
from ..errors import ArgumentError
from ..format.layout import Layout
from ..udfs.tables import REGIONS, Table

KEYS = ("region_id", "region_ids", "image_id")
# Columns that say how sure a row's class is. The first, as classify gives it, goes before a detector's.
SCORES = ("confidence", "score")
# Where the class of a shape or of an example is sought, if the user names no column. The first that is filled holds it.
CLASS_COLUMNS = ("class", "label", "tag", "name")


def region_ids(rows: DuckDBPyRelation) -> str:
    """SQL for a row's list of regions, with no NULL and none twice."""
    kinds = {name.lower(): items_of(kind) for name, kind in zip(rows.columns, rows.types, strict=True)}
    if kinds.get("region_id") in [(kind, 0) for kind in INTEGERS]:
        ids = "[region_id]"
    elif "region_id" not in kinds and kinds.get("region_ids") in [(kind, 1) for kind in INTEGERS]:
        ids = "region_ids"
    else:
        raise ArgumentError("the query must give a region_id column, or a list named region_ids")
    return f"list_sort(list_distinct(coalesce({ids}::BIGINT[], [])))"


def regions_or_image(rows: DuckDBPyRelation) -> str:
    """SQL for two values: a row's list of regions, and the image that it stands for if the list is empty."""
    keys = {name.lower() for name in rows.columns}.intersection(KEYS)
    if not keys:
        raise ArgumentError("for this format, the query must give a region_id, region_ids or image_id")
    ids = region_ids(rows) if keys - {"image_id"} else "[]::BIGINT[]"
    return f"{ids}, if(len({ids}) = 0, {'image_id' if 'image_id' in keys else 'NULL'}::BIGINT, NULL)"


def by_row(rows: DuckDBPyRelation, *values: str) -> list[tuple[Any, ...]]:
    """For each row: the ids of its regions, and then the values of some SQL. Some row must have a region."""
    found = rows.project(", ".join([region_ids(rows), *values])).fetchall()
    if found and not any(row[0] for row in found):
        raise ArgumentError("none of these rows has a region: for those of whole images, join regions by image_id")
    return found


def look_up(
    connection: DuckDBPyConnection, value: str, ids: Collection[int], of_objects: str | None = None
) -> list[tuple[int, Any]]:
    """(region_id, value) for each of these regions and objects, which must all exist.

    In the SQL, either goes by the name `regions`. `of_objects` takes the place of `value` for an object.
    """

    def fetched(table: Table, sql: str, wanted: Collection[int]) -> list[tuple[int, Any]]:
        rows = only(table, np.array(sorted(wanted)))
        return connection.execute(f"SELECT region_id, {sql} FROM {rows} AS regions").fetchall()

    found = fetched(REGIONS, value, ids)
    if others := set(ids).difference(region_id for region_id, _ in found):
        found += (objects := fetched(Layout.of(connection).objects, of_objects or value, others))
        if absent := others.difference(region_id for region_id, _ in objects):
            raise unknown_id(REGIONS, min(absent))
    return found
