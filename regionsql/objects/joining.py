"""Making one object of the pieces that a detector saw from several tiles. The caller is within `relations.changing`."""

from duckdb import DuckDBPyConnection

from ..db.statements import literal
from ..pixels.originals import stored_image
from ..pixels.stage import Stage, tiles_of_file
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import pieces_of
from ..udfs.values import Row, Window
from . import rows
from .layers import sources
from .replacing import Sighting
from .stored import GIVEN, as_found, in_images, stored_objects

# The share of a tile's side that is looked at beyond each of its edges.
_MARGIN = 0.25


def window_around(tile: Window, tile_size: int) -> Window:
    return tile.grown(round(_MARGIN * tile_size))


def joined(connection: DuckDBPyConnection, layer: str, sighting: Sighting, written: set[int]) -> Sighting:
    """Add a tile's pieces to the objects of the tiles that were done before it. Gives it with the pieces that are left."""
    image_id, window = sighting.image.image_id, sighting.window
    if window is None or not sighting.objects:
        return sighting
    row = stored_image(connection, image_id)
    places, looks = tiles_of_file(connection, image_id, row), sources(connection, layer)
    done = {
        each: place for each, place in places.items() if each != image_id and looks.get(each) == sighting.image.source
    }
    seen = [window_around(place, row["settings"]["tile_size"]).within(window) for place in done.values()]
    if not (seen := [each for each in seen if each.width and each.height]):
        return sighting

    earlier = _reaching(connection, layer, done, window)
    seen_now, seen_before, left = Mask.filling(window), Mask.union(map(Mask.filling, seen)), []
    for piece in sighting.objects:
        mask = Mask.from_row(piece["object_mask"])
        same = [earlier[at] for at in pieces_of(mask, [each["here"] for each in earlier], seen_now, seen_before)]
        if not same:
            left.append(piece)
            continue
        first, *others = sorted(same, key=lambda each: (each["region_id"] not in written, each["region_id"]))
        others = [each for each in others if each["region_id"] not in written]
        if not first["as_given"]["by_hand"]:
            whole = Mask.union([mask, first["here"], *(each["here"] for each in others)])
            _reshape(connection, first, whole.moved(-done[first["image_id"]].x, -done[first["image_id"]].y))
            rows.delete(connection, [each["region_id"] for each in others])
        used = {each["region_id"] for each in same}
        earlier = [each for each in earlier if each["region_id"] not in used]
    return sighting._replace(objects=left)


def _reaching(connection: DuckDBPyConnection, layer: str, tiles: dict[int, Window], window: Window) -> list[Row]:
    """The objects of some tiles that meet a window. `here` is the mask in the window's own tile."""
    corners = ", ".join(f"({image_id}, {place.x}, {place.y})" for image_id, place in tiles.items())
    meets = " AND ".join(
        f"_rq_{axis} + object_mask.{axis} < {start + size} AND _rq_{axis} + object_mask.{axis} + object_mask.{side} > {start}"
        for axis, side, start, size in (
            ("x", "width", window.x, window.width),
            ("y", "height", window.y, window.height),
        )
    )
    chosen = f"""layer = {literal(layer)} AND {in_images(list(tiles))}
        AND EXISTS (FROM (VALUES {corners}) _rq_t(_rq_id, _rq_x, _rq_y) WHERE _rq_id = image_id AND {meets})"""
    found = stored_objects(connection, chosen, *GIVEN)
    return [row | {"here": row["mask"].moved(*tiles[row["image_id"]][:2])} for row in found]


def _reshape(connection: DuckDBPyConnection, row: Row, mask: Mask) -> None:
    if mask.area != row["mask"].area:
        stage = Stage.of(connection, row["image_id"], mask.box, lenient=True)
        rows.revise(connection, [rows.described(stage, as_found(row).with_mask(mask))])
