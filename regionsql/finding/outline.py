"""One object, from a box or some clicks."""

from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.transactions import transaction
from ..errors import ArgumentError, ImageError
from ..objects import rows
from ..objects.joining import window_around
from ..objects.layers import Layer, layer_name, layers, record
from ..objects.relations import changing
from ..pixels.originals import raster_size
from ..pixels.stage import Stage, holding_most, tiles_of_file
from ..udfs.finders import models
from ..udfs.image_calls import checked_box
from ..udfs.values import Window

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


def _whole_file(stage: Stage) -> Window:
    row = stage.row
    size = None if row["tile_x"] is None else raster_size(row, row["settings"])
    return Window(-row["tile_x"], -row["tile_y"], *size) if size else stage.frame


def _window_for(marks: np.ndarray, stage: Stage) -> Window:
    """All of a photo. Of a raster, the marks and a tile's worth around them, with the margin that a detector has."""
    if stage.own == stage.frame:
        return stage.own
    side = stage.row["settings"]["tile_size"]
    low, high = np.floor(marks.min(axis=0)).astype(int), np.ceil(marks.max(axis=0)).astype(int)
    held = Window(*low.tolist(), *(high - low).tolist())
    room = max(side, held.width, held.height)
    return window_around(held.grown((room - max(held.width, held.height)) // 2), room).within(stage.frame)


def outline(
    connection: DuckDBPyConnection, image_id: int, in_file: bool, box: Any, points: Any, name: Any, layer: Any
) -> int:
    """The fractions are of the image, or with `in_file` of the whole raster that it is a tile of."""
    box, points = None if box is None else checked_box(box), _checked_points([] if points is None else points)
    if box is None and not any(is_inside for *_, is_inside in points):
        raise ArgumentError("give a box around the thing, or a point on it")
    if not isinstance(name, str | None):
        raise ArgumentError(f"name must be text, not {name!r:.60}")
    layer, stage = layer_name(layer), Stage.of(connection, image_id, Window(0, 0, 1, 1))
    space = _whole_file(stage) if in_file else stage.own
    marks = (
        np.reshape([*(box or ()), *(part for x, y, _ in points for part in (x, y))], (-1, 2)) * space[2:] + space[:2]
    )
    window, outliner = _window_for(marks, stage), models.open_outliner()
    if not window.meets(stage.frame):
        raise ArgumentError("the raster has no data there")
    places = ((marks - window[:2]) / window[2:]).tolist()
    corners = box and (*places.pop(0), *places.pop(0))
    clicks = [(x, y, is_inside) for (x, y), (*_, is_inside) in zip(places, points, strict=True)]
    tiles = tiles_of_file(connection, image_id, stage.row, window)
    try:
        stage = Stage.of(connection, image_id, window)
        found = outliner.outline_one(stage.shrunk(window, outliner.side).rgb, window[2:], corners, clicks)
        if (home := holding_most(mask := found.mask.moved(window.x, window.y), tiles)) is None:
            raise ArgumentError("the model finds nothing there to outline: try another box, or more points")
        mask = mask.moved(-tiles[home].x, -tiles[home].y)
        stage = stage if home == image_id else Stage.of(connection, home, mask.box)
        row = rows.described(stage, found._replace(mask=mask, name=name, given={"as_given": {"by_hand": True}}))
    except ImageError as error:
        raise ImageError(f"{stage.row['path']} {error}") from None
    with transaction(connection), changing(connection, [home]):
        record(connection, layers(connection).get(layer) or Layer(layer))
        return rows.insert(connection, [row | {"image_id": home, "layer": layer}])[0]
