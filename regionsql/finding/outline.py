"""One object, from a box or some clicks."""

import math
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.transactions import transaction
from ..errors import ArgumentError, ImageError
from ..objects import rows
from ..objects.layers import Layer, layer_name, layers, record
from ..objects.relations import changing
from ..udfs.image_calls import checked_box
from ..udfs.objects import models
from ..udfs.values import Window
from .looking import Look

OUTLINED = "outlined"
# The model sees a small box in a window of so many times its size, and of no fewer pixels than it takes.
_CONTEXT = 3


def _checked_points(points: Any) -> list[tuple[float, float, bool]]:
    try:
        listed = [points] if len(points) and np.ndim(points[0]) == 0 else points
        found = [(float(x), float(y), bool(rest[0]) if rest else True) for x, y, *rest in listed]
        if all(0 <= x <= 1 and 0 <= y <= 1 for x, y, _ in found) and all(len(each) < 4 for each in listed):
            return found
    except (TypeError, ValueError, KeyError):
        pass
    raise ArgumentError(
        f"a point is (x, y) in fractions of the image, from 0 to 1, or (x, y, False) for one outside the thing, not {points!r:.80}"
    )


def outline(connection: DuckDBPyConnection, image_id: int, box: Any, points: Any, name: Any, layer: Any) -> int:
    box, points = None if box is None else checked_box(box), _checked_points([] if points is None else points)
    if box is None and not any(is_inside for *_, is_inside in points):
        raise ArgumentError("give a box around the thing, or a point on it")
    if not isinstance(name, str | None):
        raise ArgumentError(f"name must be text, not {name!r:.60}")
    layer, (_, stage, window) = layer_name(layer), Look.at(connection, [image_id])
    outliner, size = models.open_outliner(), np.array(stage.own[2:])
    places = np.reshape([*(box or ()), *(part for point in points for part in point[:2])], (-1, 2)) * size
    if box:
        low, high = places.min(axis=0), places.max(axis=0)
        side = math.ceil(max(_CONTEXT * (high - low).max(), outliner.side))
        x, y = ((low + high - side) / 2).astype(int).tolist()
        window = Window(x, y, side, side).within(window)
    fractions = ((places - window[:2]) / window[2:]).tolist()
    clicks = [(x, y, point[2]) for (x, y), point in zip(fractions[2 * bool(box) :], points, strict=True)]
    try:
        rgb = stage.shrunk(window, outliner.side).rgb
        found = outliner.outline_one(rgb, window[2:], box and (*fractions[0], *fractions[1]), clicks)
        if not (mask := found.mask.moved(window.x, window.y)).within(stage.own):
            raise ArgumentError("the model finds nothing there to outline: give a box, or more points")
        row = rows.described(stage, found._replace(mask=mask, name=name, given={"as_given": {"by_hand": True}}))
    except ImageError as error:
        raise ImageError(f"{stage.row['path']} {error}") from None
    with transaction(connection), changing(connection, [image_id]):
        record(connection, layers(connection).get(layer) or Layer(layer))
        return rows.insert(connection, [row | {"image_id": image_id, "layer": layer}])[0]
