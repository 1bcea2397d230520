"""The one object that a box or some clicks point at."""

from collections.abc import Sequence

import numpy as np

from ..errors import ArgumentError
from ..meaning.base import failing_as
from ..objects.found import Found
from ..values import OUTLINE_CONTEXT, Window
from .boxes import Corners
from .edges import Sketch, around
from .sam import Sam
from .sam_decoder import Role

Point = tuple[float, float, bool]
# Someone waits for one object, and cares for its edge, so SAM sees it at the size that it was trained at.
_SIDE = 1024


class Outliner:
    side = 4096

    def __init__(self, sam: Sam) -> None:
        self._sam, self.name = sam, sam.name

    def outline_one(
        self, rgb: np.ndarray, size: tuple[int, int], box: Corners | None = None, points: Sequence[Point] | None = None
    ) -> Found:
        """All in fractions of the picture. The mask is empty if SAM sees nothing there."""
        points = points or []
        if box is None and not any(is_inside for *_, is_inside in points):
            raise ArgumentError("to outline an object, give a box or a point that lies on it")
        if box is not None and not (max(box[0], 0) < min(box[2], 1) and max(box[1], 0) < min(box[3], 1)):
            raise ArgumentError("a box is (xmin, ymin, xmax, ymax), and must hold a part of the image")
        places = [(x, y) for x, y, _ in points] + ([] if box is None else [(box[0], box[1]), (box[2], box[3])])
        roles = [Role.INSIDE if is_inside else Role.OUTSIDE for *_, is_inside in points]
        roles += [] if box is None else [Role.TOP_LEFT, Role.BOTTOM_RIGHT]
        marks, (height, width) = np.clip(places, 0, 1), rgb.shape[:2]
        # Clicks alone do not tell how far the object reaches.
        window = Window(0, 0, width, height) if box is None else _window_for(marks, (width, height))
        part = rgb[window.slices(Window(0, 0, width, height))]
        with failing_as(f"cannot run {self.name}"):
            sketch = self._sketch(part, (marks * (width, height) - window[:2]) / window[2:], roles)
        x, y, right, bottom = (
            round(end * size[axis % 2] / (width, height)[axis % 2])
            for axis, end in enumerate((window.x, window.y, window.x + window.width, window.y + window.height))
        )
        mask = sketch.mask((right - x, bottom - y))
        return Found(mask.moved(x, y) if mask else mask, None, sketch.quality)

    def _sketch(self, rgb: np.ndarray, marks: np.ndarray, roles: list[Role]) -> Sketch:
        [answer] = self._sam.ask(self._sam.see(rgb, [(_SIDE, _SIDE)]), marks[None], roles)
        sure, *readings = answer.sketches()
        if len(roles) == 1:
            return max(readings, key=lambda sketch: sketch.quality).without_specks()
        if Role.TOP_LEFT in roles:
            # A click outside the box widens it.
            held = marks[[role != Role.OUTSIDE for role in roles]]
            sure = sure.within((*held.min(0), *held.max(0)))
        # With clicks, a speck may be just what was asked for.
        return sure.without_specks() if roles[0] == Role.TOP_LEFT else sure


def _window_for(marks: np.ndarray, size: tuple[int, int]) -> Window:
    held = around((*marks.min(0), *marks.max(0)), size, margin=0)
    side = max(OUTLINE_CONTEXT * max(held.width, held.height), _SIDE)
    width, height = min(side, size[0]), min(side, size[1])
    x = min(max(held.x - (width - held.width) // 2, 0), size[0] - width)
    return Window(x, min(max(held.y - (height - held.height) // 2, 0), size[1] - height), width, height)
