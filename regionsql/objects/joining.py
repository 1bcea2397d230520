"""Storing a detector's looks at tiles, so that a thing is one object however many tiles it lies on.

A look decides what lies on its own tile, and adds to what lies in its margin. An object belongs to the first tile whose look found
it. One from an earlier run stands only as far as the tiles that this run leaves alone have seen it. So a run over all
tiles gives the masks of a first one, under the old ids.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import among, literal
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import Stage, tiles_of_file
from ..storage.stored_objects import GIVEN, as_found, stored_objects
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import PART_OF, continuations, same_things, things_of
from ..udfs.values import Row, Window
from . import rows
from .following import hand_over
from .layers import cover
from .replacing import Sighting, Tally, in_place_of

# The share of a tile's side that is looked at beyond each of its edges.
_MARGIN = 0.25
# A thing that a raster's edge once cut off is at least so much of what is seen of its whole.
_LEAST_PART = 0.25


def window_around(tile: Window, tile_size: int) -> Window:
    return tile.grown(round(_MARGIN * tile_size))


class _Earlier(NamedTuple):
    """A stored object, in the pixels of the tile that is looked at. `corner` is that of its own tile."""

    row: Row
    corner: tuple[int, int]
    mask: Mask
    # What the looks that still count have seen of it.
    standing: Mask
    # Its own tile has yet to be looked at.
    is_outdated: bool


class Joining:
    """One run over a layer. `settled` are the images that the layer has been through, and that the run leaves alone.

    Each batch of tiles is joined and then described in one transaction, within `relations.changing` of the images `involved`.
    """

    def __init__(self, connection: DuckDBPyConnection, layer: str, settled: Collection[int], tally: Tally) -> None:
        self._connection, self._layer, self._tally = connection, layer, tally
        self._settled, self._seen = frozenset(settled), set(settled)
        # The objects whose masks this run has changed, and those of them that wait to be described.
        self._reshaped, self._undescribed = set[int](), set[int]()

    def involved(self, tiles: Sequence[Sighting]) -> set[int]:
        """The images whose objects reach into these looks."""
        return {image_id for each in tiles for image_id, *_ in self._reaching(each).values()}

    def join(self, tile: Sighting, written: set[int]) -> None:
        assert tile.window
        image_id, image = tile.image.image_id, stored_image(self._connection, tile.image.image_id)
        own, earlier = Window(0, 0, image["width"], image["height"]), self._earlier(tile, image)
        seen_before = self._windows(image_id, image, tile.window, self._seen)
        masks = [Mask.from_row(row["object_mask"]) for row in tile.objects]
        pairs = continuations(masks, [each.standing for each in earlier], tile.window, seen_before)
        pairs += _found_again(masks, earlier, tile.window).items()

        new, revised, reshaped, gone = list[Row](), list[Row](), dict[int, Mask](), list[int]()
        for places, others in things_of(len(masks), pairs):
            piece = tile.objects[max(places, key=lambda place: masks[place].area)]
            if not others:
                new.append(piece | {"image_id": image_id, "layer": self._layer})
                continue
            first, *rest = sorted((earlier[at] for at in others), key=lambda each: _id(each) not in written)
            if first.row["as_given"]["by_hand"]:
                self._tally.matched += first.row["image_id"] == image_id
                continue
            rest = [each for each in rest if _id(each) not in written]
            gone += map(_id, rest)
            whole = Mask.union([masks[at] for at in places] + [each.standing.outside(own) for each in (first, *rest)])
            if first.is_outdated:
                self._tally.matched += 1
                revised.append(self._renewed(first, piece, image_id))
                if whole.area != piece["object_mask"]["pixels"]:
                    reshaped[_id(first)] = whole
            else:
                reshaped |= _changed(first, whole)

        found = {other for _, other in pairs}
        for missed in (each for at, each in enumerate(earlier) if at not in found):
            if _id(missed) in written:
                self._tally.kept += missed.row["image_id"] == image_id
            elif missed.row["image_id"] == image_id:
                gone.append(_id(missed))
            elif not missed.is_outdated:
                reshaped |= _changed(missed, missed.standing)

        rows.delete(self._connection, gone)
        rows.revise(self._connection, revised)
        rows.reshape(self._connection, reshaped)
        self._tally.count(rows.insert(self._connection, new), gone, kept=0)
        cover(self._connection, self._layer, [tile.image])
        self._seen.add(image_id)
        self._reshaped.update(reshaped)
        self._undescribed.update(reshaped)

    def describe(self) -> None:
        """What the joins have reshaped. That reads every tile under an object, so it waits for the end of a batch."""
        chosen, self._undescribed = among("region_id", sorted(self._undescribed)), set()
        revised = [
            rows.described(Stage.of(self._connection, row["image_id"], row["mask"].box, lenient=True), as_found(row))
            for row in stored_objects(self._connection, chosen, *GIVEN)
        ]
        rows.revise(self._connection, revised)

    def _renewed(self, old: _Earlier, piece: Row, image_id: int) -> Row:
        if old.row["image_id"] != image_id:
            hand_over(self._connection, [_id(old)], image_id)
        return in_place_of(old.row, piece)

    def _windows(self, image_id: int, image: Row, box: Window, tiles: Collection[int]) -> list[Window]:
        """Those of the looks at some tiles that meet a box."""
        if not tiles:
            return []
        side = image["settings"]["tile_size"]
        places = tiles_of_file(self._connection, image_id, image, window_around(box, side))
        return [window_around(place, side) for each, place in places.items() if each in tiles]

    def _reaching(self, tile: Sighting) -> dict[int, tuple[int, int, int]]:
        """By id, for the raster's objects whose boxes meet a look's window: their tile, and its corner."""
        assert tile.window
        left, top, right, bottom = tile.window.corners()
        found = f"""SELECT region_id, (image_id, _rq_x, _rq_y) FROM {Layout.of(self._connection).name("objects")} JOIN (
                SELECT other.image_id, other.tile_x - own.tile_x AS _rq_x, other.tile_y - own.tile_y AS _rq_y
                FROM images own JOIN images other USING (path) WHERE own.image_id = {tile.image.image_id}
            ) USING (image_id) WHERE layer = {literal(self._layer)}
                AND _rq_x + object_mask.x < {right} AND _rq_x + object_mask.x + object_mask.width > {left}
                AND _rq_y + object_mask.y < {bottom} AND _rq_y + object_mask.y + object_mask.height > {top}"""
        return dict(self._connection.execute(found).fetchall())

    def _earlier(self, tile: Sighting, image: Row) -> list[_Earlier]:
        """In the order of their ids."""
        if not (homes := self._reaching(tile)):
            return []
        stored = stored_objects(self._connection, f"list_contains({literal(list(homes))}::BIGINT[], region_id)", *GIVEN)
        masks = [row["mask"].moved(*homes[row["region_id"]][1:]) for row in stored]
        settled = self._windows(tile.image.image_id, image, Window.around(each.box for each in masks), self._settled)
        found = []
        for row, mask in zip(stored, masks, strict=True):
            is_outdated = row["image_id"] not in self._seen
            is_from_before = is_outdated or (
                row["image_id"] in self._settled and row["region_id"] not in self._reshaped
            )
            standing = mask.within_any(filter(mask.box.meets, settled)) if is_from_before else mask
            found.append(_Earlier(row, homes[row["region_id"]][1:], mask, standing, is_outdated))
        return found


def _id(earlier: _Earlier) -> int:
    return earlier.row["region_id"]


def _changed(earlier: _Earlier, mask: Mask) -> dict[int, Mask]:
    """By its id, the mask in its own tile's pixels, if that is another than it has."""
    return {} if mask.iou(earlier.mask) == 1 else {_id(earlier): mask.moved(-earlier.corner[0], -earlier.corner[1])}


def _found_again(masks: list[Mask], earlier: list[_Earlier], window: Window) -> dict[int, int]:
    """Places among the earlier objects, by place among the new."""
    seen = [each.mask.within(window) for each in earlier]
    found = same_things(masks, seen)
    for at, old in enumerate(seen):
        if earlier[at].is_outdated and old and at not in found.values():
            for place, mask in enumerate(masks):
                if place not in found and mask.shared(old) > max(PART_OF * old.area, _LEAST_PART * mask.area):
                    found[place] = at
                    break
    return found
