"""The exact nearest images, by filter and refine.

Every term of `graph_dist` is 0 or more, so any part of the sum bounds it: first the term for the
whole images, then each region of the query with its best partner, heaviest first.
"""

import numpy as np

from ..compiled import lean_kernel
from ..values import MAX_NODES, TIE, Graphs
from .best import tighten
from .graph import distance, node_distance, whole_distance
from .weights import WHOLE_SHARE, GraphTerms


def search(
    images: Graphs, wanted: Graphs, weights: GraphTerms, k: int, limit: float, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of `rows`: some, with their distances, among which are the k nearest within `limit` and their ties."""
    kept, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
    scratch = np.empty(len(rows)), np.full(k, np.inf), np.empty((MAX_NODES, MAX_NODES))
    found = _search(images, wanted, tuple(weights), float(limit), rows, scratch, kept, distances)
    return kept[:found], distances[:found]


@lean_kernel
def _search(
    images: Graphs,
    wanted: Graphs,
    weights: tuple[float, ...],
    limit: float,
    rows: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    kept: np.ndarray,
    distances: np.ndarray,
) -> int:
    (color, texture, layout), (bounds, best, costs) = weights, scratch
    nearest, found = np.inf, 0
    for place in range(len(rows)):
        bounds[place] = WHOLE_SHARE * whole_distance(images, rows[place], wanted, 0, color, texture)
        nearest = min(nearest, bounds[place])

    # The likeliest go first, so that the limit is tight for the rest.
    done = -np.inf
    for reach in (nearest + 0.03 * (color + texture), nearest + 0.05 * (color + texture), np.inf):
        for place in range(len(rows)):
            row, bound = rows[place], bounds[place]
            if not done < bound <= min(reach, limit + TIE):
                continue
            for y in range(len(wanted.weights)):
                partner = np.inf
                for x in range(images.offsets[row], images.offsets[row + 1]):
                    partner = min(partner, node_distance(images, x, wanted, y, color, texture))
                bound += (1 - WHOLE_SHARE) / 2 * wanted.weights[y] * partner
                if bound > limit + TIE:
                    break
            if bound > limit + TIE:
                continue
            apart = distance(images, row, wanted, 0, color, texture, layout, costs)
            if apart <= limit:
                kept[found], distances[found] = row, apart
                found += 1
                limit = tighten(best, apart, limit)
        done = reach
    return found
