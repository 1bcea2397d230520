"""Distances between two images' region graphs (Peano paper, section 5)."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..values import MAX_NODES, SKETCH_SIZE, TURNLESS_CUES, Graphs, Row
from ..weights import COLOR_STEPS, TEXTURE_STEPS, WHOLE_SHARE
from .lanes import squared_distance

_colors, _textures = squared_distance(SKETCH_SIZE), squared_distance(TURNLESS_CUES)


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
                across, down = np.float64(b.x[y]) - a.x[x], np.float64(b.y[y]) - a.y[x]
                if cost < best or across * across + down * down < nearest:
                    best, nearest, dx, dy = cost, across * across + down * down, float(across), float(down)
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


@kernel
def _node_distances(a: Graphs, b: Graphs, row: int, color: float, texture: float) -> np.ndarray:
    costs = np.empty((a.offsets[row + 1] - a.offsets[row], b.offsets[row + 1] - b.offsets[row]))
    for x in range(costs.shape[0]):
        for y in range(costs.shape[1]):
            costs[x, y] = node_distance(a, a.offsets[row] + x, b, b.offsets[row] + y, color, texture)
    return costs


def match(a: Graphs, b: Graphs, row: int, color: float, texture: float, layout: float) -> Row:
    """Eq. 5 for one row: min(n, n') pairs, by the assignment of least visual distance.

    δ is the mean length by which the vectors from a region to the other matched ones change.
    The pairs name nodes by their places in the graphs.
    """
    from scipy.optimize import linear_sum_assignment

    costs = _node_distances(a, b, row, color, texture)
    here, there = (
        g.x[g.offsets[row] : g.offsets[row + 1]] + 1j * g.y[g.offsets[row] : g.offsets[row + 1]] for g in (a, b)
    )
    shifts = there - here[:, None]
    # Of assignments that look the same, the one that moves least.
    left, right = linear_sum_assignment(costs + 1e-9 * np.abs(shifts))
    moves, looks = shifts[left, right], costs[left, right]
    edges = np.abs(moves[:, None] - moves).sum() / max(len(moves) - 1, 1)
    return {
        "score": float(looks.sum() + layout * edges) / len(moves),
        "pairs": list(zip(left.tolist(), right.tolist(), looks.tolist(), strict=True)),
    }
