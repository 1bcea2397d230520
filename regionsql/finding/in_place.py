"""Whether annotations still lie on their objects, after edits of the picture that have moved those."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import literal
from ..errors import ImageError
from ..pixels.originals import stored_image
from ..pixels.stage import tiles_of_file
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window

# How far rounding may move an outline in an edit: in pixels, or as a share of the image's longer side if that is more.
_ROUNDING, _ROUNDING_SHARE = 2, 0.003
_NEARLY_ALL = 0.99


def lie_on_objects(
    connection: DuckDBPyConnection,
    layer: str,
    image_id: int,
    draw: Callable[[Row], list[Found]],
    unchanged_values: set[int] | None,
) -> bool:
    """`draw` gives them on an image as it is now. Some may be corrections, unless `unchanged_values` is None."""
    image = stored_image(connection, image_id)
    try:
        drawn = draw(image)
    except ImageError:
        return False
    places = tiles_of_file(connection, image_id, image)
    chosen = f"layer = {literal(layer)} AND {in_images(list(places))} AND NOT as_given.by_hand"
    objects = [
        row | {"mask": row["mask"].moved(*places[row["image_id"]][:2])}
        for row in stored_objects(connection, chosen, "mask_value", "as_given")
    ]
    slack = max(_ROUNDING, _ROUNDING_SHARE * max(image["width"], image["height"]))
    pairs = list(_coinciding(drawn, objects, slack))
    placed, covers_all = {place for place, _ in pairs}, len({other for _, other in pairs}) == len(objects)
    unchanged = {at for at, each in enumerate(drawn) if unchanged_values is None or _value(each) in unchanged_values}
    places_all = bool(unchanged) and unchanged <= placed
    if covers_all == places_all:
        return covers_all
    # One side has some left over, as after a correction, a removal or a trim. The rest must show that nothing has moved.
    whole = Window.around(places.values())
    return any(_is_off_center(drawn[place].mask.box, whole, slack) for place in placed & unchanged)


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


def _is_off_center(box: Window, whole: Window, slack: float) -> bool:
    """Any other may lie as before in a picture that is mirrored or turned, or that it spans."""
    offsets = box.corners().reshape(2, 2).mean(axis=0) - whole.corners().reshape(2, 2).mean(axis=0)
    return bool((np.abs(offsets) > slack).all())
