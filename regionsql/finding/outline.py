"""One object, from a box or some clicks."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.transactions import transaction
from ..errors import ArgumentError, ImageError
from ..objects import rows
from ..objects.layers import Layer, layer_name, layers, record
from ..objects.relations import changing
from ..udfs.finders import models
from ..udfs.image_calls import checked_box
from .looking import Look

OUTLINED = "outlined"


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
    outliner = models.open_outliner()

    def in_window(x: float, y: float) -> tuple[float, float]:
        """A tile is seen with a margin."""
        return (x * stage.own.width - window.x) / window.width, (y * stage.own.height - window.y) / window.height

    corners, clicks = (
        box and (*in_window(*box[:2]), *in_window(*box[2:])),
        [(*in_window(x, y), on) for x, y, on in points],
    )
    try:
        found = outliner.outline_one(stage.shrunk(window, outliner.side).rgb, window[2:], corners, clicks)
        if not (mask := found.mask.moved(window.x, window.y)).within(stage.own):
            raise ArgumentError("the model finds nothing there to outline: give a box, or more points")
        row = rows.described(stage, found._replace(mask=mask, name=name, given={"as_given": {"by_hand": True}}))
    except ImageError as error:
        raise ImageError(f"{stage.row['path']} {error}") from None
    with transaction(connection), changing(connection, [image_id]):
        record(connection, layers(connection).get(layer) or Layer(layer))
        return rows.insert(connection, [row | {"image_id": image_id, "layer": layer}])[0]
