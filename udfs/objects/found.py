"""An object before it is described, and what finds such objects."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..values import Row
from .mask import Mask

# So that a shape which is moved there and back has its own numbers again.
_DECIMALS = 8


class Found(NamedTuple):
    """`name` becomes `objects.class`. `given` holds the other columns that an annotation fills."""

    mask: Mask
    name: str | None = None
    score: float | None = None
    given: Row | None = None

    def with_mask(self, mask: Mask, to_new: np.ndarray | None = None) -> "Found":
        """`to_new` is the 3 × 3 matrix that has shifted or turned it. With none, the shapes that it came with no longer hold."""
        given = self.given or {}
        return self._replace(
            mask=mask, given=given | {"as_given": with_shapes_moved(given.get("as_given", {}), to_new)}
        )


def with_shapes_moved(as_given: Row, to_new: np.ndarray | None) -> Row:
    if to_new is None:
        return as_given | {"box": None, "area": None, "polygons": [] if as_given.get("polygons") == [] else None}
    if np.array_equal(to_new, np.eye(3)):
        return as_given

    def moved(points: list[float]) -> np.ndarray:
        return np.reshape(points, (-1, 2)) @ to_new[:2, :2].T + to_new[:2, 2]

    box, polygons = as_given.get("box"), as_given.get("polygons")
    if box:
        ends = moved([*box[:2], box[0] + box[2], box[1] + box[3]])
        box = np.append(ends.min(axis=0), np.ptp(ends, axis=0)).round(_DECIMALS).tolist()
    return as_given | {
        "box": box,
        "polygons": polygons and [moved(each).ravel().round(_DECIMALS).tolist() for each in polygons],
    }


class Finder(ABC):
    # What the library records to find it again.
    name: str
    # The names that it may give, by their numbers.
    classes: Mapping[int, str] = {}
    # The long side beyond which it sees no more of a picture.
    side: int
    # The most pixels of a raster, a side, that it should see at once.
    raster_side: int | None = None

    def over_rasters(self) -> "Finder":
        return self

    @abstractmethod
    def find(self, rgb: np.ndarray, size: tuple[int, int]) -> list[Found]:
        """`rgb` may be smaller than the picture, whose width and height are `size`. The masks have that size."""
