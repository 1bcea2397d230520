"""Objects follow their picture through an edit. The caller holds the transaction."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.layout import Layout
from ..pixels.stage import Stage
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window
from . import rows
from .relations import changing
from .stored import GIVEN, as_found, in_images, stored_objects

if TYPE_CHECKING:
    from ..udfs.likeness.edits import Edit

# An object is gone when less than this share of it is left.
_LEAST_LEFT = 0.2
# In pixels: an edit that moves no corner further has moved nothing.
_UNMOVED = 0.5


class Move(NamedTuple):
    """An object, and its mask in the new picture. That is the same one if nothing has moved, and None if it is gone."""

    row: Row
    mask: Mask | None


def moves(
    connection: DuckDBPyConnection, image_id: int, edit: "Edit", old: Window, new: Window, is_tile: bool
) -> list[Move]:
    """Of an image's objects. `old` and `new` are its frames before the edit and after."""
    to_old = np.diag([old.width, old.height, 1]) @ edit.to_old @ np.diag([1 / new.width, 1 / new.height, 1])
    is_unmoved = np.abs((to_old - np.eye(3)) * [new.width, new.height, 1]).sum(axis=1).max() < _UNMOVED
    # A tile's objects may reach into its neighbours, and the ends of the raster are not known yet. But they must meet it.
    frame = new.grown(2**30) if is_tile else new

    def moved(mask: Mask) -> Mask | None:
        after = mask if is_unmoved else mask.warped(to_old, frame) or _speck(mask, to_old).within(frame)
        if not after.within(new) or after.area * abs(np.linalg.det(to_old)) < _LEAST_LEFT * mask.area:
            return None
        return None if edit.has_repainted(after.within(new).sampled(new, edit.off_color.shape)) else after

    return [Move(row, moved(row["mask"])) for row in stored_objects(connection, in_images([image_id]), *GIVEN)]


def _speck(mask: Mask, to_old: np.ndarray) -> Mask:
    """What a smaller picture has of an object that falls between its pixels."""
    x, y, _ = np.floor(np.linalg.solve(to_old, [mask.x + mask.width / 2, mask.y + mask.height / 2, 1]))
    return Mask.filling(Window(int(x), int(y), 1, 1))


def follow(connection: DuckDBPyConnection, by_image: dict[int, list[Move]], retouched: Collection[int]) -> None:
    """Call this once the new pictures are stored. Detectors are to look again at those that are `retouched`."""
    if not by_image:
        return
    covered, layers = map(Layout.of(connection).name, ("layer_images", "object_layers"))
    with changing(connection, list(by_image)):
        for image_id, own in by_image.items():
            rows.revise(connection, _described_anew(connection, image_id, own))
    # One tile's look may have found part of another's object.
    connection.execute(
        f"""UPDATE {covered} SET source = NULL WHERE layer IN (SELECT layer FROM {layers} WHERE detector IS NOT NULL)
        AND image_id IN (SELECT image_id FROM images WHERE path IN (SELECT path FROM images WHERE {among("image_id", list(retouched))}))"""
    )


def _described_anew(connection: DuckDBPyConnection, image_id: int, own: list[Move]) -> list[Row]:
    masks = [move.mask for move in own if move.mask]
    if not masks:
        return []
    stage = Stage.of(connection, image_id, Window.around(mask.box for mask in masks), lenient=True)
    moved = (
        as_found(row) if mask is row["mask"] else as_found(row).with_mask(mask.within(stage.frame))
        for row, mask in own
        if mask
    )
    return [rows.described(stage, each) for each in moved]
