"""A JPEG or PNG that has a place, and that the library holds as a photo."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from ..storage.writings import writings
from ..udfs.imaging.side_files import is_placed_photo, siblings_of
from ..udfs.names import text_to_path
from .files import Listing
from .stored_files import Stored

_STAYS = "has a place, but stays a photo, since it has objects or what you wrote. A new library reads it as a raster"


def keep_photos(connection: DuckDBPyConnection, listing: Listing, stored: Mapping[str, Stored]) -> dict[str, str]:
    """Tiles could not take over its regions and objects, so one that has any to lose stays a photo. Gives warnings."""
    placed = [
        entry
        for path, entry in listing.entries.items()
        if entry.side_hash
        and not (entry.band_files or (path in stored and stored[path].is_raster))
        and is_placed_photo(text_to_path(path), siblings_of(entry.virtual or path))
    ]
    if not placed:
        return {}
    with_objects = f"SELECT list(DISTINCT image_id) FROM {Layout.of(connection).objects.rows}"
    valued = {*writings(connection).images, *(scalar(connection, with_objects) or ())}
    photos = {path: row for path, row in stored.items() if not row.is_raster and row.first_id in valued}
    sizes = {entry.file_size for entry in placed}
    moved = {
        row.content_hash for path, row in photos.items() if row.file_size in sizes and listing.absences.is_gone(path)
    }
    kept = [each for each in placed if each.path in photos or (moved and each.content() and each.content_hash in moved)]
    for entry in kept:
        entry.read_as(is_photo=True)
    return {entry.path: _STAYS for entry in kept}
