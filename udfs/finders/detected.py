"""A detector's boxes, outlined."""

import numpy as np

from ..meaning.base import failing_as
from ..objects.found import Finder, Found
from .detector import Detector
from .duplicates import distinct
from .sam import SIDE, Sam

# DETR scores most things near 1, so how well a thing is outlined may decide among them. This exponent keeps that slight.
_QUALITY_POWER = 0.1


class Detected(Finder):
    def __init__(self, detector: Detector, sam: Sam) -> None:
        self._detector, self._sam = detector, sam
        self.name, self.classes, self.side = detector.name, detector.classes, max(detector.side, SIDE)

    def find(self, rgb: np.ndarray, size: tuple[int, int]) -> list[Found]:
        with failing_as(f"cannot run {self.name}"):
            boxes = self._detector.boxes(rgb)
        with failing_as(f"cannot run {self._sam.name}"):
            sketches = self._sam.in_boxes(rgb, [box.corners for box in boxes])
        return distinct(
            Found(sketch.mask(size), box.name, box.score * sketch.quality**_QUALITY_POWER)
            for box, sketch in zip(boxes, sketches, strict=True)
        )
