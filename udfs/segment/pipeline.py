"""The steps of a segmentation, in order: classify cells, grow their cores, merge neighbours."""

import numpy as np

from . import fcm, ldqc
from .adjacency import MIN_AREA, PIXELS, Adjacency, adjacency, merge, weights_for
from .cells import cell_side, components, erode, vote
from .grow import UNCLAIMED, gradients, grow

# How fast the highest cost of a merge falls with the logarithm of the granularity.
_COST_PER_GRANULARITY = 1.5


def segment(luv: np.ndarray, valid: np.ndarray, segmenter: str, granularity: float) -> np.ndarray:
    """An int32 label for each pixel, or -1 where there is no region.

    `luv` is (3, height, width) and `valid` is (height, width), with at least one true pixel.
    Labels count from 0, largest region first.
    """
    whole = valid.astype(np.int32) - 1
    if segmenter == "none":
        return whole
    pieces, graph = oversegment(luv, valid, segmenter)
    sizes = graph.nodes[:, PIXELS].copy()
    owners = merge(*graph, weights_for(graph.nodes), -_COST_PER_GRANULARITY * np.log(granularity))
    kept = owners >= 0
    if 2 * sizes[kept].sum() < np.count_nonzero(valid):
        # Confetti, or print on a clear ground: the specks together are the picture.
        return whole
    areas = np.bincount(owners[kept], sizes[kept])
    rank = np.argsort(np.argsort(-areas, kind="stable"))
    return np.append(np.where(kept, rank[owners], -1), -1).astype(np.int32).take(pieces)


def oversegment(luv: np.ndarray, valid: np.ndarray, segmenter: str) -> tuple[np.ndarray, Adjacency]:
    """About a hundred pieces whose borders follow edges, and their graph."""
    side = cell_side(*valid.shape)
    gradient = gradients(luv)
    colors, quantized = ldqc.quantize(luv, valid)
    if segmenter == "fcm":
        classes = fcm.classify_cells(luv, valid, side)
    else:
        classes = ldqc.classify_cells(colors, quantized, valid, side)
    cores, count = components(erode(vote(classes)))
    pieces = grow(cores, count, side, luv, gradient, valid)
    if pieces.min() == UNCLAIMED:
        count = _claim_islands(pieces, count, int(np.count_nonzero(valid)))
    return pieces, adjacency(pieces, count, colors, quantized, luv, gradient)


def _claim_islands(pieces: np.ndarray, count: int, total: int) -> int:
    """Make a piece of each large enough patch that no core reached. Gives the new count."""
    stranded = pieces == UNCLAIMED
    islands = components(stranded.astype(np.int32) - 1)[0][stranded]
    large = np.bincount(islands) >= MIN_AREA * total
    pieces[stranded] = np.where(large, count + np.cumsum(large) - 1, -1)[islands]
    return count + int(large.sum())
