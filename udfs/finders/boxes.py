"""What a detector says of an object, before it is outlined."""

from typing import NamedTuple

# xmin, ymin, xmax and ymax, as fractions of the picture.
Corners = tuple[float, ...]


class Box(NamedTuple):
    corners: Corners
    name: str
    score: float
