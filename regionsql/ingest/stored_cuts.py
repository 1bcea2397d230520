"""Reading from the library how the images of some files are cut into regions."""

from collections import defaultdict
from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from ..storage.stored_objects import in_images
from ..udfs.values import Corner
from .cuts import Cut
from .stored_files import Stored

# The columns of `images` that a `Cut` starts with.
CUT_COLUMNS = "image_id, content_hash, tile_x, tile_y, width, height, crs, transform, taken_at"


def stored_images(connection: DuckDBPyConnection, paths: list[str]) -> dict[tuple[str, Corner], Cut]:
    """They have no previews yet, since a large raster's would fill the memory."""
    found = f"SELECT path, {CUT_COLUMNS} FROM images WHERE path IN (SELECT unnest(?)) ORDER BY image_id"
    rows = connection.execute(found, [paths]).fetchall() if paths else []
    return {(path, (cut := Cut(*rest)).corner): cut for path, *rest in rows}


def cuts_of_file(connection: DuckDBPyConnection, path: str, row: Stored) -> dict[Corner, Cut]:
    """The same for one file, without a scan."""
    found = f"SELECT {CUT_COLUMNS} FROM images WHERE image_id BETWEEN {row.first_id} AND {row.last_id} AND path = ?"
    return {cut.corner: cut for cut in (Cut(*each) for each in connection.execute(found, [path]).fetchall())}


def with_previews(connection: DuckDBPyConnection, cuts: Iterable[Cut]) -> dict[int, Cut]:
    """By id."""
    found = {cut.image_id: cut for cut in cuts}
    for image_id, thumbnail, label_map in _rows(connection, "thumbnail, label_map FROM previews", list(found)):
        found[image_id] = found[image_id]._replace(thumbnail=thumbnail, label_map=label_map)
    return found


def region_ids(connection: DuckDBPyConnection, image_ids: list[int]) -> dict[int, dict[int, int]]:
    """By image and by label."""
    found: dict[int, dict[int, int]] = defaultdict(dict)
    for image_id, label, region_id in _rows(connection, "label, region_id FROM regions", image_ids):
        found[image_id][label] = region_id
    return found


def _rows(connection: DuckDBPyConnection, columns: str, ids: list[int]) -> list[tuple]:
    if not ids:
        return []
    return connection.execute(f"SELECT image_id, {columns} WHERE {in_images(ids)}").fetchall()
