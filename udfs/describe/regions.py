"""From a label map to the rows of `regions` and `edges`, and the image's graph and shades."""

from typing import NamedTuple

import numpy as np

from ..imaging.color import luv_to_rgb
from ..records import Ragged, Records, rows_of
from ..values import MAX_NODES, NEAR, TURNLESS_CUES, Row
from ..weights import COLOR_STEPS
from .edges import edges_between
from .geometry import GEOMETRY, measure
from .neighbors import enclosures, nearby, shared_borders
from .peano import codes_of, levels_of
from .scene import scenes
from .shades import MOST_SHADES, Palettes, by_region, palettes, self_term
from .sketch import sketch_of
from .texture import textures

# In a fine cut, a region has a shade for so many pixels, and at least a few.
_PIXELS_A_SHADE, _FEW_SHADES = 32, 3


class Description(NamedTuple):
    """Edges name their regions by label. `whole` has the image's own columns."""

    regions: Records
    edges: Records
    whole: Row


def describe(
    luv: np.ndarray,
    labels: np.ndarray,
    valid: np.ndarray,
    aspect: float,
    exact: np.ndarray | None = None,
    is_fine: bool = False,
) -> Description:
    """Labels count from 0, largest first and with no gaps, and -1 is no region.

    `aspect` is width over height. `exact` is the same map at full size, where there is one.
    """
    count = int(labels.max()) + 1
    geometry = measure(labels, count)
    sizes = np.rint(geometry[:, 0] * labels.size).astype(np.int64)
    if exact is not None:
        geometry = measure(exact, count)
    most = (sizes // _PIXELS_A_SHADE).clip(_FEW_SHADES, MOST_SHADES) if is_fine else np.full(count, MOST_SHADES)
    *found, means = palettes(by_region(luv, labels, sizes), sizes, most)
    colors, texture = Palettes(*found), textures(luv, labels, valid, count)
    touching, sides = shared_borders(labels, count)
    place = dict(zip(GEOMETRY, geometry.round(8).T, strict=True))
    digits = luv_to_rgb(means).tobytes().hex()
    regions = {
        "label": np.arange(count, dtype=np.int32),
        **place,
        "color": np.array([f"#{digits[start : start + 6]}" for start in range(0, len(digits), 6)], object),
        "contrast": texture.contrast[:count].round(4),
        "directionality": texture.directionality[:count].round(4),
        "orientation": texture.orientation[:count].round(1),
        "peano": codes_of(place["cx"], place["cy"]),
        "peano_level": levels_of(*geometry.T[3:7]),
        "neighbors": touching,
        "nearby": nearby(labels, count, max(round(NEAR * max(labels.shape)), 1)),
        "enclosed_by": enclosures(labels, count),
        "adcs": colors.adcs,
        "texture": {"mcm": texture.mcm[:count], "cues": texture.cues[:count]},
    }
    # Lengths are in fractions of the long side, so that both axes have one unit.
    centers = geometry[:, 1:3] * [min(aspect, 1), min(1 / aspect, 1)]
    src, dst = touching.owners, touching.items
    steps, codes = centers[dst] - centers[src], regions["peano"][dst] - regions["peano"][src]
    edges = edges_between(src, dst, sides / max(labels.shape), steps, codes)
    scene = Palettes(*scenes(colors.shades, colors.starts, place["area"].copy(), np.array([0, count])))
    graph = _graph(geometry[:, 0], centers, colors, scene, texture.cues)
    return Description(regions, edges, {"graph": graph, "scene_adcs": rows_of(scene.adcs)[0]})


def _whole_sketch(areas: np.ndarray, colors: Palettes, scene: Palettes) -> np.ndarray:
    """Of all the regions' shades together. Their self term takes every pair, so for very many the scene's stand in."""
    if len(areas) > MAX_NODES:
        return scene.sketches[0]
    mixture = colors.shades.copy()
    mixture[:, 3] *= (areas / areas.sum())[Ragged(colors.starts, mixture).owners]
    return sketch_of(mixture, self_term(mixture))


def _graph(areas: np.ndarray, centers: np.ndarray, colors: Palettes, scene: Palettes, cues: np.ndarray) -> Row:
    # By the root of its area, a subject is not drowned by its background.
    weights = np.sqrt(areas[:MAX_NODES])
    sketches = np.vstack([colors.sketches[: len(weights)], _whole_sketch(areas, colors, scene)])
    looks = [
        {"color": color.tobytes(), "texture": cue[:TURNLESS_CUES].tobytes()}
        for color, cue in zip(
            np.rint(128 + COLOR_STEPS * sketches).astype(np.uint8), [*cues[: len(weights)], cues[-1]], strict=True
        )
    ]
    places = zip((weights / weights.sum()).tolist(), centers[: len(weights)].round(4).tolist(), strict=True)
    nodes = [
        {"label": label, "weight": weight, "x": x, "y": y, **looks[label]}
        for label, (weight, (x, y)) in enumerate(places)
    ]
    return {**looks[-1], "nodes": nodes}
