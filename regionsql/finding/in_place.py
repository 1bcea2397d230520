"""Whether annotations still fit a picture that has been edited since it got them."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import literal
from ..errors import ImageError
from ..objects.layers import Words, to_first
from ..pixels.originals import stored_image
from ..pixels.stage import tiles_of_file
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.values import Row
from .digests import Digests, File, size_in

# How far rounding may move an outline in an edit: in pixels, or as a share of the image's longer side if that is more.
_ROUNDING, _ROUNDING_SHARE = 2, 0.003
_NEARLY_ALL = 0.99


def are_in_place(
    connection: DuckDBPyConnection,
    layer: str,
    file: File,
    digests: Digests,
    words: Words,
    draw: Callable[[Row], list[Found]],
) -> bool:
    """`words` stand for them as they were before any corrections. `draw` gives them on an image as it is now."""
    image = stored_image(connection, file.image_ids[0])
    try:
        drawn = draw(image)
    except ImageError:
        return False
    if _keeps_coordinates(file, digests, words):
        return True
    # Else they may have been redrawn for the picture as it is now, and those that are as before needed no change.
    tiles = tiles_of_file(connection, file.image_ids[0], image)
    chosen = f"layer = {literal(layer)} AND {in_images(list(tiles))} AND NOT as_given.by_hand"
    objects = [
        row | {"mask": row["mask"].moved(*tiles[row["image_id"]][:2])}
        for row in stored_objects(connection, chosen, "mask_value", "as_given")
    ]
    pairs = list(_coinciding(drawn, objects, _slack(image["width"], image["height"])))
    unchanged = set(map(_value, drawn))
    if words["shapes"] != digests.shapes:
        unchanged &= digests.unchanged_values(words)
    has_each_object = len({other for _, other in pairs}) == len(objects)
    return bool(pairs) and has_each_object and unchanged <= {_value(drawn[place]) for place, _ in pairs}


def _slack(width: int, height: int) -> float:
    return max(_ROUNDING, _ROUNDING_SHARE * max(width, height))


def _keeps_coordinates(file: File, digests: Digests, words: Words) -> bool:
    """Whether they name the points that they did: pixels after a trim of the right side, or fractions after a resize."""
    corners = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    before = corners * np.reshape(size_in(words) if digests.are_fractions else file.size, (2, 1))
    after = np.linalg.solve(to_first(words), np.vstack([before, np.ones(4)]))[:2]
    return bool(np.abs(after - corners * np.reshape(file.size, (2, 1))).max() <= _slack(*file.size))


def _value(found: Found) -> int:
    return (found.given or {})["mask_value"]


def _coinciding(drawn: list[Found], objects: list[Row], slack: float) -> Iterator[tuple[int, int]]:
    """The place of an annotation, and that of an object which has its outline and its class or value."""
    corners = np.reshape([row["mask"].box.corners() for row in objects], (-1, 4))
    for place, each in enumerate(drawn):
        for other in np.flatnonzero((np.abs(corners - each.mask.box.corners()) <= slack).all(axis=1)).tolist():
            row = objects[other]
            is_alike = each.name == row["as_given"]["name"] or _value(each) == row["mask_value"]
            if is_alike and _is_near(each.mask, row["mask"], slack):
                yield place, other


def _is_near(mask: Mask, other: Mask, slack: float) -> bool:
    """Whether nearly all of each lies beside the other, in cells as wide as the slack. Shrinking may lose a thin limb."""
    ours, theirs = mask.covering(1 / slack), other.covering(1 / slack)
    return all(_widened(a).shared(b) >= _NEARLY_ALL * b.area for a, b in ((ours, theirs), (theirs, ours)))


def _widened(mask: Mask) -> Mask:
    return Mask.union(mask.moved(x, y) for x, y in product((-1, 0, 1), repeat=2))
