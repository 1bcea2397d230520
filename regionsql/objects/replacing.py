"""Giving images new objects in a layer, in place of those that they had. The caller holds the transaction.

An object that is found again keeps its id, and a class or an outline that the user gave it.
One that is not goes, unless it is written on.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import literal
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.objects.mask import Mask
from ..udfs.objects.matching import PART_OF, same_things
from ..udfs.values import Row, Window
from . import rows
from .layers import Covered, cover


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
    # Of the objects that were added.
    first_id: int | None = field(default=None, repr=False)

    def count(self, added: Sequence[int], removed: Sequence[int], kept: int) -> None:
        """A new object that goes again, as a piece of another, was never there."""
        self.first_id = self.first_id or min(added, default=None)
        pieces = sum(each >= self.first_id for each in removed) if self.first_id else 0
        self.added += len(added) - pieces
        self.removed += len(removed) - pieces
        self.kept += kept


def replace(
    connection: DuckDBPyConnection, layer: str, sightings: Sequence[Sighting], written: set[int], tally: Tally
) -> None:
    """Call this within `relations.changing`. `written` holds the ids that users have written on."""
    chosen, before = in_images([each.image.image_id for each in sightings]), defaultdict(list)
    for row in stored_objects(connection, f"layer = {literal(layer)} AND {chosen}", "class", "mask_value", "as_given"):
        before[row["image_id"]].append(row)
    new, revised, lost = list[Row](), list[Row](), list[int]()
    for image, objects, _ in sightings:
        old = before[image.image_id]
        pairs = _pairs(objects, old)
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
    tally.count(rows.insert(connection, new), gone, len(lost) - len(gone))
    cover(connection, layer, [each.image for each in sightings])


def _pairs(new: list[Row], old: list[Row]) -> dict[int, int]:
    def likeness(place: int, other: int) -> int:
        one, two = new[place], old[other]
        return 2 * (one["class"] == two["as_given"]["name"]) + (one["mask_value"] == two["mask_value"])

    masks = [Mask.from_row(row["object_mask"]) for row in new] if old else []
    pairs = same_things(masks, [row["mask"] for row in old], likeness)
    # What a crop has left of an annotation is still that one, once the picture is whole again.
    unpaired = set(range(len(old))).difference(pairs.values())
    left = {old[other]["mask_value"]: other for other in unpaired if old[other]["mask_value"] is not None}
    for place, row in enumerate(new):
        if place not in pairs and (other := left.get(row["mask_value"])) is not None:
            rest = old[other]["mask"]
            if row["class"] == old[other]["as_given"]["name"] and masks[place].shared(rest) > PART_OF * rest.area:
                pairs[place] = left.pop(row["mask_value"])
    return pairs


def in_place_of(old: Row, new: Row) -> Row:
    row = new | {"region_id": old["region_id"]}
    if old["class"] == old["as_given"]["name"]:
        return row
    if new["class"] == old["class"]:  # The class is known to be the user's only while the given name differs.
        row["as_given"] = new["as_given"] | {name: old["as_given"][name] for name in ("name", "category_id")}
    return row | {"class": old["class"]}
