"""Which stored regions a file is to keep, if it still shows them.

A photo keeps its own through an edit. A rescan cuts anew, since it is to mend the regions too, and so does a raster that has
changed, which may show another year. But neither does where a user has written on a region.
"""

from functools import cached_property

from duckdb import DuckDBPyConnection

from ..storage.aside import paths_aside
from ..storage.statements import among
from ..storage.writings import writings
from .changes import Stored
from .cuts import PHOTO, Corner, Cut, stored_images, with_previews
from .files import Entry
from .jobs import TILES_ALONE, Tiles


class KeptCuts:
    def __init__(self, connection: DuckDBPyConnection, stored: dict[str, Stored], rescan: bool) -> None:
        self._connection, self._stored, self._rescan = connection, stored, rescan

    def of(self, entry: Entry, tiles: Tiles | None) -> dict[Corner, Cut]:
        """For a job on a whole file, or on some of its tiles."""
        if entry.path not in self._stored or entry.mask is not None or (self._rescan and not self._written):
            return {}
        is_unchanged = self._stored[entry.path].matches(entry)
        # A file that is as it was before a crop has the regions that it had then.
        before = None if is_unchanged else self._paths_aside.get(entry.content_hash)
        cuts = {
            corner: cut._replace(is_same_file=is_unchanged or bool(before))
            for (_, corner), cut in stored_images(self._connection, [before or entry.path]).items()
            if cut.image_id in self._written or (corner == PHOTO and not self._rescan)
        }
        corners = cuts.keys() & {window[:2] for window in tiles.windows} if tiles else cuts.keys()
        if not tiles and entry.blob is None and len(corners) > TILES_ALONE:
            return {}  # This job only shares the tiles out.
        found = with_previews(self._connection, map(cuts.__getitem__, corners))
        return {corner: found[cuts[corner].image_id] for corner in corners}

    @cached_property
    def _paths_aside(self) -> dict[str | None, str]:
        """By content, for photos."""
        aside = stored_images(self._connection, paths_aside(self._connection))
        return {cut.content_hash: path for (path, corner), cut in aside.items() if corner == PHOTO}

    @cached_property
    def _written(self) -> set[int]:
        """The images with a region that is written on."""
        regions = list(writings(self._connection).regions)
        found = self._connection.execute(f"SELECT image_id FROM regions WHERE {among('region_id', regions)}")
        return {image_id for (image_id,) in found.fetchall()}
