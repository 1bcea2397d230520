"""What a revision does with the objects of its images. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from ..objects import rows
from ..objects.following import Move, Placing, follow, hand_over
from ..objects.layers import MOVED_FROM, mark, record_move
from ..pixels.originals import raster_size
from ..storage.settings import stored_settings
from ..storage.stored_objects import GIVEN, in_images, stored_objects
from ..udfs.objects.mask import Mask
from ..udfs.values import PHOTO, Analysis, Row, Window
from .cuts import Cut
from .sameness import Hashes

if TYPE_CHECKING:
    from ..udfs.likeness.edits import Edit

# In fractions of the old picture: an edit that reaches no further beyond it shows nothing new.
_SAME_FRAME = 0.005
_CORNERS = np.array([[0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 1]])


class _KeptTile(NamedTuple):
    """`before` and `after` are its windows in the old raster and in the new."""

    image_id: int
    before: Window
    after: Window
    placing: Placing


class ObjectsInEdits:
    """They move last, since describing one may take the new pixels of any tile."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._covered = connection, set[int]()
        self._hashes: dict[int, Hashes] = {}
        # Where more of a thing may show now, and where else the pixels have changed.
        self._widened, self._retouched = set[int](), set[int]()
        self._moves: dict[int, list[Move]] = defaultdict(list)
        # By path.
        self._sizes: dict[str, tuple[int, int] | None] = {}
        self._kept_tiles: dict[str, list[_KeptTile]] = defaultdict(list)

    def begin(self, hashes: dict[int, Hashes]) -> None:
        """`hashes` are those of the stored images, by id."""
        self._hashes, layout, chosen = hashes, Layout.of(self._connection), in_images(list(hashes))
        both = (f"SELECT image_id FROM {layout.name(table)} WHERE {chosen}" for table in ("objects", "layer_images"))
        self._covered = set(scalar(self._connection, f"SELECT list(image_id) FROM ({' UNION '.join(both)})") or ())

    def moves(self, file: Row, cut: Cut, edit: "Edit", new: Analysis) -> list[Move]:
        if cut.image_id not in self._covered:
            return []
        placing = self._placing(file, cut, edit, new)

        def moved(mask: Mask) -> Mask | None:
            after = placing.moved(mask)
            seen = after and after.within(placing.own)
            return None if seen and edit.has_repainted(seen.sampled(placing.own, edit.off_color.shape)) else after

        return [Move(row, moved(row["mask"])) for row in self._objects_of(cut)]

    def _objects_of(self, cut: Cut) -> list[Row]:
        return stored_objects(self._connection, in_images([cut.image_id]), *GIVEN)

    def _placing(self, file: Row, cut: Cut, edit: "Edit", new: Analysis) -> Placing:
        own = Window(0, 0, new.image["width"], new.image["height"])
        to_old = _in_pixels(cut, edit, new)
        size = None if new.image.get("tile_x") is None else self._raster_size(file | new.image)
        return Placing(to_old, own, Window(-new.image["tile_x"], -new.image["tile_y"], *size) if size else own)

    def _raster_size(self, file: Row) -> tuple[int, int] | None:
        """Its other tiles may be still to come."""
        if file["path"] not in self._sizes:
            self._sizes[file["path"]] = raster_size(file, stored_settings(self._connection))
        return self._sizes[file["path"]]

    def carry(self, file: Row, cut: Cut, edit: "Edit", new: Analysis, moves: list[Move], lost: Collection[int]) -> None:
        """The image keeps its id, and all its objects but the `lost`."""
        if cut.corner != PHOTO and self._covered:
            placing = self._placing(file, cut, edit, new)
            after = placing.own.moved(new.image["tile_x"], new.image["tile_y"])
            self._kept_tiles[file["path"]].append(_KeptTile(cut.image_id, cut.window, after, placing))
        if cut.image_id in self._covered:
            rows.delete(self._connection, list(lost))
            self._moves[cut.image_id] += moves
            is_new_raster = cut.corner != PHOTO and not self._hashes[cut.image_id].has_same_pixels(file | new.image)
            if is_new_raster or cut.thumbnail != new.previews["thumbnail"]:
                is_wider = cut.corner != PHOTO or np.abs((edit.to_old @ _CORNERS)[:2] - 0.5).max() > 0.5 + _SAME_FRAME
                (self._widened if is_wider else self._retouched).add(cut.image_id)
            is_shifted = cut.corner != PHOTO and cut.corner != (new.image["tile_x"], new.image["tile_y"])
            if is_shifted or any(move.mask is not move.row["mask"] for move in moves):
                before = self._hashes[cut.image_id].of_pixels(file | new.image)
                mark(self._connection, in_images([cut.image_id]), MOVED_FROM, before)
            if not np.allclose(to_old := _in_files(cut, edit, new), np.eye(3)):
                record_move(self._connection, cut.image_id, to_old)

    def rescue(self, path: str, cut: Cut) -> bool:
        """From a tile that goes: the objects that live on in tiles which stay. Gives whether there were any."""
        tiles, saved = self._kept_tiles.get(path), []
        if not tiles or cut.image_id not in self._covered:
            return False
        nearest = min(tiles, key=lambda tile: max(Window.around([tile.before, cut.window])[2:]))
        staying = [tile.after.moved(-nearest.after.x, -nearest.after.y) for tile in tiles]
        for row in self._objects_of(cut):
            mask = nearest.placing.moved(
                row["mask"].moved(cut.window.x - nearest.before.x, cut.window.y - nearest.before.y)
            )
            if mask and nearest.placing.is_enough(
                sum(mask.within(each).area for each in staying if each.meets(mask.box)), row["mask"]
            ):
                saved.append(Move(row, mask))
        self.take_over(saved, nearest.image_id)
        return bool(saved)

    def left_for(self, image_id: int) -> None:
        """Some may have been set aside in this image, and they no longer meet what they did."""
        if self._covered:
            self._moves.setdefault(image_id, [])

    def take_over(self, moves: list[Move], image_id: int) -> None:
        """From an image that goes."""
        if moves:
            hand_over(self._connection, [move.row["region_id"] for move in moves], image_id)
            self._moves[image_id] += moves

    def finish(self) -> None:
        follow(self._connection, self._moves, self._retouched, self._widened)


def _in_pixels(cut: Cut, edit: "Edit", new: Analysis) -> np.ndarray:
    """From an image's new pixels to its old."""
    return (
        np.diag([cut.width, cut.height, 1])
        @ edit.to_old
        @ np.diag([1 / new.image["width"], 1 / new.image["height"], 1])
    )


def _in_files(cut: Cut, edit: "Edit", new: Analysis) -> np.ndarray:
    """The same for its whole file, of which it may be a tile."""
    before, after = np.eye(3), np.eye(3)
    if cut.corner != PHOTO:
        before[:2, 2], after[:2, 2] = cut.corner, (new.image["tile_x"], new.image["tile_y"])
    return before @ _in_pixels(cut, edit, new) @ np.linalg.inv(after)
