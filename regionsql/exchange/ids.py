"""The map from a source's ids to the target's, in the temporary tables `_rq_map_images` and `_rq_map_regions`.

Each has (old_id, new_id) for every id in the source. `new_id` is NULL where the target has the file in other tiles or regions,
of which none is this one, and nothing is written on it.
"""

from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.types import items_of
from ..errors import LibraryError
from ..udfs.names import path_to_text
from ..udfs.tables import TABLES
from .manifest import Column

# Of the views over the source's tables.
PREFIX = "_rq_other_"
SCHEMA = pa.schema([("source", pa.string()), ("kind", pa.string()), ("old_id", pa.int64()), ("new_id", pa.int64())])
# In fractions of the image. Another processor may place a border slightly elsewhere.
_SAME_PLACE = 0.01
# Conditions on two rows, `here` and `there`. Two regions must also have one label, in one tile.
SAME_TILE = """there.path = here.path
    AND there.tile_x IS NOT DISTINCT FROM here.tile_x AND there.tile_y IS NOT DISTINCT FROM here.tile_y
    AND (there.tile_x IS NULL OR (there.width = here.width AND there.height = here.height))"""
SAME_REGION = " AND ".join(
    f"abs(there.{name} - here.{name}) <= {_SAME_PLACE}" for name in ("area", "cx", "cy", "xmin", "ymin", "xmax", "ymax")
)


def map_ids(connection: DuckDBPyConnection) -> None:
    """Call this once the source's images are in the target."""
    connection.execute(
        f"""CREATE OR REPLACE TEMP TABLE _rq_map_images AS
        SELECT there.image_id AS old_id, here.image_id AS new_id FROM {PREFIX}images there LEFT JOIN images here
            ON {SAME_TILE};

        CREATE OR REPLACE TEMP TABLE _rq_map_regions AS
        SELECT there.region_id AS old_id, CASE WHEN {SAME_REGION} THEN here.region_id END AS new_id
        FROM {PREFIX}regions there JOIN _rq_map_images ids ON ids.old_id = there.image_id
        LEFT JOIN regions here ON here.image_id = ids.new_id AND here.label = there.label"""
    )


def listed_ids(connection: DuckDBPyConnection, source: Path) -> pa.Table:
    both = """SELECT ? AS source, * FROM (
        SELECT 'image' AS kind, * FROM _rq_map_images UNION ALL SELECT 'region', * FROM _rq_map_regions
    ) ORDER BY kind, old_id"""
    return connection.sql(both, params=[path_to_text(source)]).to_arrow_table().cast(SCHEMA)


def _as_id(value: str) -> str:
    """NULL for what is no id, such as a name in a column of text."""
    return f"CASE WHEN TRY_CAST({value} AS BIGINT) = TRY_CAST({value} AS DOUBLE) THEN TRY_CAST({value} AS BIGINT) END"


def _new_id(value: str, target: str) -> str:
    """An id that the source lacks is negated: the row is kept, and no image or region will ever have that id."""
    lost = (
        f"'{TABLES[target].noun} ' || old_id || ' has lost its image or its preview there: run check on that library'"
    )
    found = f"SELECT coalesce(new_id, error({lost})) FROM _rq_map_{target} WHERE old_id = {_as_id(value)}"
    return f"coalesce(({found})::VARCHAR, (-abs({_as_id(value)}))::VARCHAR, {value}::VARCHAR)"


def renumbered(value: str, column: Column) -> str:
    """SQL for a value of the source's as the target must hold it, in the column's own type."""
    if column.points_at is None:
        return f"CAST({value} AS {column.type})"
    target, depth = _checked_target(column), items_of(column.type).depth
    if not depth:
        return f"CAST({_new_id(value, target)} AS {column.type})"
    items = f"SELECT unnest({value}) AS _rq_item, generate_subscripts({value}, 1) AS _rq_place"
    listed = f"SELECT list({_new_id('_rq_item', target)} ORDER BY _rq_place) FROM ({items})"
    return f"CAST(CASE WHEN {value} IS NOT NULL THEN coalesce(({listed}), []) END AS {column.type})"


def dangling(value: str, column: Column, rows: str) -> str:
    """A query for how many ids in a column are of nothing in the source."""
    ids = f"SELECT {f'unnest({value})' if items_of(column.type).depth else value} AS _rq_item FROM {rows}"
    known = f"SELECT old_id FROM _rq_map_{_checked_target(column)}"
    return f"SELECT count(*) FROM ({ids}) WHERE {_as_id('_rq_item')} > 0 AND {_as_id('_rq_item')} NOT IN ({known})"


def _checked_target(column: Column) -> str:
    kind, depth = items_of(column.type)
    is_opaque = kind in ("struct", "map", "union", "tuple") or depth > 1
    if is_opaque or (column.name.lower() in ("image_ids", "region_ids") and not depth):
        raise LibraryError(f"{column.name} is a {column.type}, and only an id or a list of ids can be renumbered")
    return "images" if column.points_at == "images" else "regions"
