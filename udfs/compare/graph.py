"""Distances between two images' region graphs (Peano paper, section 5)."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..values import MAX_NODES, SKETCH_SIZE, TURNLESS_CUES, Graphs
from ..weights import COLOR_STEPS, TEXTURE_STEPS, WHOLE_SHARE
from .assignment import FREE, assign
from .lanes import on_stack, squared_distance

_colors, _textures = squared_distance(SKETCH_SIZE), squared_distance(TURNLESS_CUES)
_partners = on_stack(np.int64, MAX_NODES)


@lean_kernel
def _mix(colors: int, textures: int, color: float, texture: float) -> float:
    return color / COLOR_STEPS * np.sqrt(np.float64(colors)) + texture / TEXTURE_STEPS * np.sqrt(np.float64(textures))


@lean_kernel
def whole_distance(a: Graphs, i: int, b: Graphs, j: int, color: float, texture: float) -> float:
    return _mix(_colors(a.color, i, b.color, j), _textures(a.texture, i, b.texture, j), color, texture)


@lean_kernel
def node_distance(a: Graphs, x: int, b: Graphs, y: int, color: float, texture: float) -> float:
    return _mix(
        _colors(a.node_color, x, b.node_color, y), _textures(a.node_texture, x, b.node_texture, y), color, texture
    )


@lean_kernel
def _shift(a: Graphs, x: int, b: Graphs, y: int) -> tuple[float, float]:
    return float(np.float64(b.x[y]) - a.x[x]), float(np.float64(b.y[y]) - a.y[x])


@lean_kernel
def _one_way(a: Graphs, i: int, b: Graphs, j: int, costs: np.ndarray, layout: float) -> float:
    """Each region of `a` takes its best partner in `b`; of equals, the nearest.

    The edge term is the spread of the shifts from regions to partners. Its square is half the mean
    squared change of the vector between any two regions, so a shift of the whole scene is free.
    """
    look = shift_x = shift_y = squares = 0.0
    for x in range(a.offsets[i], a.offsets[i + 1]):
        best, nearest, dx, dy = np.inf, np.inf, 0.0, 0.0
        for y in range(b.offsets[j], b.offsets[j + 1]):
            cost = costs[x - a.offsets[i], y - b.offsets[j]]
            if cost <= best:
                across, down = _shift(a, x, b, y)
                if cost < best or across * across + down * down < nearest:
                    best, nearest, dx, dy = cost, across * across + down * down, across, down
        look += a.weights[x] * best
        shift_x += a.weights[x] * dx
        shift_y += a.weights[x] * dy
        squares += a.weights[x] * nearest
    variance = squares - shift_x * shift_x - shift_y * shift_y
    return (1 - WHOLE_SHARE) * look + (layout * np.sqrt(variance) if variance > 1e-7 else 0.0)


@lean_kernel
def distance(
    a: Graphs, i: int, b: Graphs, j: int, color: float, texture: float, layout: float, costs: np.ndarray
) -> float:
    """`graph_dist`. `costs` is scratch space, (MAX_NODES, MAX_NODES)."""
    for x in range(a.offsets[i], a.offsets[i + 1]):
        for y in range(b.offsets[j], b.offsets[j + 1]):
            costs[x - a.offsets[i], y - b.offsets[j]] = node_distance(a, x, b, y, color, texture)
    both = _one_way(a, i, b, j, costs, layout) + _one_way(b, j, a, i, costs.T, layout)
    return WHOLE_SHARE * whole_distance(a, i, b, j, color, texture) + both / 2


@kernel
def to_rows(a: Graphs, rows: np.ndarray, wanted: Graphs, color: float, texture: float, layout: float) -> np.ndarray:
    out, costs = np.empty(len(rows)), np.empty((MAX_NODES, MAX_NODES))
    for place in range(len(rows)):
        out[place] = distance(a, rows[place], wanted, 0, color, texture, layout, costs)
    return out


@lean_kernel
def match(
    a: Graphs, b: Graphs, color: float, texture: float, layout: float, costs: np.ndarray, partners: np.ndarray
) -> float:
    """Eq. 5, for an `a` and a `b` of one graph each: min(n, n') pairs, by the assignment of least visual distance.

    `partners` gets the node of `b` for each of `a`, or FREE. δ is the mean length by which the vectors
    from a region to the other matched ones change.
    """
    ours, theirs = a.offsets[1], b.offsets[1]
    for x in range(ours):
        for y in range(theirs):
            across, down = _shift(a, x, b, y)
            # Of assignments that look the same, the one that moves least.
            costs[x, y] = node_distance(a, x, b, y, color, texture) + 1e-9 * np.sqrt(across * across + down * down)
    if ours <= theirs:
        assign(costs, ours, theirs, partners, _partners())
    else:
        assign(costs.T, theirs, ours, _partners(), partners)

    looks = edges = 0.0
    for x in range(ours):
        if partners[x] != FREE:
            looks += node_distance(a, x, b, partners[x], color, texture)
            across, down = _shift(a, x, b, partners[x])
            for other in range(x):
                if partners[other] != FREE:
                    other_across, other_down = _shift(a, other, b, partners[other])
                    edges += 2 * np.sqrt((across - other_across) ** 2 + (down - other_down) ** 2)
    pairs: int = min(ours, theirs)
    return (looks + layout * edges / max(pairs - 1, 1)) / pairs
