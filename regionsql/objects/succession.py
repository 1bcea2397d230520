"""What becomes of a raster's objects when its tiles are looked at again.

An object is outdated while its own tile is pending. It waits, on the last pending tile that it touches, until the new looks have
seen all of it. Then, as on a photo, it takes the place of the new object that it mostly overlaps, or else goes unless it is
written on. A part would not tell whose it is, since things lie over and within each other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from duckdb import DuckDBPyConnection

from ..db.statements import among, literal, scalar
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import holding_most, tiles_of_file
from ..storage.stored_objects import GIVEN, stored_objects
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import PART_OF, same_things
from ..udfs.values import Row, Window
from . import rows
from .across_tiles import Placed, box_around, placed_within, with_ids
from .following import Move, described_anew, hand_over
from .relations import changing
from .replacing import Tally, in_place_of

# A thing that a raster's edge once cut off is at least so much of its whole, within its own size all round.
_LEAST_PART = 0.25


class _Moves:
    """Objects that get a new tile, or a new mask."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection, self._by_home = connection, defaultdict[int, list[Move]](list)

    def add(self, row: Row, mask: Mask, home: int, place: Window | tuple[int, int]) -> None:
        """`row` names the tile that it is on now. `place` is that of its new home, in the pixels of the mask."""
        self._by_home[home].append(Move(row, mask.moved(-place[0], -place[1])))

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


def _tiles_under(connection: DuckDBPyConnection, image_id: int, own: list[Row]) -> dict[int, Window]:
    return tiles_of_file(connection, image_id, stored_image(connection, image_id), box_around(own))


def outdate(connection: DuckDBPyConnection, layer: str, image_ids: list[int]) -> None:
    """They are to be looked at again. An object that reaches a tile which is not goes to that one, and so stands."""
    covered, chosen, moves = (
        Layout.of(connection).name("layer_images"),
        among("image_id", image_ids),
        _Moves(connection),
    )
    connection.execute(f"UPDATE {covered} SET source = NULL WHERE layer = ? AND {chosen}", [layer])
    rasters = f"SELECT path FROM images WHERE tile_x IS NOT NULL AND {chosen}"
    others = f"""SELECT list(image_id) FROM {covered} WHERE layer = ? AND source IS NOT NULL
        AND image_id IN (SELECT image_id FROM images WHERE path IN ({rasters}))"""
    if settled := set(scalar(connection, others, [layer]) or ()):
        crossing = f"layer = {literal(layer)} AND {chosen} AND (least(xmin, ymin) < 0 OR greatest(xmax, ymax) > 1)"
        for image_id, own in _by_image(stored_objects(connection, crossing, *GIVEN)).items():
            tiles = {each: place for each, place in _tiles_under(connection, image_id, own).items() if each in settled}
            for row in own:
                if not row["as_given"]["by_hand"] and (home := holding_most(row["mask"], tiles)) is not None:
                    moves.add(row, row["mask"], home, tiles[home])
    moves.apply([])


class Succession:
    """For one run, which is to look at the `pending` images."""

    def __init__(self, connection: DuckDBPyConnection, layer: str, pending: Collection[int], tally: Tally) -> None:
        self._connection, self._layer, self._pending, self._tally = connection, layer, set(pending), tally
        # The outdated objects whose own tiles have just been looked at, and those that have taken a new one's place.
        self._due, self._renewed = set[int](), set[int]()

    def is_outdated(self, placed: Placed) -> bool:
        return placed.home in self._pending or placed.region_id in self._due

    def looked_at(self, image_id: int, before: list[Placed]) -> None:
        self._pending.discard(image_id)
        self._due.update(each.region_id for each in before if each.home == image_id and not each.is_outlined)

    def decide(self, written: set[int]) -> None:
        moves, gone = _Moves(self._connection), list[Row]()
        for image_id, own in _by_image(with_ids(self._connection, self._due)).items():
            tiles, seen = _tiles_under(self._connection, image_id, own), []
            for row in own:
                if later := [each for each in tiles.keys() & self._pending if row["mask"].within(tiles[each])]:
                    moves.add(row, row["mask"], max(later), tiles[max(later)])
                else:
                    seen.append(row)
            heirs = self._heirs(image_id, seen, written) if seen else {}
            for place, old in enumerate(seen):
                if heir := heirs.get(place):
                    moves.add(in_place_of(old, heir.row) | {"image_id": image_id}, heir.mask, heir.home, heir.corner)
                    gone.append(heir.row)
                    self._renewed |= {old["region_id"], heir.region_id}
                    self._tally.matched += 1
                elif old["region_id"] in written:
                    self._tally.kept += 1
                else:
                    gone.append(old)
        moves.apply(gone)
        self._tally.count([], [row["region_id"] for row in gone], kept=0)
        self._due = set()

    def _heirs(self, image_id: int, old: list[Row], written: set[int]) -> dict[int, Placed]:
        """The new object whose place each takes, by its own place in the list."""
        new = [
            each
            for each in placed_within(self._connection, self._layer, image_id, box_around(old))
            if not (self.is_outdated(each) or each.region_id in written or each.region_id in self._renewed)
        ]
        pairs = same_things(
            [row["mask"] for row in old], [each.mask for each in new], lambda at, _: old[at]["region_id"] in written
        )
        for place in sorted(set(range(len(old))).difference(pairs)):
            free = (at for at, each in enumerate(new) if at not in pairs.values() and _has_grown(old[place], each))
            if (other := next(free, None)) is not None:
                pairs[place] = other
        return {place: new[other] for place, other in pairs.items()}


def _has_grown(old: Row, new: Placed) -> bool:
    mask = old["mask"]
    if new.row["class"] != old["as_given"]["name"] or (shared := new.mask.shared(mask)) <= PART_OF * mask.area:
        return False
    return shared > _LEAST_PART * new.mask.within(mask.box.grown(max(mask.width, mask.height))).area
