"""How a stored image is cut into regions. Workers get these, and need no DuckDB for that."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from ..udfs.values import Analysis, Corner, Window


class Cut(NamedTuple):
    """A stored image. `is_same_file` says that its file's bytes have not changed."""

    image_id: int
    content_hash: str
    tile_x: int | None
    tile_y: int | None
    width: int
    height: int
    crs: str | None
    transform: Sequence[float] | None
    taken_at: datetime | None
    thumbnail: bytes = b""
    label_map: bytes = b""
    is_same_file: bool = False

    @property
    def corner(self) -> Corner:
        return self.tile_x, self.tile_y

    @property
    def window(self) -> Window:
        return Window(self.tile_x or 0, self.tile_y or 0, self.width, self.height)

    def lies_as(self, new: Analysis) -> bool:
        """Whether they have the same place on the ground, or none."""
        return list(self.transform or ()) == list(new.image.get("transform") or ())


def corner_of(analysis: Analysis) -> Corner:
    return analysis.image.get("tile_x"), analysis.image.get("tile_y")
