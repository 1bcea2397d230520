"""Which stored regions a file is to keep, if it still shows them.

A photo keeps its own through an edit. A rescan cuts anew, since it is to mend the regions too, and so does a raster that has
changed, which may show another year. But neither does where a user has written on a region.
"""

from collections import defaultdict
from functools import cached_property, lru_cache

from duckdb import DuckDBPyConnection

from ..db.statements import among, scalar
from ..format.layout import Layout
from ..storage.aside import is_aside
from ..storage.writings import Writings, writings
from ..udfs.values import PHOTO, Corner
from .cuts import Cut
from .entry import Entry
from .grid import Grid
from .jobs import TILES_ALONE, Held, Tiles
from .stored_cuts import cuts_of_file, with_previews
from .stored_files import Stored

# The busiest of so many tiles stands for a raster.
_WITNESSES = 16


class KeptCuts:
    def __init__(self, connection: DuckDBPyConnection, stored: dict[str, Stored], rescan: bool) -> None:
        self._connection, self._stored, self._rescan = connection, stored, rescan
        # A large raster's rows change while its last jobs are still to be made.
        self._file = lru_cache(2)(lambda path, row: cuts_of_file(connection, path, row))

    def of(self, entry: Entry, tiles: Tiles | None) -> tuple[Held, Held]:
        """`Job.stored` and `Job.restored`, for a job on a whole file or on some of its tiles."""
        row, cells = self._stored.get(entry.path), tiles.cells if tiles else []
        if row and row.matches(entry):
            return self._held(entry, entry.path, {cell.former for cell in cells}, is_same_file=True), Held()
        stored = self._held(entry, entry.path, {cell.former for cell in cells}, is_same_file=False) if row else Held()
        if aside := self._aside_like(entry):
            return stored, self._held(entry, aside, {cell.window[:2] for cell in cells}, is_same_file=True)
        return stored, Held()

    def _held(self, entry: Entry, path: str, corners: set[Corner], is_same_file: bool) -> Held:
        """`corners` are those of a run of tiles. There are none for a whole file."""
        if self._rescan and not self._holding_their_ground:
            return Held()
        cuts = self._file(path, self._stored[path])
        grid = None if corners else self._grid(cuts)
        is_shared_out = not corners and entry.blob is None and len(cuts) > TILES_ALONE
        if entry.mask is not None or is_shared_out:
            return Held(grid=grid)
        kept = [
            cut._replace(is_same_file=is_same_file)
            for cut in map(cuts.__getitem__, corners & cuts.keys() if corners else cuts)
            if (cut.corner == PHOTO and not self._rescan) or cut.image_id in self._with_written_regions
        ]
        return Held({cut.corner: cut for cut in with_previews(self._connection, kept).values()}, grid)

    def _grid(self, cuts: dict[Corner, Cut]) -> Grid | None:
        if PHOTO in cuts or self._holding_their_ground.isdisjoint(cut.image_id for cut in cuts.values()):
            return None
        some = list(cuts.values())[:: len(cuts) // _WITNESSES + 1]
        witness = max(with_previews(self._connection, some).values(), key=lambda cut: len(cut.thumbnail))
        return Grid.of([cut.window for cut in cuts.values()], witness)

    def _aside_like(self, entry: Entry) -> str | None:
        """The path of what was set aside from a file of the same bytes. Stacks or VRTs may differ in their parts alone."""
        by_content = self._aside.get(entry.file_size)
        paths = by_content.get(entry.content_hash, []) if by_content and entry.content() else []
        paths = [path for path in paths if path in self._stored]
        # Parts that were restored with new times have another hash, so any may be the one.
        return min(paths, key=lambda path: self._stored[path].side_hash != entry.side_hash, default=None)

    @cached_property
    def _aside(self) -> dict[int, dict[str | None, list[str]]]:
        """Paths by size, so that other files need no hash yet, and by content."""
        found: dict[int, dict[str | None, list[str]]] = defaultdict(dict)
        for path, row in self._stored.items():
            if row.missing and is_aside(path):
                found[row.file_size].setdefault(row.content_hash, []).append(path)
        return found

    @cached_property
    def _writings(self) -> Writings:
        return writings(self._connection)

    @cached_property
    def _holding_their_ground(self) -> set[int]:
        """The images that are written on, or that have objects."""
        with_objects = f"SELECT list(DISTINCT image_id) FROM {Layout.of(self._connection).objects.rows}"
        return {*self._writings.images, *(scalar(self._connection, with_objects) or ())}

    @cached_property
    def _with_written_regions(self) -> set[int]:
        regions = among("region_id", list(self._writings.regions))
        found = self._connection.execute(f"SELECT image_id FROM regions WHERE {regions}")
        return {image_id for (image_id,) in found.fetchall()}
