"""Images that several of the libraries hold. As in a merge, the first one's rows stand for the others', which are hidden.

`HIDDEN_IMAGES` and `HIDDEN_REGIONS` have (old_id, new_id) for each hidden row. `new_id` is NULL where the first has no such row.
"""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from ..errors import LibraryError
from ..exchange.ids import SAME_REGION, SAME_TILE
from ..format.joined import HIDDEN_IMAGES, HIDDEN_REGIONS, SPAN
from .sources import Source


def _all(sources: Sequence[Source], table: str, columns: str, *ids: str) -> str:
    return "({})".format(
        " UNION ALL ".join(
            f"SELECT {', '.join(f'{name} + {each.offset}::BIGINT AS {name}' for name in ids)}, {columns} FROM {each.stored(table)}"
            for each in sources
        )
    )


def find_overlap(connection: DuckDBPyConnection, sources: Sequence[Source]) -> set[int]:
    """Gives the numbers of the libraries that have hidden rows."""
    images = _all(
        sources, "images", "path, tile_x, tile_y, width, height, content_hash, mask_hash, side_hash", "image_id"
    )
    shared = f"""SELECT path, min(image_id) // {SPAN} AS first FROM {images}
        GROUP BY path HAVING max(image_id) // {SPAN} > first"""
    connection.execute(
        f"""CREATE TEMP TABLE _rq_shared AS FROM {images} JOIN ({shared}) USING (path);
        CREATE TABLE {HIDDEN_IMAGES} AS SELECT there.image_id AS old_id, here.image_id AS new_id
        FROM (FROM _rq_shared WHERE image_id // {SPAN} > first) there
        LEFT JOIN (FROM _rq_shared WHERE image_id // {SPAN} = first) here ON {SAME_TILE};
        CREATE TABLE {HIDDEN_REGIONS} (old_id BIGINT, new_id BIGINT)"""
    )
    later = {
        number for (number,) in connection.execute(f"SELECT DISTINCT old_id // {SPAN} FROM {HIDDEN_IMAGES}").fetchall()
    }
    if later:
        _refuse_other_images(connection, sources)
        _match_regions(connection, sources)
        _refuse_more_objects(connection, sources)
    return later


def _refuse_other_images(connection: DuckDBPyConnection, sources: Sequence[Source]) -> None:
    files = f"""(SELECT DISTINCT path, first, image_id // {SPAN} AS number, [content_hash, mask_hash, side_hash] AS content
        FROM _rq_shared)"""
    for path, first, later in connection.execute(
        f"""SELECT path, a.number, b.number FROM {files} a JOIN {files} b USING (path)
        WHERE a.number = a.first AND b.number > a.number AND a.content IS DISTINCT FROM b.content ORDER BY ALL LIMIT 1"""
    ).fetchall():
        raise LibraryError(
            f"{sources[later].source} holds another image at {path} than {sources[first].source} does: "
            "ingest that file again in both, or rename it in one"
        )


def _match_regions(connection: DuckDBPyConnection, sources: Sequence[Source]) -> None:
    for table, columns, is_same in (
        ("regions", "label, area, cx, cy, xmin, ymin, xmax, ymax", f"here.label = there.label AND {SAME_REGION}"),
        ("objects", "layer, object_mask", "here.layer = there.layer AND here.object_mask = there.object_mask"),
    ):
        rows = _all(sources, table, columns, "region_id", "image_id")
        connection.execute(
            f"""INSERT INTO {HIDDEN_REGIONS} SELECT there.region_id, min(here.region_id)
            FROM {rows} there JOIN {HIDDEN_IMAGES} ids ON ids.old_id = there.image_id
            LEFT JOIN {rows} here ON here.image_id = ids.new_id AND {is_same} GROUP BY there.region_id"""
        )


def _refuse_more_objects(connection: DuckDBPyConnection, sources: Sequence[Source]) -> None:
    """A merge would move them to the first one's image, under new labels, and relate them anew. No view can."""
    objects = _all(sources, "objects", "layer, as_given.by_hand", "region_id", "image_id")
    covered = _all(sources, "layer_images", "layer", "image_id")
    for path, layer, first, later in connection.execute(
        f"""SELECT path, layer, first, image_id // {SPAN} FROM {objects} there JOIN _rq_shared USING (image_id)
        JOIN {HIDDEN_IMAGES} ids ON ids.old_id = image_id
        SEMI JOIN (FROM {HIDDEN_REGIONS} WHERE new_id IS NULL) lost ON lost.old_id = region_id
        WHERE by_hand OR NOT EXISTS (FROM {covered} here WHERE here.image_id = ids.new_id AND here.layer = there.layer)
        ORDER BY ALL LIMIT 1"""
    ).fetchall():
        raise LibraryError(
            f"{sources[later].source} has objects of the layer {layer!r} on {path}, which {sources[first].source} "
            "holds without them: name that library first, or merge the two"
        )
