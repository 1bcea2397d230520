"""`graph_dist` without its layout term, which bounds it: from one image to many, for LANES of its regions at once."""

import numpy as np

from ..compiled import lean_kernel
from ..values import MAX_NODES, SKETCH_SIZE, TURNLESS_CUES, Graphs
from ..weights import COLOR_STEPS, TEXTURE_STEPS, WHOLE_SHARE
from .graph import whole_distance
from .lanes import LANES, best_partners

f32 = np.float32
_partners = best_partners((SKETCH_SIZE, TURNLESS_CUES))


def _tables(looks: np.ndarray) -> np.ndarray:
    """(groups, axes / 2 + 1, LANES): each int32 holds two axes of a row times −2, and the last its sum of squares."""
    rows = np.pad(looks.astype(np.int32), ((0, -len(looks) % LANES), (0, 0)), "edge")
    table = np.column_stack([(-2 * rows).astype(np.int16).view(np.int32), (rows * rows).sum(axis=1, dtype=np.int32)])
    return table.reshape(len(rows) // LANES, LANES, -1).transpose(0, 2, 1).copy()


def add_appearance(images: Graphs, wanted: Graphs, color: float, texture: float, start: int, out: np.ndarray) -> None:
    # The spare lanes repeat the last region, with no weight.
    weights = np.pad(wanted.weights, (0, -len(wanted.weights) % LANES)).reshape(-1, LANES)
    tables = _tables(wanted.node_color), _tables(wanted.node_texture)
    _add(images, wanted, weights, tables, color, texture, start, np.empty(MAX_NODES, f32), out)


@lean_kernel
def _add(
    images: Graphs,
    wanted: Graphs,
    weights: np.ndarray,
    tables: tuple[np.ndarray, np.ndarray],
    color: float,
    texture: float,
    start: int,
    partners: np.ndarray,
    out: np.ndarray,
) -> None:
    looks, scales = (images.node_color, images.node_texture), (f32(color / COLOR_STEPS), f32(texture / TEXTURE_STEPS))
    for node in range(MAX_NODES):
        partners[node] = np.inf
    for place in range(len(out)):
        first, stop, both_ways = images.offsets[start + place], images.offsets[start + place + 1], f32(0)
        for group in range(len(weights)):
            both_ways += _partners(
                looks, first, stop, (tables[0][group], tables[1][group]), scales, weights[group], partners
            )
        for node in range(np.uint64(stop - first)):
            both_ways += images.weights[np.uint64(first) + node] * partners[node]
            partners[node] = np.inf
        whole = whole_distance(images, start + place, wanted, 0, color, texture)
        out[place] += WHOLE_SHARE * whole + (1 - WHOLE_SHARE) / 2 * both_ways
