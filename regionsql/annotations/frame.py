"""How a photo lay when it was annotated: upright, as viewers show it, or as its pixels are stored."""

from typing import NamedTuple

import numpy as np

from ..errors import ImageError
from ..udfs.imaging.direction import UPRIGHT, Turn

_ASK = (
    "Give --drawn-on upright if they were drawn as a viewer shows it, as in Label Studio, "
    "or --drawn-on stored if on its pixels as they are stored (in Python, drawn_on=)"
)


class Frame(NamedTuple):
    """The size to draw at, and the EXIF orientation that brings the drawing upright."""

    width: int
    height: int
    orientation: int = UPRIGHT

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def upright(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(Turn.to_upright(self.orientation).pixels(values))


def choose_frame(
    upright: Frame, orientation: int, drawn_on: str | None, size: tuple[int, int] | None, is_upright_by_rule: bool
) -> Frame:
    """`size` is what the annotations say. The stored size proves nothing: some tools give it, and draw upright."""
    stored = Frame(*Turn.to_upright(orientation).size(*upright.size), orientation)
    if drawn_on or orientation == UPRIGHT:
        return stored if drawn_on == "stored" else upright
    sizes_differ = stored.size != upright.size
    if (size == stored.size and sizes_differ) or (size in (None, stored.size) and not is_upright_by_rule):
        raise ImageError(
            f"EXIF turns or mirrors it, and its annotations do not say whether they follow that. {_ASK}", lasting=False
        )
    return upright
