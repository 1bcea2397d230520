"""From a label map to the rows of `regions` and `edges`."""

import numpy as np

from ..imaging.color import luv_to_rgb
from ..values import Row
from .geometry import GEOMETRY, measure
from .neighbors import shared_borders
from .shades import by_region, self_term, shades_of


def describe_regions(luv: np.ndarray, labels: np.ndarray) -> list[Row]:
    """One row a label. Labels count from 0 with no gaps, and -1 is no region."""
    count = int(labels.max()) + 1
    geometry = measure(labels, count)
    sizes = np.rint(geometry[:, 0] * labels.size).astype(np.int64)
    pixels = [part.reshape(3, -1) for part in np.split(by_region(luv, labels, sizes), 3 * np.cumsum(sizes)[:-1])]
    means = luv_to_rgb(np.array([part.mean(axis=1) for part in pixels]))
    return [
        {
            "label": label,
            **dict(zip(GEOMETRY, place, strict=True)),
            "color": f"#{means[label].tobytes().hex()}",
            "adcs": adcs_value(shades_of(pixels[label])),
        }
        for label, place in enumerate(geometry.round(6).tolist())
    ]


def adcs_value(shades: np.ndarray) -> Row:
    return {"shades": list(map(tuple, shades.tolist())), "self": self_term(shades)}


def describe_edges(labels: np.ndarray, regions: list[Row]) -> list[Row]:
    """One row for each ordered pair of touching regions, by label."""
    sides = shared_borders(labels, len(regions))
    return [
        {"src": src, "dst": dst, "border": round(int(sides[src, dst]) / max(labels.shape), 6)}
        for src, dst in np.argwhere(sides).tolist()
    ]
