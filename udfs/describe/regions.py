"""From a label map to the rows of `regions` and `edges`, and the image's graph."""

from typing import NamedTuple

import numpy as np

from ..imaging.color import luv_to_rgb
from ..values import MAX_NODES, TURNLESS_CUES, Row
from ..weights import COLOR_STEPS
from .geometry import GEOMETRY, measure
from .neighbors import enclosures, nearby, shared_borders
from .peano import code_of, level_of
from .shades import by_region, self_term, shades_of
from .sketch import sketch_of
from .texture import textures


class Description(NamedTuple):
    regions: list[Row]
    edges: list[Row]
    graph: Row


def describe(
    luv: np.ndarray, labels: np.ndarray, valid: np.ndarray, aspect: float, exact: np.ndarray | None = None
) -> Description:
    """Labels count from 0, largest first and with no gaps, and -1 is no region.

    `aspect` is width over height. `exact` is the same map at full size, where there is one.
    """
    count = int(labels.max()) + 1
    geometry = measure(labels, count)
    sizes = np.rint(geometry[:, 0] * labels.size).astype(np.int64)
    if exact is not None:
        geometry = measure(exact, count)
    pixels = [part.reshape(3, -1) for part in np.split(by_region(luv, labels, sizes), 3 * np.cumsum(sizes)[:-1])]
    shades = [shades_of(part) for part in pixels]
    means = luv_to_rgb(np.array([part.sum(axis=1) for part in pixels]) / sizes[:, None])
    texture = textures(luv, labels, valid, count)
    sides = shared_borders(labels, count)
    touching, near, inside = sides > 0, nearby(labels, count), enclosures(labels, _may_enclose(geometry))

    regions, sketches = [], []
    for label, (place, rounded) in enumerate(zip(geometry.tolist(), geometry.round(8).tolist(), strict=True)):
        own = self_term(shades[label])
        sketches.append(sketch_of(shades[label], own))
        region = dict(zip(GEOMETRY, rounded, strict=True))
        regions.append(
            {
                "label": label,
                "mask_value": None,
                **region,
                "color": f"#{means[label].tobytes().hex()}",
                "contrast": round(float(texture.contrast[label]), 4),
                "directionality": round(float(texture.directionality[label]), 4),
                "orientation": round(float(texture.orientation[label]), 1),
                "peano": code_of(region["cx"], region["cy"]),
                "peano_level": level_of(*place[3:7]),
                "neighbors": touching[label].nonzero()[0].tolist(),
                "nearby": (near[label] | touching[label]).nonzero()[0].tolist(),
                "enclosed_by": inside[label].nonzero()[0].tolist(),
                "adcs": {
                    "shades": list(map(tuple, shades[label].tolist())),
                    "self": own,
                    "sketch": sketches[label].tolist(),
                },
                "texture": {"mcm": texture.mcm[label].tobytes(), "cues": texture.cues[label].tobytes()},
            }
        )

    # Lengths are in fractions of the long side, so that both axes have one unit.
    centers = geometry[:, 1:3] * [min(aspect, 1), min(1 / aspect, 1)]
    edges = _edges([region["peano"] for region in regions], centers, sides / max(labels.shape))
    return Description(
        regions, edges, _graph(geometry[:, 0], centers.round(4).tolist(), shades, sketches, texture.cues)
    )


def _may_enclose(geometry: np.ndarray) -> np.ndarray:
    """Only a region whose box holds another's, with room on every side."""
    low, high = geometry[:, 3:5], geometry[:, 5:7]
    return ((low[:, None] < low) & (high[:, None] > high)).all(axis=2).sum(axis=1) > 0


def _edges(codes: list[int], centers: np.ndarray, borders: np.ndarray) -> list[Row]:
    starts, ends = borders.nonzero()
    across, down = (centers[ends] - centers[starts]).round(9).T + 0.0
    lengths, angles = np.hypot(across, down).round(6), np.degrees(np.arctan2(down, across)).round(3)
    columns = (each.tolist() for each in (starts, ends, borders[starts, ends].round(6), lengths, angles))
    return [
        {
            "src": src,
            "dst": dst,
            "border": border,
            "distance": length,
            "angle": angle,
            "peano_dist": abs(codes[dst] - codes[src]),
        }
        for src, dst, border, length, angle in zip(*columns, strict=True)
    ]


def _graph(
    areas: np.ndarray,
    centers: list[list[float]],
    shades: list[np.ndarray],
    sketches: list[np.ndarray],
    cues: np.ndarray,
) -> Row:
    mixture = np.concatenate(shades)
    mixture[:, 3] *= np.repeat(areas / areas.sum(), [len(each) for each in shades])
    colors = np.rint(128 + COLOR_STEPS * np.array([*sketches, sketch_of(mixture, self_term(mixture))])).astype(np.uint8)
    looks = [
        {"color": color.tobytes(), "texture": cue[:TURNLESS_CUES].tobytes()}
        for color, cue in zip(colors, cues, strict=True)
    ]
    # By the root of its area, a subject is not drowned by its background.
    weights = np.sqrt(areas[:MAX_NODES])
    nodes = [
        {
            "label": label,
            "weight": weight,
            "x": centers[label][0],
            "y": centers[label][1],
            **looks[label],
        }
        for label, weight in enumerate((weights / weights.sum()).tolist())
    ]
    return {**looks[-1], "nodes": nodes}
