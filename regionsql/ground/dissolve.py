"""Joining the regions that touch and have equal values."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..db.ids import unknown_id
from ..db.statements import identifier, registered, scalar
from ..errors import ArgumentError
from ..storage.named_rows import region_ids
from ..storage.retiring import TOUCHING
from ..udfs.tables import REGIONS
from .geo_extra import need_geo

_MADE = ("region_id", "region_ids", "area_m2", "outline")
_BATCH = 4096


def _patches(connection: DuckDBPyConnection) -> np.ndarray:
    """For each row of _rq_members: the number of its patch."""
    links = connection.execute(
        f"""SELECT a._rq_row AS a, b._rq_row AS b FROM edges JOIN _rq_members a ON a._rq_id = src
        JOIN _rq_members b ON b._rq_id = dst AND b._rq_kind = a._rq_kind WHERE src < dst AND {TOUCHING}"""
    ).fetchnumpy()
    count = scalar(connection, "SELECT count(*) FROM _rq_members")
    graph = coo_array((np.ones(len(links["a"]), bool), (links["a"], links["b"])), (count, count))
    return connected_components(graph, directed=False)[1]


def dissolve(connection: DuckDBPyConnection, rows: DuckDBPyRelation, outlines: bool) -> pa.Table:
    """`connection` is a cursor of its own, whose temporary table goes with it."""
    for name, kind in zip(rows.columns, rows.types, strict=True):
        if name.lower() == "outline" and kind.id != "blob":
            raise ArgumentError(f"dissolve makes a column named outline: give your own {name} an alias")
    kept = [identifier(name) for name in rows.columns if name.lower() not in _MADE]
    if outlines:
        need_geo()
    with registered(
        connection,
        "_rq_given",
        rows.project(", ".join([*kept, f"unnest({region_ids(rows)}) AS _rq_id"])).to_arrow_table(),
    ):
        connection.execute(
            f"""CREATE TEMP TABLE _rq_members AS SELECT *, row_number() OVER (ORDER BY _rq_id) - 1 AS _rq_row,
                dense_rank() OVER ({"ORDER BY " + ", ".join(kept) if kept else ""}) AS _rq_kind
            FROM (SELECT DISTINCT * FROM _rq_given)"""
        )
    if (
        absent := scalar(connection, "SELECT min(_rq_id) FROM _rq_members ANTI JOIN regions ON region_id = _rq_id")
    ) is not None:
        raise unknown_id(REGIONS, absent)
    patches = _patches(connection)
    with registered(connection, "_rq_patches", pa.table({"_rq_row": np.arange(len(patches)), "_rq_patch": patches})):
        found = connection.sql(
            f"""SELECT {"".join(f"any_value(m.{name}) AS {name}, " for name in kept)}
                list_sort(list(_rq_id)) AS region_ids, sum(r.area_m2) AS area_m2
            FROM _rq_members m JOIN _rq_patches USING (_rq_row) JOIN regions r ON r.region_id = _rq_id
            GROUP BY _rq_patch ORDER BY _rq_patch"""
        ).to_arrow_table()
    return found.append_column(
        "outline", _outlines(connection, found["region_ids"]) if outlines else pa.nulls(len(found), pa.binary())
    )


def _outlines(connection: DuckDBPyConnection, groups: pa.ChunkedArray) -> pa.ChunkedArray:
    from .outlines import joined

    batches = (groups[start : start + _BATCH].to_pylist() for start in range(0, len(groups), _BATCH))
    return pa.chunked_array(
        [pa.array(joined(connection, each, of_photos=True), pa.binary()) for each in batches], pa.binary()
    )
