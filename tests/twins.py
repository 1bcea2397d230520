"""Slow, obvious twins of the kernels. They import nothing from the product."""

import numpy as np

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
