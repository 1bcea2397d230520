"""The regions, objects and images that a query's rows name."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.ids import unknown_id
from ..db.types import INTEGERS, items_of
from ..errors import ArgumentError
from ..format.layout import Layout
from ..udfs.tables import REGIONS, Table

Ids = Sequence[int] | np.ndarray
_Rows = TypeVar("_Rows")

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
        wanted = "the query must give a region_id column, or a list named region_ids"
        is_there = kinds.keys() & {"region_id", "region_ids"}
        raise ArgumentError(f"{wanted}, of an integer type: cast it" if is_there else wanted)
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


def _in_either_table(
    connection: DuckDBPyConnection,
    ids: np.ndarray,
    columns: str,
    of_objects: str | None,
    fetch: Callable[[str], tuple[Ids, _Rows]],
) -> list[_Rows]:
    """The rows of the regions, and then those of any objects. `fetch` runs a query, and also gives its first column."""
    layout = Layout.of(connection)

    def fetched(table: Table, sql: str, wanted: np.ndarray) -> tuple[np.ndarray, _Rows]:
        found, rows = fetch(f"SELECT region_id, {sql} FROM {layout.only(table, wanted)} AS regions")
        return np.setdiff1d(wanted, found), rows

    others, regions = fetched(REGIONS, columns, ids)
    if not len(others):
        return [regions]
    absent, objects = fetched(layout.objects, of_objects or columns, others)
    if len(absent):
        raise unknown_id(REGIONS, int(absent[0]))
    return [regions, objects]


def look_up(
    connection: DuckDBPyConnection, value: str, ids: Collection[int], of_objects: str | None = None
) -> list[tuple[int, Any]]:
    """(region_id, value) for each of these regions and objects, which must all exist.

    In the SQL, either goes by the name `regions`. `of_objects` takes the place of `value` for an object.
    """

    def fetch(query: str) -> tuple[Ids, list[tuple[int, Any]]]:
        rows = connection.execute(query).fetchall()
        return [region_id for region_id, _ in rows], rows

    return list(chain(*_in_either_table(connection, np.fromiter(ids, np.int64), value, of_objects, fetch)))


def columns_of(connection: DuckDBPyConnection, ids: Ids, columns: str, of_objects: str | None = None) -> pa.Table:
    """As `look_up`, for any number of ids and columns: a row for each id, in their order."""

    def fetch(query: str) -> tuple[Ids, pa.Table]:
        rows = connection.sql(query).to_arrow_table()
        return rows[0].to_numpy(), rows

    regions, *objects = _in_either_table(connection, ids := np.asarray(ids, np.int64), columns, of_objects, fetch)
    found = pa.concat_tables(
        [regions, *(each.rename_columns(regions.column_names).cast(regions.schema) for each in objects)]
    )
    order = np.argsort(known := found[0].to_numpy())
    return found.remove_column(0).take(order[np.searchsorted(known, ids, sorter=order)])
