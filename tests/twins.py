"""Slow, obvious twins of the kernels. They import nothing from the product."""

import itertools
import math

import numpy as np
from scipy import ndimage

D_MAX = 274.55


def shade_table(adcs):
    return np.array([[shade[key] for key in ("l", "u", "v", "share")] for shade in adcs["shades"]], float)


def quadratic_distance(a, b):
    """Eq. 12 as printed, on two adcs values."""

    def f(x, y):
        return sum(p[3] * q[3] * (1 - np.linalg.norm(p[:3] - q[:3]) / D_MAX) for p in x for q in y)

    x, y = shade_table(a), shade_table(b)
    return max(f(x, x) + f(y, y) - 2 * f(x, y), 0) ** 0.5


def memberships(squared, sizes, alpha):
    u = np.empty_like(squared)
    for j in range(squared.shape[1]):
        closeness = 1 / squared[:, j]
        mean_size = (sizes * closeness).sum() / closeness.sum()
        column = np.clip(closeness / closeness.sum() + alpha * (sizes - mean_size) * closeness, 0, 1)
        u[:, j] = column / column.sum()
    return u


def geometry(labels, label):
    height, width = labels.shape
    ys, xs = np.nonzero(labels == label)
    return {
        "area": len(xs) / labels.size,
        "cx": (xs.mean() + 0.5) / width,
        "cy": (ys.mean() + 0.5) / height,
        "xmin": xs.min() / width,
        "ymin": ys.min() / height,
        "xmax": (xs.max() + 1) / width,
        "ymax": (ys.max() + 1) / height,
        "spread_x": (3 * (xs.var() + 1 / 12)) ** 0.5 / width,
        "spread_y": (3 * (ys.var() + 1 / 12)) ** 0.5 / height,
    }


def shared_border(labels, a, b):
    pairs = [(labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1])]
    return sum(int(((one == a) & (other == b) | (one == b) & (other == a)).sum()) for one, other in pairs)


def vote(classes):
    """For each cell, the set of classes that may win."""
    out = np.empty(classes.shape, object)
    for y, x in np.ndindex(classes.shape):
        window = classes[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        tally = np.bincount(window[window >= 0], minlength=1)
        out[y, x] = {-1} if classes[y, x] < 0 else set(np.flatnonzero(tally == tally.max()))
    return out


MOTIFS = [path for path in itertools.permutations(range(4)) if path[0] < path[3]]


def peano_z(x, y):
    """Eq. 1 and 2 as printed."""

    def p2(n):
        top = n.bit_length() - 1
        return 0 if n == 0 else 2 ** (2 * top) + p2(n - 2**top)

    return p2(x) + 2 * p2(y)


def peano_walk(motif, depth):
    """The cells of a grid in the order of the curve."""
    if depth == 0:
        return [(0, 0)]
    side = 2 ** (depth - 1)
    return [
        (x + cell % 2 * side, y + cell // 2 * side) for cell in MOTIFS[motif] for x, y in peano_walk(motif, depth - 1)
    ]


def motif_matrix(grey, inside):
    """Eq. 3 on each block, and the shares of the pairs of blocks that lie wholly inside."""
    motifs = {}
    for y, x in np.ndindex(grey.shape[0] // 2, grey.shape[1] // 2):
        block = np.s_[2 * y : 2 * y + 2, 2 * x : 2 * x + 2]
        if inside[block].all():
            motifs[y, x] = np.argmin([np.abs(np.diff(grey[block].ravel()[list(path)])).sum() for path in MOTIFS])
    counts = np.zeros((12, 12))
    for (y, x), motif in motifs.items():
        for other in {(y, x + 1), (y + 1, x)} & motifs.keys():
            counts[motif, motifs[other]] += 1
    return counts / max(counts.sum(), 1)


def patterns(luv, inside):
    """The counts and sums of one region at one scale."""
    ranges, rings, structure, sums = np.zeros((7, 5)), np.zeros(256), np.zeros((5, 3, 3)), np.zeros(8)
    light = luv[0].astype(float)
    planes = np.array([luv[0], *(50 * luv[1:] / np.maximum(luv[0], 15))])
    slope = (ndimage.sobel(light, 1) + 1j * ndimage.sobel(light, 0)) / 4

    def level(y, x):
        return np.digitize(np.ptp(luv[0, y : y + 2, x : x + 2]), [0.5, 1.3, 2.8, 5.5, 11, 22])

    for y, x in np.ndindex(inside.shape):
        if inside[y : y + 3, x : x + 3].sum() == 9:
            spans = np.ptp(planes[:, y : y + 2, x : x + 2], axis=(1, 2))
            ranges[level(y, x), np.digitize(np.hypot(*spans[1:]), [0.8, 2, 4.5, 10])] += 1
            ring = light[y : y + 3, x : x + 3].ravel()[[0, 1, 2, 5, 8, 7, 6, 3]] > light[y + 1, x + 1] + 0.02
            rings[np.packbits(ring)[0]] += 1
            weight, angle = abs(slope[y + 1, x + 1]) ** 0.5, np.angle(slope[y + 1, x + 1])
            sums += [*(weight * f(k * angle) for k in (2, 4, 6) for f in (np.cos, np.sin)), weight, spans[0]]
        if inside[y : y + 5, x : x + 5].sum() == 25:
            window = slope[y + 1 : y + 4, x + 1 : x + 4]
            coherence = abs((window**2).sum()) / ((abs(window) ** 2).sum() + 4.5)
            across, down = level(y + 1, x + 2) - level(y + 1, x), level(y + 2, x + 1) - level(y, x + 1)
            structure[np.digitize(coherence, [0.4, 0.7, 0.87, 0.96]), min(abs(across), 2), min(abs(down), 2)] += 1
    return ranges.ravel(), rings, structure.ravel(), sums


def is_inside(labels, a, b):
    return a != b and ndimage.binary_fill_holes(labels == b)[labels == a].all()


def is_near(labels, a, b):
    gap = ndimage.distance_transform_cdt(labels != b, "chessboard")[labels == a].min()
    return a != b and gap <= round(0.1 * max(labels.shape))


def look(a, b, color, texture):
    return color * math.dist(a["color"], b["color"]) / 100 + texture * math.dist(a["texture"], b["texture"]) / 200


def _shift(a, b):
    return complex(b["x"] - a["x"], b["y"] - a["y"])


def graph_distance(a, b, color, texture, layout):
    total = 0.4 * look(a, b, color, texture)
    for xs, ys in ((a["nodes"], b["nodes"]), (b["nodes"], a["nodes"])):
        pairs = [(x, min(ys, key=lambda y, x=x: (look(x, y, color, texture), abs(_shift(x, y))))) for x in xs]
        edges = sum(p[0]["weight"] * q[0]["weight"] * abs(_shift(*p) - _shift(*q)) ** 2 for p in pairs for q in pairs)
        total += (
            0.6 * sum(x["weight"] * look(x, y, color, texture) for x, y in pairs) + layout * (edges / 2) ** 0.5
        ) / 2
    return total


def graph_match(a, b, color, texture, layout):
    """Eq. 5, trying every assignment."""
    xs, ys = sorted((a["nodes"], b["nodes"]), key=len)
    options = (list(zip(xs, choice, strict=True)) for choice in itertools.permutations(ys, len(xs)))
    pairs = min(options, key=lambda pairs: sum(look(x, y, color, texture) for x, y in pairs))
    edges = [sum(abs(_shift(*p) - _shift(*q)) for q in pairs) / max(len(pairs) - 1, 1) for p in pairs]
    return np.mean([look(*pair, color, texture) + layout * edge for pair, edge in zip(pairs, edges, strict=True)])


def spectrum_distance(a, b):
    if a is None or b is None or len(a["mean"]) != len(b["mean"]):
        return None
    points = zip(zip(a["mean"], a["std"], strict=True), zip(b["mean"], b["std"], strict=True), strict=True)
    shares = [
        math.dist(x, y) ** 2 / (math.hypot(*x, *y) ** 2 or 1)
        for x, y in points
        if all(each is not None and math.isfinite(each) for each in (*x, *y))
    ]
    return 2.5 * math.sqrt(sum(shares) / len(shares)) if shares else None
