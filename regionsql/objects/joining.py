"""Storing a detector's look at one tile, so that a thing is one object however many tiles it lies on.

A look decides what lies on its own tile, and adds to what lies in its margin. So an object keeps its id and its other parts when
one of its tiles is looked at again. The caller is within `relations.changing`.
"""

from duckdb import DuckDBPyConnection

from ..db.statements import among, literal, scalar
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import Stage, tiles_of_file
from ..storage.stored_objects import GIVEN, as_found, stored_objects
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import pieces_of, same_things
from ..udfs.values import Row, Window
from . import rows
from .layers import cover
from .replacing import Sighting, Tally, in_place_of

# The share of a tile's side that is looked at beyond each of its edges.
_MARGIN = 0.25
# A thing that a raster's edge once cut off lies this much in its whole, and is at least so much of what is seen of that.
_GROWN, _LEAST_PART = 0.9, 0.25


def window_around(tile: Window, tile_size: int) -> Window:
    return tile.grown(round(_MARGIN * tile_size))


def join(connection: DuckDBPyConnection, layer: str, sighting: Sighting, written: set[int], tally: Tally) -> None:
    image_id, window = sighting.image.image_id, sighting.window
    assert window
    image = stored_image(connection, image_id)
    own, seen_before = Window(0, 0, image["width"], image["height"]), _seen_before(connection, layer, sighting, image)
    stored, masks = (
        _reaching(connection, layer, image, window),
        [Mask.from_row(row["object_mask"]) for row in sighting.objects],
    )
    again = _found_again(masks, stored, sighting)
    free = [row for at, row in enumerate(stored) if at not in again.values() and row["image_id"] != image_id]
    new, revised, gone = list[Row](), list[Row](), list[int]()
    for place, (piece, mask) in enumerate(zip(sighting.objects, masks, strict=True)):
        pieces = (
            pieces_of(mask, [row["here"] for row in free], Mask.filling(window), seen_before) if seen_before else []
        )
        same = [stored[again[place]]] if place in again else []
        same, free = same + [free[at] for at in pieces], [row for at, row in enumerate(free) if at not in pieces]
        if not same:
            new.append(piece | {"image_id": image_id, "layer": layer})
            continue
        first, *others = sorted(same, key=lambda row: (row["region_id"] not in written, row["region_id"]))
        tally.matched += first["image_id"] == image_id
        if not first["as_given"]["by_hand"]:
            others = [row for row in others if row["region_id"] not in written]
            # Of one that was here before, only what this look could not see stays.
            parts = (row["here"].outside(window if row["image_id"] == image_id else own) for row in (first, *others))
            revised += _reshaped(connection, first, piece, Mask.union([mask, *parts]), image_id)
            gone += [row["region_id"] for row in others]
    lost = [
        row["region_id"] for at, row in enumerate(stored) if row["image_id"] == image_id and at not in again.values()
    ]
    gone += [each for each in lost if each not in written]
    rows.delete(connection, gone)
    rows.revise(connection, revised)
    tally.count(rows.insert(connection, new), gone, kept=len(written.intersection(lost)))
    cover(connection, layer, [sighting.image])


def _found_again(masks: list[Mask], stored: list[Row], sighting: Sighting) -> dict[int, int]:
    """Places among the stored objects, by place among the new."""
    assert sighting.window
    seen = [row["here"].within(sighting.window) for row in stored]
    found = same_things(masks, seen)
    for at, (row, old) in enumerate(zip(stored, seen, strict=True)):
        if row["image_id"] == sighting.image.image_id and at not in found.values():
            for place, mask in enumerate(masks):
                if place not in found and mask.shared(old) > max(_GROWN * old.area, _LEAST_PART * mask.area):
                    found[place] = at
                    break
    return found


def _seen_before(connection: DuckDBPyConnection, layer: str, sighting: Sighting, image: Row) -> Mask | None:
    """What the same detector's looks at other tiles took in of this window."""
    assert sighting.window
    (image_id, source, *_), side = sighting.image, image["settings"]["tile_size"]
    places = tiles_of_file(connection, image_id, image, window_around(sighting.window, side))
    done = f"""SELECT list(image_id) FROM {Layout.of(connection).name("layer_images")}
        WHERE layer = ? AND source = ? AND image_id != {image_id} AND {among("image_id", list(places))}"""
    seen = [
        window_around(places[each], side).within(sighting.window)
        for each in scalar(connection, done, [layer, source]) or ()
    ]
    return Mask.union(map(Mask.filling, seen)) if seen else None


def _reaching(connection: DuckDBPyConnection, layer: str, image: Row, window: Window) -> list[Row]:
    """The raster's objects whose boxes meet a tile's window. `here` is the mask in that tile's pixels, and `corner` its own tile's."""
    left, top, right, bottom = window.corners()
    found = f"""SELECT region_id, (_rq_x, _rq_y) FROM {Layout.of(connection).name("objects")}
        JOIN (SELECT image_id, tile_x - $x AS _rq_x, tile_y - $y AS _rq_y FROM images WHERE path = $path) USING (image_id)
        WHERE layer = {literal(layer)} AND _rq_x + object_mask.x < {right} AND _rq_x + object_mask.x + object_mask.width > {left}
            AND _rq_y + object_mask.y < {bottom} AND _rq_y + object_mask.y + object_mask.height > {top}"""
    corners = dict(
        connection.execute(found, {"x": image["tile_x"], "y": image["tile_y"], "path": image["path"]}).fetchall()
    )
    chosen = f"list_contains({literal(list(corners))}::BIGINT[], region_id)"
    return [
        row | {"corner": corners[row["region_id"]], "here": row["mask"].moved(*corners[row["region_id"]])}
        for row in (stored_objects(connection, chosen, *GIVEN) if corners else ())
    ]


def _reshaped(connection: DuckDBPyConnection, old: Row, piece: Row, whole: Mask, image_id: int) -> list[Row]:
    """Its new description, if it needs one. Its own tile's look names it."""
    is_own, mask = old["image_id"] == image_id, whole.moved(-old["corner"][0], -old["corner"][1])
    if is_own and mask.area == piece["object_mask"]["pixels"]:
        return [in_place_of(old, piece)]
    if not is_own and mask.iou(old["mask"]) == 1:
        return []
    stage = Stage.of(connection, old["image_id"], mask.box, lenient=True)
    if is_own:
        return [in_place_of(old, rows.described(stage, Found(mask, piece["class"], piece["score"])))]
    return [rows.described(stage, as_found(old).with_mask(mask))]
