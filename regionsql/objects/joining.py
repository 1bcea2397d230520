"""Storing a detector's looks at tiles, so that a thing is one object however many tiles it lies on.

A look decides what lies on its own tile, and in its margin where no other look that still counts has been. An object belongs to
the first tile whose look found it. Those of a tile that is to be looked at again take no part: see `succession.py`.
"""

from collections import defaultdict
from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..pixels.originals import stored_image
from ..pixels.stage import tiles_of_file
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import continuations, same_things, things_of
from ..udfs.values import Row, Window
from . import rows
from .across_tiles import Placed, homes_within, placed_within, with_ids
from .following import Move, described_anew
from .layers import cover
from .replacing import Sighting, Tally
from .succession import Run, Succession

# The share of a tile's side that is looked at beyond each of its edges.
_MARGIN = 0.25


def tile_side(connection: DuckDBPyConnection, image: Row) -> int:
    """The same for all the tiles of its file. A fine cut halves the setting, and a tile at an edge is under twice the rest."""
    largest = scalar(connection, "SELECT max(greatest(width, height)) FROM images WHERE path = ?", [image["path"]])
    side = image["settings"]["tile_size"]
    while side > largest:
        side //= 2
    return side


def window_around(tile: Window, tile_size: int) -> Window:
    return tile.grown(round(_MARGIN * tile_size))


class Joining:
    """One run over a layer.

    Each batch of tiles is joined and described within `relations.changing` of the images `involved`, and then goes to the
    `succession`, all in one transaction.
    """

    def __init__(self, connection: DuckDBPyConnection, layer: str, run: Run, tally: Tally) -> None:
        self._connection, self._layer, self._tally = connection, layer, tally
        self._seen, self.succession = set(run.settled), Succession(connection, layer, run, tally)
        # The objects that this run has continued, and those whose new masks wait to be described.
        self._continued, self._undescribed = set[int](), set[int]()

    def involved(self, tiles: Sequence[Sighting]) -> set[int]:
        """The images whose objects reach into these looks."""
        reaching = (
            homes_within(self._connection, self._layer, each.image.image_id, each.window)
            for each in tiles
            if each.window
        )
        return {home for homes in reaching for home, *_ in homes.values()}

    def join(self, tile: Sighting, written: set[int]) -> None:
        image_id, window = tile.image.image_id, tile.window
        assert window
        image = stored_image(self._connection, image_id)
        near = placed_within(self._connection, self._layer, image_id, window)
        own, seen_before = Window(0, 0, image["width"], image["height"]), self._seen_before(image_id, image, window)
        earlier = [each for each in near if not each.is_outlined and not self.succession.is_outdated(each)]
        # What is left of each, once this look has overruled those that no longer count.
        left = [Mask.union([each.mask.outside(window), each.mask.within_any(seen_before)]) for each in earlier]
        masks = [Mask.from_row(row["object_mask"]) for row in tile.objects]
        pairs = continuations(masks, left, window, seen_before)
        outlined = same_things(masks, [each.mask.within(window) for each in near if each.is_outlined])

        new, gone, wholes = list[Row](), list[int](), dict[int, Mask]()
        for places, same in things_of(len(masks), pairs):
            if same:
                # A second one that is written on stays beside the first.
                first, *others = sorted(same, key=lambda at: earlier[at].region_id not in written)
                others = [at for at in others if earlier[at].region_id not in written]
                wholes[first] = Mask.union(
                    [masks[at] for at in places] + [left[at].outside(own) for at in (first, *others)]
                )
                gone += [earlier[at].region_id for at in others]
                self._continued.add(earlier[first].region_id)
            elif places[0] not in outlined:
                new.append(tile.objects[places[0]] | {"image_id": image_id, "layer": self._layer})
        for at in set(range(len(earlier))) - {other for _, other in pairs}:
            if left[at] and (earlier[at].region_id not in written or earlier[at].region_id in self._continued):
                wholes[at] = left[at]

        self.succession.looked_at(image_id)
        rows.delete(self._connection, gone)
        self._reshape([(earlier[at], mask) for at, mask in wholes.items()])
        self._tally.count(rows.insert(self._connection, new), gone, kept=0)
        cover(self._connection, self._layer, [tile.image])
        self._seen.add(image_id)

    def describe(self) -> None:
        """What the joins have reshaped. That reads every tile under an object, so it waits for the end of a batch."""
        by_image: dict[int, list[Move]] = defaultdict(list)
        for row in with_ids(self._connection, self._undescribed):
            by_image[row["image_id"]].append(Move(row, row["mask"]))
        self._undescribed = set()
        rows.revise(
            self._connection,
            [row for each, own in by_image.items() for row in described_anew(self._connection, each, own)],
        )

    def _reshape(self, changes: list[tuple[Placed, Mask]]) -> None:
        masks = {
            each.region_id: mask.moved(-each.corner[0], -each.corner[1])
            for each, mask in changes
            if mask.iou(each.mask) < 1
        }
        rows.reshape(self._connection, masks)
        self._undescribed.update(masks)

    def _seen_before(self, image_id: int, image: Row, window: Window) -> list[Window]:
        """The windows of the other looks that count, where they meet this one."""
        side = tile_side(self._connection, image)
        places = tiles_of_file(self._connection, image_id, image, window_around(window, side))
        return [window_around(place, side) for each, place in places.items() if each in self._seen]
