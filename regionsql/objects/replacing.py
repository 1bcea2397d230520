"""Giving images new objects in a layer, in place of those that they had. The caller holds the transaction.

An object that is found again keeps its id, and a class or an outline that the user gave it.
One that is not goes, unless it is written on.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import literal
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import same_things
from ..udfs.values import Row, Window
from . import rows
from .layers import Covered, cover
from .stored import in_images, stored_objects


class Sighting(NamedTuple):
    """All the objects of one image in one layer, described. `window` is what was looked at, if that is not all of the file."""

    image: Covered
    objects: list[Row]
    window: Window | None = None


@dataclass
class Tally:
    added: int = 0
    matched: int = 0
    removed: int = 0
    # Not found again, but written on.
    kept: int = 0


def replace(
    connection: DuckDBPyConnection, layer: str, sightings: Sequence[Sighting], written: set[int], tally: Tally
) -> None:
    """Call this within `relations.changing`. `written` holds the ids that users have written on."""
    chosen, before = in_images([each.image.image_id for each in sightings]), defaultdict(list)
    for row in stored_objects(connection, f"layer = {literal(layer)} AND {chosen}", "class", "mask_value", "as_given"):
        before[row["image_id"]].append(row)
    new, revised, lost = list[Row](), list[Row](), list[int]()
    for image, objects, window in sightings:
        old = before[image.image_id]
        pairs = _pairs(objects, old, window)
        revised += [
            in_place_of(old[other], objects[place])
            for place, other in pairs.items()
            if not old[other]["as_given"]["by_hand"]
        ]
        tally.matched += len(pairs)
        key = {"image_id": image.image_id, "layer": layer}
        new += [row | key for place, row in enumerate(objects) if place not in pairs]
        lost += [old[other]["region_id"] for other in set(range(len(old))).difference(pairs.values())]
    rows.delete(connection, gone := [each for each in lost if each not in written])
    rows.revise(connection, revised)
    rows.insert(connection, new)
    cover(connection, layer, [each.image for each in sightings])
    tally.added += len(new)
    tally.removed += len(gone)
    tally.kept += len(lost) - len(gone)


def _pairs(new: list[Row], old: list[Row], window: Window | None) -> dict[int, int]:
    def likeness(place: int, other: int) -> int:
        one, two = new[place], old[other]
        return 2 * (one["class"] == two["as_given"]["name"]) + (one["mask_value"] == two["mask_value"])

    masks = [Mask.from_row(row["object_mask"]) for row in new] if old else []
    return same_things(masks, [row["mask"].within(window) if window else row["mask"] for row in old], likeness)


def in_place_of(old: Row, new: Row) -> Row:
    is_users = old["class"] != old["as_given"]["name"]
    return new | {"region_id": old["region_id"], "class": (old if is_users else new)["class"]}
