"""Descriptions as the kernels see them: flat arrays that hold many values."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .records import Records

# One SQL struct or table row, by field name.
Row = dict[str, Any]
# An image: its path, or its bytes.
Source = str | os.PathLike[str] | bytes
# (xmin, ymin, xmax, ymax) in fractions of the upright image.
Box = tuple[float, float, float, float]

# Of a tile, in its raster.
Corner = tuple[int | None, int | None]
PHOTO: Corner = (None, None)

# The lengths of the lists in a value.
SKETCH_SIZE = 24
MCM_SIZE = 144
CUES = 26
# A graph leaves out the last cues, which tell flat lines from upright ones.
TURNLESS_CUES = 24

# How far `near` reaches, as a share of an image's long side.
NEAR = 0.1
# A graph holds an image's largest regions, and a mask may name this many.
MAX_NODES = 64
MAX_REGIONS = 1000
# Of one layer, in an image.
MAX_OBJECTS = 5000
# The first object's label, which is past any that a label map holds.
OBJECT_LABELS = 100_000
# `outline` shows its model a small object in a window of so many times its size.
OUTLINE_CONTEXT = 3
MAX_PALETTE = 256
# What `color_name` answers, and those terms in either spelling.
COLOR_TERMS = ("black", "gray", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
BASIC_COLORS = (*COLOR_TERMS[:2], "grey", *COLOR_TERMS[2:])
SHARE_TOLERANCE = 1e-4
# A search keeps the rows this close to the last one wanted, so that DuckDB's own sums decide ties.
TIE = 1e-9


class Window(NamedTuple):
    """A box of whole pixels, such as a tile of a raster."""

    x: int
    y: int
    width: int
    height: int

    @staticmethod
    def around(windows: Iterable["Window"]) -> "Window":
        left, top, right, bottom = zip(*((x, y, x + width, y + height) for x, y, width, height in windows), strict=True)
        return Window(min(left), min(top), max(right) - min(left), max(bottom) - min(top))

    def moved(self, x: int, y: int) -> "Window":
        return self._replace(x=self.x + x, y=self.y + y)

    def corners(self, outer: "Window | None" = None) -> np.ndarray:
        """Left, top, right and bottom, from the origin or from the corner of another."""
        return np.array([self.x, self.y, self.x + self.width, self.y + self.height]) - np.tile(
            outer[:2] if outer else (0, 0), 2
        )

    def scaled_size(self, scale: float) -> tuple[int, int]:
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    def grown(self, margin: int) -> "Window":
        return Window(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def within(self, other: "Window") -> "Window":
        """What the two share, which may have no width or no height."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right, bottom = (
            min(self.x + self.width, other.x + other.width),
            min(self.y + self.height, other.y + other.height),
        )
        return Window(x, y, max(right - x, 0), max(bottom - y, 0))

    def meets(self, other: "Window") -> bool:
        return min(self.within(other)[2:]) > 0

    def slices(self, outer: "Window") -> tuple[slice, slice]:
        """Its rows and columns in an array for a window that holds it."""
        top, left = self.y - outer.y, self.x - outer.x
        return slice(top, top + self.height), slice(left, left + self.width)


class Look(NamedTuple):
    """How a raster's samples become colours: these bands, from 1, stretched from `low` to `high`."""

    bands: list[int]
    low: float
    high: float


class Scale(NamedTuple):
    """How a file's deep samples were shown."""

    look: Look
    # True where neither the file nor the settings had a range, so that it is the samples' own.
    is_own: bool = False
    warning: str | None = None


class Collar(NamedTuple):
    """The black or white that fills a raster round its ground. `cells` is a grid over `extent`, true where it lies."""

    level: int
    cells: np.ndarray
    extent: Window


class Survey(NamedTuple):
    """What is decided once for a whole raster, so that its tiles compare."""

    scale: Scale
    alpha_cuts: bool
    collars: tuple[Collar, ...] = ()
    # For a cut on all the bands: their means and deviations, as two rows.
    levels: np.ndarray | None = None


class Samples(NamedTuple):
    """A window of a raster's bands as they are stored, (bands, rows, columns), and which are data.

    A sample times its band's scale, plus its offset, is in the raster's own units.
    """

    values: np.ndarray
    known: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray


class Signatures(NamedTuple):
    """`adcs` values. Value i owns the places offsets[i]:offsets[i + 1] of (l, u, v, share)."""

    offsets: np.ndarray
    shades: tuple[np.ndarray, ...]
    self_terms: np.ndarray


class PackedShades(NamedTuple):
    """Many `adcs` values in memory. Value i has the rows shades[offsets[i]:offsets[i + 1]], which count in `units`."""

    offsets: np.ndarray
    shades: np.ndarray
    units: np.ndarray
    self_terms: np.ndarray
    longest: int


class Graphs(NamedTuple):
    """`graph` values. Value i has row i of `color` and `texture`, and nodes offsets[i]:offsets[i + 1]."""

    color: np.ndarray
    texture: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray
    x: np.ndarray
    y: np.ndarray
    node_color: np.ndarray
    node_texture: np.ndarray


class Analysis(NamedTuple):
    """One image's rows, before they have ids. Edges name their regions by label."""

    image: Row
    regions: Records
    edges: Records
    previews: Row
    # The corner of the stored tile whose place it takes.
    former: Corner = PHOTO

    @property
    def size(self) -> int:
        """How many regions it has."""
        return len(self.regions["label"])


# So that the product of two embeddings fits 31 bits.
MAX_DIMENSIONS = 16_384
# The model of a plain vector, which compares with any embedding of its width.
ANY_MODEL = -1
# A region shows a phrase if their cosine is at least this, and at least this part of its cosine with its subject.
SHOWS_FLOOR, SHOWS_RATIO = 0.06, 0.5
