"""Descriptions as the kernels see them: flat arrays that hold many values."""

import os
from typing import Any, NamedTuple

import numpy as np

# One SQL struct or table row, by field name.
Row = dict[str, Any]
# An image: its path, or its bytes.
Source = str | os.PathLike[str] | bytes
# (xmin, ymin, xmax, ymax) in fractions of the upright image.
Box = tuple[float, float, float, float]

MAX_PALETTE = 256
SHARE_TOLERANCE = 1e-4


class Signatures(NamedTuple):
    """`adcs` values. Value i owns the places offsets[i]:offsets[i + 1] of (l, u, v, share)."""

    offsets: np.ndarray
    shades: tuple[np.ndarray, ...]
    self_terms: np.ndarray


class Analysis(NamedTuple):
    """One image's rows, before they have ids. Edges name their regions by label."""

    image: Row
    regions: list[Row]
    edges: list[Row]
    previews: Row
