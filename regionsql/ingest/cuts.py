"""How the stored images of some files are cut into regions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..storage.statements import among
from ..udfs.values import Analysis

# Of a tile, in its raster.
Corner = tuple[int | None, int | None]
PHOTO: Corner = (None, None)


# The columns of `images` that a `Cut` starts with.
CUT_COLUMNS = "image_id, content_hash, transform, taken_at"


class Cut(NamedTuple):
    """A stored image. `is_same_file` says that its file's bytes have not changed."""

    image_id: int
    content_hash: str
    transform: Sequence[float] | None
    taken_at: datetime | None
    thumbnail: bytes = b""
    label_map: bytes = b""
    is_same_file: bool = False

    def lies_as(self, new: Analysis) -> bool:
        """Whether they have the same place on the ground, or none."""
        return list(self.transform or ()) == list(new.image.get("transform") or ())


def corner_of(analysis: Analysis) -> Corner:
    return analysis.image.get("tile_x"), analysis.image.get("tile_y")


def stored_images(connection: DuckDBPyConnection, paths: list[str]) -> dict[tuple[str, Corner], Cut]:
    """They have no previews yet, since a large raster's would fill the memory."""
    found = f"""SELECT path, tile_x, tile_y, {CUT_COLUMNS} FROM images
        WHERE path IN (SELECT unnest(?)) ORDER BY image_id"""
    rows = connection.execute(found, [paths]).fetchall() if paths else []
    return {(path, (x, y)): Cut(*rest) for path, x, y, *rest in rows}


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
    chosen = f"image_id BETWEEN {min(ids)} AND {max(ids)} AND {among('image_id', ids)}"
    return connection.execute(f"SELECT image_id, {columns} WHERE {chosen}").fetchall()
