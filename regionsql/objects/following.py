"""Objects follow their picture through an edit. The caller holds the transaction."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import Stage, holding_most, tiles_of_file
from ..storage.aside import move_regions
from ..storage.stored_objects import as_found
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window
from . import rows
from .layers import OUTDATED
from .relations import changing

# An object is gone when less than this share of it is left.
_LEAST_LEFT = 0.2
# In pixels: an edit that moves no corner further has moved nothing.
_UNMOVED = 0.5


class Move(NamedTuple):
    """An object, and its mask in the new picture. That is the same one if nothing has moved, and None if it is gone."""

    row: Row
    mask: Mask | None


class Placing(NamedTuple):
    """How a picture or a tile has moved. `to_old` leads from its new pixels to its old, and `frame` is all of its new file."""

    to_old: np.ndarray
    own: Window
    frame: Window

    def moved(self, mask: Mask) -> Mask | None:
        if np.abs((self.to_old - np.eye(3)) * [self.own.width, self.own.height, 1]).sum(axis=1).max() < _UNMOVED:
            after = mask if mask.box.within(self.frame) == mask.box else mask.within(self.frame)
        else:
            after = mask.warped(self.to_old, self.frame)
        return after if self.is_enough(after.area, mask) else self._thickened(mask)

    def is_enough(self, left: int, mask: Mask) -> bool:
        """Whether so many new pixels still stand for an old mask."""
        return bool(left * abs(np.linalg.det(self.to_old)) >= _LEAST_LEFT * mask.area)

    def _thickened(self, mask: Mask) -> Mask | None:
        """What a smaller picture has of a speck or a thin line, which may fall between its pixels."""
        scale = min(1, 1 / float(np.linalg.norm(self.to_old[:2, :2], 2)))
        small = mask.covering(scale)
        placing = self._replace(to_old=np.diag([scale, scale, 1]) @ self.to_old)
        after = small.warped(placing.to_old, self.frame)
        return after if placing.is_enough(after.area, small) else None


def hand_over(connection: DuckDBPyConnection, region_ids: list[int], image_id: int) -> None:
    """To another image, with their tags."""
    objects, labels = Layout.of(connection).name("objects"), rows.free_labels(connection, [image_id])[image_id]
    for region_id in region_ids:
        connection.execute(f"UPDATE {objects} SET label = {next(labels)} WHERE region_id = {region_id}")
    move_regions(connection, region_ids, image_id)


def follow(
    connection: DuckDBPyConnection,
    by_image: dict[int, list[Move]],
    retouched: Collection[int],
    widened: Collection[int],
) -> None:
    """Call this once the new pictures are stored. Detectors are to look again at the `retouched` and the `widened`.

    The latter may show more of a thing than before, as any edited tile may.
    """
    if not by_image:
        return
    by_image = _in_their_tiles(connection, by_image)
    covered, layers = map(Layout.of(connection).name, ("layer_images", "object_layers"))
    with changing(connection, list(by_image)):
        for image_id, own in by_image.items():
            rows.revise(connection, described_anew(connection, image_id, own))
    of_detectors = f"layer IN (SELECT layer FROM {layers} WHERE detector IS NOT NULL)"
    connection.execute(
        f"UPDATE {covered} SET source = '{OUTDATED}' WHERE {of_detectors} AND source IS NOT NULL AND {among('image_id', list(retouched))}"
    )
    # One tile's look may have found part of another's object. An outdated tile may hold another detector's, which must not grow.
    paths = f"SELECT path FROM images WHERE {among('image_id', list(widened))}"
    connection.execute(
        f"""UPDATE {covered} own SET source = NULL FROM (SELECT image_id, tile_x FROM images WHERE path IN ({paths})) edited
        WHERE own.image_id = edited.image_id AND {of_detectors} AND (edited.tile_x IS NULL OR source != '{OUTDATED}')"""
    )


def _in_their_tiles(connection: DuckDBPyConnection, by_image: dict[int, list[Move]]) -> dict[int, list[Move]]:
    """One that no longer meets its tile goes to the one that holds most of it."""
    placed: dict[int, list[Move]] = defaultdict(list, {image_id: [] for image_id in by_image})
    for image_id, own in by_image.items():
        image = stored_image(connection, image_id)
        for row, mask in own:
            home = image_id
            if mask and not mask.within(Window(0, 0, image["width"], image["height"])):
                places = tiles_of_file(connection, image_id, image, mask.box)
                if (other := holding_most(mask, places)) is not None:
                    home, mask = other, mask.moved(-places[other].x, -places[other].y)
                    hand_over(connection, [row["region_id"]], home)
            placed[home].append(Move(row, mask))
    return placed


def described_anew(connection: DuckDBPyConnection, image_id: int, own: list[Move]) -> list[Row]:
    if not (left := [(row, mask) for row, mask in own if mask]):
        return []
    stage = Stage.of(connection, image_id, Window.around(mask.box for _, mask in left), lenient=True)
    moved = (as_found(row) if mask is row["mask"] else as_found(row).with_mask(mask) for row, mask in left)
    return [rows.described(stage, each) for each in moved]
