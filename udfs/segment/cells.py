"""The grid of small square cells on which both segmenters cluster."""

from functools import cache

import numpy as np

from ..compiled import kernel

f32 = np.float32
CELLS_ACROSS = 68


def cell_side(height: int, width: int) -> int:
    return max(1, round((height * width) ** 0.5 / CELLS_ACROSS))


def scattered(mask: np.ndarray, most: int) -> np.ndarray:
    """The flat indices of at most `most` true places, at uneven steps that no stripe can fool."""
    places = np.flatnonzero(mask)
    if len(places) <= most:
        return places
    return places[(_uneven_steps(most) * (len(places) / most)).astype(np.intp)]


@cache
def _uneven_steps(count: int) -> np.ndarray:
    steps = np.arange(count)
    return steps + steps * 0.6180339887 % 1


@kernel
def window_sums(planes: np.ndarray) -> np.ndarray:
    """Each cell plus its eight neighbours, in float32 `planes`, (n, rows, columns)."""
    count, rows, columns = planes.shape
    out, line = np.empty_like(planes), np.zeros(columns + 2, f32)
    for k in range(count):
        for y in range(rows):
            upper, middle, lower = planes[k, max(y - 1, 0)], planes[k, y], planes[k, min(y + 1, rows - 1)]
            has_upper, has_lower, target = f32(y > 0), f32(y < rows - 1), out[k, y]
            for x in range(columns):
                line[x + 1] = has_upper * upper[x] + middle[x] + has_lower * lower[x]
            for x in range(columns):
                target[x] = line[x] + line[x + 1] + line[x + 2]
    return out


@kernel
def vote(classes: np.ndarray) -> np.ndarray:
    """The vote filter: a cell takes the commonest class of the nine around it. -1 stays."""
    rows, columns = classes.shape
    out, tally = classes.copy(), np.zeros(256, np.int32)
    for y in range(rows):
        for x in range(columns):
            winner = classes[y, x]
            if winner < 0:
                continue
            top, bottom, left, right = max(y - 1, 0), min(y + 2, rows), max(x - 1, 0), min(x + 2, columns)
            agree = 0
            for i in range(top, bottom):
                for j in range(left, right):
                    agree += classes[i, j] == winner
            if agree >= 5:  # Most cells have a majority already.
                continue
            for i in range(top, bottom):
                for j in range(left, right):
                    tally[classes[i, j] + 1] += 1
            most = tally[winner + 1]
            for i in range(top, bottom):
                for j in range(left, right):
                    rival = classes[i, j]
                    if rival >= 0 and tally[rival + 1] > most:
                        winner, most = rival, tally[rival + 1]
                    tally[rival + 1] = 0
            out[y, x] = winner
    return out


@kernel
def erode(classes: np.ndarray) -> np.ndarray:
    """Keep the cells that at most one neighbour disagrees with; the others become -1.

    Windows that straddle a border form thin classes of their own. No such halo survives this.
    """
    rows, columns = classes.shape
    out = classes.copy()
    for y in range(rows):
        for x in range(columns):
            agree = 0
            for i in (max(y - 1, 0), y, min(y + 1, rows - 1)):
                for j in (max(x - 1, 0), x, min(x + 1, columns - 1)):
                    agree += classes[i, j] == classes[y, x] or classes[i, j] < 0
            if agree < 8:
                out[y, x] = -1
    return out


@kernel
def components(classes: np.ndarray) -> tuple[np.ndarray, int]:
    """Number the 4-connected patches of equal class from 0, in reading order. -1 stays."""
    rows, columns = classes.shape
    labels = np.full((rows, columns), -1, np.int32)
    stack, count = np.empty((rows * columns, 2), np.int32), 0
    for row in range(rows):
        for column in range(columns):
            wanted = classes[row, column]
            if wanted < 0 or labels[row, column] >= 0:
                continue
            labels[row, column] = count
            stack[0, 0], stack[0, 1], depth = row, column, 1
            while depth:
                depth -= 1
                y, x = np.int64(stack[depth, 0]), np.int64(stack[depth, 1])
                for i, j in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                    if 0 <= i < rows and 0 <= j < columns and labels[i, j] < 0 and classes[i, j] == wanted:
                        labels[i, j] = count
                        stack[depth, 0], stack[depth, 1] = i, j
                        depth += 1
            count += 1
    return labels, count
