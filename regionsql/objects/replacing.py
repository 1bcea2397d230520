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
from ..udfs.objects.matching import PART_OF, same_things, with_grown
from ..udfs.values import Row, Window
from . import rows
from .layers import Covered, cover

# In pixels: how far from its place a speck may end, after a picture has been shrunk and put back.
_NUDGE = 4


class Sighting(NamedTuple):
    """All the objects of one image in one layer, described. `window` is what was looked at, if that is not all of the file."""

    image: Covered
    objects: list[Row]
    window: Window | None = None
    # Whether a thing that the picture's edge had cut off may be in view now.
    may_grow: bool = False
    # Whether these very annotations were there before edits moved their objects, so that their values tell which is which.
    is_put_back: bool = False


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
    for sighting in sightings:
        image, objects, old = sighting.image, sighting.objects, before[sighting.image.image_id]
        pairs = _pairs(sighting, old)
        revised += [
            in_place_of(old[other], objects[place], layer)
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


def _pairs(sighting: Sighting, old: list[Row]) -> dict[int, int]:
    """Places among the old, by place among the new."""

    def likeness(place: int, other: int) -> int:
        return 2 * has_class_of(old[other], new[place]) + (new[place]["mask_value"] == old[other]["mask_value"])

    new, old_masks = sighting.objects, [row["mask"] for row in old]
    masks = [Mask.from_row(row["object_mask"]) for row in new] if old else []
    pairs = same_things(masks, old_masks, likeness)
    if sighting.may_grow:
        grown = with_grown(
            _inverted(pairs), old_masks, masks, lambda other, place: has_class_of(old[other], new[place])
        )
        pairs = _inverted(grown)
    # What a crop has left of an annotation is still that one, once the picture is whole again.
    unpaired = set(range(len(old))).difference(pairs.values())
    left = {old[other]["mask_value"]: other for other in unpaired if old[other]["mask_value"] is not None}
    for place, row in enumerate(new):
        if place not in pairs and (other := left.get(row["mask_value"])) is not None and has_class_of(old[other], row):
            rest = old_masks[other]
            is_nudged = sighting.is_put_back and rest.box.grown(_NUDGE).meets(masks[place].box)
            if is_nudged or masks[place].shared(rest) > PART_OF * rest.area:
                pairs[place] = left.pop(row["mask_value"])
    return pairs


def _inverted(pairs: dict[int, int]) -> dict[int, int]:
    return {other: place for place, other in pairs.items()}


def has_class_of(old: Row, new: Row) -> bool:
    """Whether the new one has the class that the old one came with."""
    return bool(new["class"] == old["as_given"]["name"])


def in_place_of(old: Row, new: Row, layer: str) -> Row:
    row = new | {"region_id": old["region_id"], "as_given": new["as_given"] | {"layer": layer}}
    if old["class"] == old["as_given"]["name"]:
        return row
    if new["class"] == old["class"]:  # The class is known to be the user's only while the given name differs.
        row["as_given"] |= {name: old["as_given"][name] for name in ("name", "category_id")}
    return row | {"class": old["class"]}
