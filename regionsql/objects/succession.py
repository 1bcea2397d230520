"""What becomes of a raster's objects when its tiles are looked at again.

An object is outdated while its own tile is pending. It waits, on the last pending tile that it needs, until the new looks have
seen all of it and of its heir, since a part would not tell whose it is. Then, as on a photo, it takes the place of the new object
that it mostly overlaps, or else goes unless it is written on.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import among, literal, scalar
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import holding_most, tiles_of_file
from ..storage.stored_objects import GIVEN, stored_objects
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import same_things, with_grown
from ..udfs.values import Row, Window
from . import rows
from .across_tiles import Placed, placed_within, with_ids
from .following import Move, described_anew, hand_over
from .layers import IS_PENDING, OUTDATED, PASSED_OVER, set_source
from .relations import changing
from .replacing import Tally, has_class_of, in_place_of


class _Moves:
    """Objects that get a new tile, or a new mask."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._by_home = connection, defaultdict[int, list[Move]](list)

    def add(self, row: Row, mask: Mask, home: int, corner: Window | tuple[int, int]) -> None:
        """`row` names the tile that it is on now. `corner` is that of its new home, in the pixels of the mask."""
        self._by_home[home].append(Move(row, mask.moved(-corner[0], -corner[1])))

    def apply(self, gone: list[Row]) -> None:
        moves = [(home, move.row) for home, own in self._by_home.items() for move in own]
        if image_ids := {*self._by_home, *(row["image_id"] for row in (*gone, *(row for _, row in moves)))}:
            with changing(self._connection, sorted(image_ids)):
                rows.delete(self._connection, [row["region_id"] for row in gone])
                for home, own in self._by_home.items():
                    if coming := [row["region_id"] for row, _ in own if row["image_id"] != home]:
                        hand_over(self._connection, coming, home)
                    rows.revise(self._connection, described_anew(self._connection, home, own))


def _by_image(found: Iterable[Row]) -> dict[int, list[Row]]:
    by_image = defaultdict(list)
    for row in found:
        by_image[row["image_id"]].append(row)
    return by_image


def _tiles_under(connection: DuckDBPyConnection, image_id: int, masks: Iterable[Mask]) -> dict[int, Window]:
    return tiles_of_file(
        connection, image_id, stored_image(connection, image_id), Window.around(each.box for each in masks)
    )


def _covered_tiles(connection: DuckDBPyConnection, layer: str, image_ids: list[int], condition: str) -> list[int]:
    """Those of these images' rasters whose rows in `layer_images` meet a condition."""
    found = f"""SELECT list(image_id) FROM {Layout.of(connection).name("layer_images")} WHERE layer = ? AND {condition}
        AND {_in_rasters_of(among("image_id", image_ids))}"""
    return scalar(connection, found, [layer]) or []


def _in_rasters_of(chosen: str) -> str:
    paths = f"SELECT path FROM images WHERE tile_x IS NOT NULL AND {chosen}"
    return f"image_id IN (SELECT image_id FROM images WHERE path IN ({paths}))"


def outdate(connection: DuckDBPyConnection, layer: str, image_ids: list[int]) -> None:
    """They are to be looked at again."""
    set_source(connection, layer, image_ids, OUTDATED)
    _leave_to(connection, layer, image_ids, _covered_tiles(connection, layer, image_ids, f"NOT {IS_PENDING}"))


def pass_over_others(connection: DuckDBPyConnection, layer: str, pending: list[int]) -> None:
    """An edit outdates all of a raster, though the layer's conditions may choose only these of its tiles."""
    if others := _covered_tiles(connection, layer, pending, f"source IS NULL AND NOT {among('image_id', pending)}"):
        set_source(connection, layer, others, PASSED_OVER)
        _leave_to(connection, layer, pending, others)


def _leave_to(connection: DuckDBPyConnection, layer: str, image_ids: list[int], settled: list[int]) -> None:
    """An object of these images that reaches a `settled` tile goes to that one, and so stands."""
    if not (receiving := set(settled)):
        return
    crosses = "(least(xmin, ymin) < 0 OR greatest(xmax, ymax) > 1) AND NOT as_given.by_hand"
    chosen, moves = f"layer = {literal(layer)} AND {among('image_id', image_ids)} AND {crosses}", _Moves(connection)
    for image_id, own in _by_image(stored_objects(connection, chosen, *GIVEN)).items():
        under = _tiles_under(connection, image_id, (row["mask"] for row in own))
        tiles = {each: place for each, place in under.items() if each in receiving}
        for row in own:
            if (home := holding_most(row["mask"], tiles)) is not None:
                moves.add(row, row["mask"], home, tiles[home])
    moves.apply([])


class Run(NamedTuple):
    """The `pending` images wait for a look, in this run or a later one, and the `settled` tiles stay as they are."""

    pending: Collection[int] = ()
    settled: Collection[int] = ()
    # The pending ones that may show more of a thing than before, to the same detector.
    edited: Collection[int] = ()

    @classmethod
    def over(cls, connection: DuckDBPyConnection, layer: str, image_ids: list[int]) -> "Run":
        """One that looks at these."""
        pending = {*image_ids, *_covered_tiles(connection, layer, image_ids, IS_PENDING)}
        settled = set(_covered_tiles(connection, layer, image_ids, "true")) - pending
        covered = f"SELECT image_id FROM {Layout.of(connection).name('layer_images')} WHERE layer = {literal(layer)}"
        outdated = _in_rasters_of(f"image_id IN ({covered} AND source = '{OUTDATED}')")
        others = f"SELECT list(image_id) FROM images WHERE {outdated} OR image_id IN ({covered} AND source IS NOT NULL)"
        return cls(pending, settled, pending.difference(scalar(connection, others) or ()))


class Succession:
    def __init__(self, connection: DuckDBPyConnection, layer: str, run: Run, tally: Tally) -> None:
        self._connection, self._layer, self._tally = connection, layer, tally
        self._pending, self._edited = set(run.pending), run.edited
        # The outdated objects whose own tiles have just been looked at, and both sides of each succession so far.
        self._due, self._paired = set[int](), set[int]()

    def is_outdated(self, placed: Placed) -> bool:
        return not placed.is_outlined and (placed.home in self._pending or placed.region_id in self._due)

    def looked_at(self, image_id: int) -> None:
        """Call this before that look's objects are stored."""
        objects = Layout.of(self._connection).name("objects")
        own = (
            f"SELECT list(region_id) FROM {objects} WHERE image_id = {image_id} AND layer = ? AND NOT as_given.by_hand"
        )
        self._due.update(scalar(self._connection, own, [self._layer]) or ())
        self._pending.discard(image_id)

    def decide(self, written: set[int]) -> None:
        moves, gone = _Moves(self._connection), list[Row]()
        for image_id, own in _by_image(with_ids(self._connection, self._due)).items():
            tiles = _tiles_under(self._connection, image_id, (row["mask"] for row in own))
            seen = [row["mask"].box for row in own if self._last_pending(row["mask"], tiles) is None]
            if heirs := self._heirs(image_id, Window.around(seen), written) if seen else {}:
                tiles |= _tiles_under(self._connection, image_id, (each.mask for each in heirs.values()))
            for old in own:
                mask, heir = old["mask"], heirs.get(old["region_id"])
                if (last := self._last_pending(Mask.union([mask, heir.mask]) if heir else mask, tiles)) is not None:
                    moves.add(old, mask, last, tiles[last])
                elif heir:
                    moves.add(
                        in_place_of(old, heir.row, self._layer) | {"image_id": image_id},
                        heir.mask,
                        heir.home,
                        heir.corner,
                    )
                    gone.append(heir.row)
                    self._paired |= {old["region_id"], heir.region_id}
                    self._tally.matched += 1
                elif old["region_id"] in written:
                    self._tally.kept += 1
                    if (home := holding_most(mask, tiles)) and home != image_id:
                        moves.add(old, mask, home, tiles[home])
                else:
                    gone.append(old)
        moves.apply(gone)
        self._tally.count([], [row["region_id"] for row in gone], kept=0)
        self._due = set()

    def _last_pending(self, mask: Mask, tiles: dict[int, Window]) -> int | None:
        return max((each for each in tiles.keys() & self._pending if mask.within(tiles[each])), default=None)

    def _heirs(self, image_id: int, box: Window, written: set[int]) -> dict[int, Placed]:
        """The new object whose place each outdated one would take, by id. Those that still wait have their say too."""
        near = [
            each
            for each in placed_within(self._connection, self._layer, image_id, box)
            if each.region_id not in self._paired
        ]
        old = sorted(filter(self.is_outdated, near), key=lambda each: (each.region_id not in written, -each.mask.area))
        new = [each for each in near if not self.is_outdated(each) and each.region_id not in written]
        old_masks, new_masks = ([each.mask for each in side] for side in (old, new))
        pairs = same_things(old_masks, new_masks)
        if image_id in self._edited:
            pairs = with_grown(pairs, old_masks, new_masks, lambda at, other: has_class_of(old[at].row, new[other].row))
        return {old[at].region_id: new[other] for at, other in pairs.items()}
