"""Verifying a library's invariants."""

from collections.abc import Callable, Iterator
from functools import partial

import duckdb
from duckdb import DuckDBPyConnection

from ..db.interrupts import was_interrupted
from ..db.statements import scalar
from ..errors import one_line
from ..format.layout import Layout, stored_format
from ..macros import scripts
from ..macros.catalog import our_macros
from ..storage.retiring import TOUCHING
from ..storage.settings import stored_settings
from ..udfs.settings import Settings
from ..udfs.tables import IMAGES, REGIONS, Table
from ..udfs.values import CUES, MCM_SIZE, OBJECT_LABELS, SHARE_TOLERANCE

_SOUND_SHADES = f"""abs(list_sum([s.share FOR s IN adcs.shades]) - 1) <= {SHARE_TOLERANCE}
    AND list_bool_and([coalesce(s.share >= 0 AND isfinite(s.l + s.u + s.v), false) FOR s IN adcs.shades])"""

_SOUND_MASK = """len(object_mask.edges) % 2 = 0 AND object_mask.edges = list_sort(object_mask.edges) AND object_mask.edges[1] >= 0
    AND object_mask.edges[-1] < (object_mask.width + 1::BIGINT) * object_mask.height
    AND object_mask.pixels = list_sum(list_transform(object_mask.edges, lambda _rq_at, _rq_nth: if(_rq_nth % 2 = 0, _rq_at, -_rq_at)))"""

# What is wrong, and a query for the ids or paths where it is. `_rq_parts` has the regions and the objects.
INVARIANTS = {
    "regions of no image": "SELECT region_id FROM _rq_parts ANTI JOIN images USING (image_id)",
    "previews of no image": "SELECT image_id FROM previews ANTI JOIN images USING (image_id)",
    "images with no region": "SELECT image_id FROM images ANTI JOIN regions USING (image_id)",
    "images with no preview": "SELECT image_id FROM images ANTI JOIN previews USING (image_id)",
    "images with two previews": "SELECT image_id FROM previews GROUP BY image_id HAVING count(*) > 1",
    "images with no size": "SELECT image_id FROM images WHERE least(width, height) < 1",
    "paths stored twice": "SELECT path FROM images GROUP BY path, tile_x, tile_y HAVING count(*) > 1",
    "paths whose tiles differ in content": "SELECT path FROM images GROUP BY path HAVING count(DISTINCT content_hash) > 1",
    "image ids that will be given out again": "SELECT image_id FROM images WHERE image_id >= (SELECT next_image_id FROM regionsql_library)",
    "region ids that will be given out again": """SELECT region_id FROM _rq_parts
        WHERE region_id >= (SELECT next_region_id FROM regionsql_library)""",
    "images whose labels do not count from 0": """SELECT image_id FROM regions GROUP BY image_id
        HAVING list_sort(list(label)) != range(count(*))""",
    "images whose regions cover more than the whole": "SELECT image_id FROM regions GROUP BY 1 HAVING sum(area) > 1.0001",
    "regions with impossible geometry": """SELECT region_id FROM regions WHERE NOT (
        0 <= xmin AND xmin <= cx AND cx <= xmax AND xmax <= 1 AND 0 <= ymin AND ymin <= cy AND cy <= ymax AND ymax <= 1
        AND 0 <= area AND area <= (xmax - xmin) * (ymax - ymin) + 1e-6)""",
    # Not try(), which goes row by row through every chunk that holds a centroid off the grid.
    "regions whose Peano index is not their centroid's": """SELECT region_id FROM _rq_parts WHERE CASE
        WHEN least(cx, cy) >= 0 AND greatest(cx, cy) < 1 THEN peano != peano_index(floor(1024 * cx), floor(1024 * cy), depth := 10) END""",
    "regions with a malformed mean colour": "SELECT region_id FROM _rq_parts WHERE NOT regexp_full_match(color, '#[0-9a-f]{6}')",
    "regions with malformed shades": f"SELECT region_id FROM _rq_parts WHERE ({_SOUND_SHADES}) IS NOT true",
    "regions with a malformed texture": f"""SELECT region_id FROM _rq_parts
        WHERE [list_count(texture.mcm), list_count(texture.cues)] IS DISTINCT FROM [{MCM_SIZE}, {CUES}]""",
    "images with a malformed graph": "SELECT image_id FROM images WHERE try(_rq_sound_graph(graph)) IS NOT true",
    "images whose graph names a region that is gone": """SELECT DISTINCT image_id
        FROM (SELECT image_id, unnest(graph.nodes).label AS label FROM images) ANTI JOIN regions USING (image_id, label)""",
    "images with an edge to no region of theirs": """SELECT DISTINCT image_id FROM (
        SELECT image_id, unnest([src, dst]) AS region_id FROM edges) ANTI JOIN regions USING (image_id, region_id)""",
    "images with an edge to a region that is gone": f"""SELECT DISTINCT image_id
        FROM (FROM main.edges WHERE {TOUCHING}) e ANTI JOIN regions r ON r.region_id = e.dst""",
    "images with an edge that has no converse, or is stored twice": """SELECT DISTINCT image_id FROM edges
        GROUP BY image_id, least(src, dst), greatest(src, dst) HAVING count(*) != 2 OR count(DISTINCT src) != 2""",
    "regions whose neighbours are not their edges": """SELECT region_id FROM regions LEFT JOIN (
        SELECT edges.src, list_sort(list(regions.label)) AS touched FROM edges JOIN regions ON regions.region_id = edges.dst GROUP BY 1
    ) own ON own.src = region_id WHERE neighbors != coalesce(own.touched, [])""",
    "objects with the id of a region": "SELECT region_id FROM _rq_objects SEMI JOIN regions USING (region_id)",
    "images whose objects share a label, or have a region's": f"""SELECT image_id FROM _rq_objects GROUP BY image_id
        HAVING count(DISTINCT label) < count(*) OR min(label) < {OBJECT_LABELS}""",
    "objects with a malformed mask": f"SELECT region_id FROM _rq_objects WHERE ({_SOUND_MASK}) IS NOT true",
    "objects whose geometry is not their mask's": """SELECT region_id
        FROM (SELECT region_id, image_id, area, xmin, ymax, object_mask AS m FROM _rq_objects) o
        JOIN (SELECT image_id, width, height FROM images) USING (image_id)
        WHERE greatest(abs(area - m.pixels / width / height), abs(xmin - m.x / width), abs(ymax - (m.y + m.height) / height)) > 1e-6""",
    "paths with two errors": "SELECT path FROM ingest_errors GROUP BY path HAVING count(*) > 1",
}


def _sketches(connection: DuckDBPyConnection) -> Iterator[int]:
    from .recount import wrong_summaries

    return wrong_summaries(connection, _SOUND_SHADES)


def _previews(connection: DuckDBPyConnection) -> Iterator[int]:
    from .recount import wrong_previews

    return wrong_previews(connection)


def _macros(connection: DuckDBPyConnection) -> Iterator[str]:
    if (layout := stored_format(connection)) and layout.macro_version != scripts.MACRO_VERSION:
        return  # They are another release's, and all are renewed when the library is next opened for writing.
    stored = connection.execute("SELECT function_name FROM duckdb_functions() WHERE database_name = current_database()")
    yield from sorted(set(map(layout.name if layout else str, our_macros())) - {name for (name,) in stored.fetchall()})


def _settings(connection: DuckDBPyConnection) -> Iterator[str]:
    try:
        stored = stored_settings(connection)
        Settings(**stored)
    except (TypeError, ValueError) as error:
        yield str(error)
    else:
        if not stored and scalar(connection, "SELECT EXISTS (FROM images)"):
            yield "there are none"


def _embeddings(connection: DuckDBPyConnection, table: Table, column: str) -> Iterator[int]:
    layout = Layout.of(connection)
    source = layout.regions_and_objects.source if table == REGIONS else table
    rows = f"SELECT {table.key} AS id, {layout.column(column)} AS found FROM {source}"
    unsound = f"""SELECT id FROM ({rows}) WHERE found IS NOT NULL AND (
            found.model IN (SELECT model FROM {layout.table("meaning_model")}) AND list_count(found.vector) = len(found.vector)
            AND len(found.vector) = (SELECT mode(len(found.vector)) FROM ({rows}))
        ) IS NOT true ORDER BY 1"""
    return (place for (place,) in connection.execute(unsound).fetchall())


def _tags(connection: DuckDBPyConnection) -> Iterator[str]:
    layout = Layout.of(connection)
    known = (
        f"SELECT image_id, region_id FROM {layout.regions_and_objects.rows} UNION ALL SELECT image_id, NULL FROM images"
    )
    stray = f"""SELECT DISTINCT tag FROM {layout.table("region_tags")} t ANTI JOIN ({known}) k
        ON t.image_id = k.image_id AND t.region_id IS NOT DISTINCT FROM k.region_id ORDER BY 1"""
    return (tag for (tag,) in connection.execute(stray).fetchall())


def _ratings(connection: DuckDBPyConnection) -> Iterator[int]:
    wrong = f"SELECT image_id FROM images WHERE ({Layout.of(connection).column('xmp')}).rating NOT BETWEEN -1 AND 5 ORDER BY 1"
    return (image_id for (image_id,) in connection.execute(wrong).fetchall())


_SCANS: dict[str, Callable[[DuckDBPyConnection], Iterator[object]]] = {
    "tags on no image or region": _tags,
    "images whose rating is not from -1 to 5": _ratings,
    "regions whose embedding is malformed, or of another model": partial(_embeddings, table=REGIONS, column="meaning"),
    "images whose embedding is malformed, or of another model": partial(
        _embeddings, table=IMAGES, column="scene_meaning"
    ),
    "regions whose self term or sketch does not match their shades": _sketches,
    "images whose previews are damaged or do not match their regions": _previews,
    "missing macros": _macros,
    "faults in the settings": _settings,
}


def _tables(connection: DuckDBPyConnection) -> str:
    """For the invariants, `edges` is without those between tiles, and those that are retired."""
    layout = Layout.of(connection)
    seams = f"SELECT region_id AS src, unnest(({layout.column('tile_frame')}).touching) AS dst FROM regions"
    return f"""WITH edges AS NOT MATERIALIZED (FROM main.edges ANTI JOIN ({seams}) USING (src, dst) WHERE {TOUCHING}),
        _rq_objects AS NOT MATERIALIZED (FROM {layout.objects.rows}),
        _rq_parts AS NOT MATERIALIZED (FROM {layout.regions_and_objects.rows})"""


def problems(connection: DuckDBPyConnection) -> list[str]:
    """A line for each invariant that does not hold."""
    lines = []
    for name in (*INVARIANTS, *_SCANS):
        try:
            if name in _SCANS:
                places = list(_SCANS[name](connection))
            else:
                places = [
                    place
                    for (place,) in connection.execute(
                        f"{_tables(connection)} FROM ({INVARIANTS[name]}) ORDER BY 1"
                    ).fetchall()
                ]
        except (duckdb.Error, OSError) as error:
            if was_interrupted(error):
                raise
            lines.append(f"cannot look for {name}: {one_line(error)}")
            continue
        if places:
            lines.append(f"{name} ({len(places):,}): {', '.join(map(str, places[:5]))}{', …' * (len(places) > 5)}")
    return lines
