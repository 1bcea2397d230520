"""Joining the regions and objects that touch and have equal values."""

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..db.ids import unknown_id
from ..db.statements import identifier, registered, scalar
from ..errors import ArgumentError
from ..format.layout import Layout
from ..storage.named_rows import region_ids
from ..storage.retiring import TOUCHING
from ..udfs.objects.mask import Mask
from ..udfs.tables import REGIONS
from ..udfs.values import OBJECT_LABELS
from .geo_extra import need_geo
from .masks import Masks
from .patches import members

_MADE = ("region_id", "region_ids", "area_m2", "outline")
_BATCH = 4096


def _patches(connection: DuckDBPyConnection) -> np.ndarray:
    """For each row of _rq_members: the number of its patch."""
    layout = Layout.of(connection)
    # No edge leads to an object. It lists what it meets: by label in its own image, and by id in other tiles.
    objects = f"{layout.objects.rows} SEMI JOIN _rq_members ON region_id = _rq_id"
    links = connection.execute(
        f"""SELECT a._rq_row AS a, b._rq_row AS b FROM (
            SELECT src, dst FROM edges WHERE src < dst AND {TOUCHING}
            UNION ALL SELECT region_id, unnest({layout.name("tile_frame")}.touching) FROM {objects}
            UNION ALL SELECT region_id, _rq_id FROM (SELECT region_id, image_id, unnest(neighbors) AS label FROM {objects})
                JOIN (SELECT _rq_id, _rq_image, _rq_label FROM _rq_members) ON _rq_image = image_id AND _rq_label = label
        ) JOIN _rq_members a ON a._rq_id = src JOIN _rq_members b ON b._rq_id = dst AND b._rq_kind = a._rq_kind"""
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
            FROM (SELECT DISTINCT * FROM _rq_given) LEFT JOIN (
                SELECT region_id AS _rq_id, image_id AS _rq_image, label AS _rq_label, area_m2 AS _rq_area
                FROM {Layout.of(connection).regions_and_objects.rows}
            ) USING (_rq_id)"""
        )
    if (absent := scalar(connection, "SELECT min(_rq_id) FROM _rq_members WHERE _rq_image IS NULL")) is not None:
        raise unknown_id(REGIONS, absent)
    patches = _patches(connection)
    with registered(connection, "_rq_patches", pa.table({"_rq_row": np.arange(len(patches)), "_rq_patch": patches})):
        found = connection.sql(
            f"""SELECT {"".join(f"any_value(m.{name}) AS {name}, " for name in kept)}
                list_sort(list(_rq_id)) AS region_ids, sum(_rq_area) AS area_m2,
                count(_rq_area) > 1 AND max(_rq_label) >= {OBJECT_LABELS} AS _rq_may_overlap
            FROM _rq_members m JOIN _rq_patches USING (_rq_row) GROUP BY _rq_patch ORDER BY _rq_patch"""
        ).to_arrow_table()
    areas = _without_overlaps(connection, found)
    shapes = _outlines(connection, found["region_ids"]) if outlines else pa.nulls(len(found), pa.binary())
    rest = found.drop_columns(["area_m2", "_rq_may_overlap"])
    return rest.append_column("area_m2", areas).append_column("outline", shapes)


def _without_overlaps(connection: DuckDBPyConnection, found: pa.Table) -> pa.Array:
    """The summed areas, with the ground that several members share counted once."""
    areas, masks = found["area_m2"].to_pylist(), Masks(connection)
    places = np.flatnonzero(found["_rq_may_overlap"].to_numpy()).tolist()
    groups = [found["region_ids"][place].as_py() for place in places]
    known = members(connection, {each for ids in groups for each in ids})
    for place, ids in zip(places, groups, strict=True):
        parts = [masks.of([known[each]]) for each in ids]
        areas[place] *= Mask.union(parts).area / sum(part.area for part in parts)
    return pa.array(areas, pa.float64())


def _outlines(connection: DuckDBPyConnection, groups: pa.ChunkedArray) -> pa.ChunkedArray:
    from .outlines import joined

    batches = (groups[start : start + _BATCH].to_pylist() for start in range(0, len(groups), _BATCH))
    return pa.chunked_array(
        [pa.array(joined(connection, each, of_photos=True), pa.binary()) for each in batches], pa.binary()
    )
