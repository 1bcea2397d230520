"""Giving a new raster's regions their seams before they are stored. DuckDB would have to write each row again to add them."""

from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING

from ..ground.surfaces import Tile, surface_id
from ..storage.rows import Numbered
from ..udfs.records import joined

if TYPE_CHECKING:
    from ..ground.seams import Seams, Side


class Framing:
    """It takes each raster for a surface of its own. `stitch` mends those that turn out to adjoin others."""

    def __init__(self, revised: Collection[str]) -> None:
        self._revised = revised
        # The raster that is under way, and those of its tiles that wait for their neighbours, by id.
        self._path, self._surface = "", 0
        self._seams: Seams | None = None
        self._held: dict[int, Numbered] = {}

    def passed(self, images: Iterable[Numbered]) -> Iterator[Numbered]:
        """In their order, but a tile only once the next row has come."""
        for each in images:
            if each.image["path"] != self._path:
                yield from self.rest()
            if each.image.get("tile_x") is None or each.is_revised or each.image["path"] in self._revised:
                yield each
            else:
                yield from map(self._framed, self._add(each))

    def rest(self) -> Iterator[Numbered]:
        waiting, self._seams, self._path = self._seams.waiting if self._seams else [], None, ""
        for side in waiting:
            is_alone = len(waiting) == 1 and surface_id([side.tile]) == self._surface
            yield self._held.pop(side.tile.image_id) if is_alone else self._framed(side)

    def _add(self, new: Numbered) -> list["Side"]:
        from ..ground.seams import Seams, Side

        tile = Tile(*(new.image[name] for name in ("image_id", "tile_x", "tile_y", "width", "height")))
        if not self._seams:
            self._path, self._surface, self._seams = new.image["path"], surface_id([tile]), Seams()
        self._held[tile.image_id] = new
        return self._seams.add(Side(tile, new.previews["label_map"], new.regions))

    def _framed(self, side: "Side") -> Numbered:
        held, (frame, edges) = self._held.pop(side.tile.image_id), side.finished(self._surface)
        return held._replace(regions=held.regions | {"tile_frame": frame}, edges=joined([held.edges, *edges]))
