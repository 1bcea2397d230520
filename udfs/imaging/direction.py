"""The mirrorings and quarter turns that bring a photo upright, and a raster nearest to north-up."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..values import Window

UPRIGHT = 1
_EAST_AND_NORTH = {"EAST": (1, 0), "WEST": (-1, 0), "NORTH": (0, 1), "SOUTH": (0, -1)}


class Turn(NamedTuple):
    """Rows and columns are swapped first, and then mirrored."""

    swaps: bool = False
    mirrors_x: bool = False
    mirrors_y: bool = False

    @staticmethod
    def to_upright(orientation: object) -> "Turn":
        """Anything that is not one of EXIF's orientations leaves a photo as it is."""
        return _TO_UPRIGHT.get(orientation, Turn())

    @classmethod
    def to_north_up(cls, transform: Sequence[float], wkt: str = "") -> "Turn":
        steps = np.reshape(transform[:6], (2, 3))[:, :2]
        axes = re.findall(r'AXIS\["[^"]*",(EAST|WEST|NORTH|SOUTH)\]', wkt)[-2:]
        if "WEST" in axes and "PROJCS" in wkt and len(axes) == 2:  # As in South Africa's and Czechia's grids.
            steps = np.transpose([_EAST_AND_NORTH[axis] for axis in axes]) @ steps
        (a, b), (d, e) = steps.tolist()
        return cls(True, b < 0, d > 0) if abs(b * d) > abs(a * e) else cls(False, a < 0, e > 0)

    def size(self, width: int, height: int) -> tuple[int, int]:
        """After the turn, or before it."""
        return (height, width) if self.swaps else (width, height)

    def pixels(self, stored: np.ndarray) -> np.ndarray:
        """(rows, columns, ...) as they are stored, to upright or north-up."""
        turned = stored.swapaxes(0, 1) if self.swaps else stored
        return turned[:: -1 if self.mirrors_y else 1, :: -1 if self.mirrors_x else 1]

    def to_stored(self, width: int, height: int) -> np.ndarray:
        """The 3 × 3 matrix from a point of the north-up raster, which has this size, to that point in the file."""
        x = [-1, 0, width] if self.mirrors_x else [1, 0, 0]
        y = [0, -1, height] if self.mirrors_y else [0, 1, 0]
        return np.array([y, x, [0, 0, 1]] if self.swaps else [x, y, [0, 0, 1]])

    def stored_window(self, window: Window, width: int, height: int) -> Window:
        x = width - window.x - window.width if self.mirrors_x else window.x
        y = height - window.y - window.height if self.mirrors_y else window.y
        return Window(y, x, window.height, window.width) if self.swaps else Window(x, y, window.width, window.height)


# By EXIF's orientation.
_TO_UPRIGHT: dict[object, Turn] = {
    2: Turn(mirrors_x=True),
    3: Turn(mirrors_x=True, mirrors_y=True),
    4: Turn(mirrors_y=True),
    5: Turn(swaps=True),
    6: Turn(swaps=True, mirrors_x=True),
    7: Turn(swaps=True, mirrors_x=True, mirrors_y=True),
    8: Turn(swaps=True, mirrors_y=True),
}
