"""An object before it is described, and what finds such objects."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..values import Row
from .mask import Mask


class Found(NamedTuple):
    """`name` becomes `objects.class`. `given` holds the other columns that an annotation fills."""

    mask: Mask
    name: str | None = None
    score: float | None = None
    given: Row | None = None

    def with_mask(self, mask: Mask) -> "Found":
        """The box, the area and the polygons that it came with no longer hold."""
        given = self.given or {}
        as_given = given.get("as_given", {}) | dict.fromkeys(("box", "area", "polygons"))
        return self._replace(mask=mask, given=given | {"as_given": as_given})


class Finder(ABC):
    # What the library records to find it again.
    name: str
    # The names that it may give, by their numbers.
    classes: Mapping[int, str] = {}
    # The long side beyond which it sees no more of a picture.
    side: int

    @abstractmethod
    def find(self, rgb: np.ndarray, size: tuple[int, int]) -> list[Found]:
        """`rgb` may be smaller than the picture, whose width and height are `size`. The masks have that size."""
