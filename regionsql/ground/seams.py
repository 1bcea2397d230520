"""The regions that touch, or lie near, across the seams between tiles."""

from typing import NamedTuple

import numpy as np

from ..udfs.describe.edges import edges_between
from ..udfs.imaging.encode import decode_labels
from ..udfs.records import Ragged, Records
from ..udfs.values import NEAR
from .surfaces import Tile, are_near

# What a seam reads of a region.
COLUMNS = ("region_id", "label", "cx", "cy", "peano")
# Past any column of a strip.
_NOWHERE = 10_000


class _Links(NamedTuple):
    """From the places of a tile's own regions to the regions of another."""

    own: np.ndarray
    other: "Side"
    theirs: np.ndarray
    # In the surface's pixels. None for those that are only near.
    borders: np.ndarray | None = None


class _Fringe(NamedTuple):
    """The places of a tile's regions in the cells of a strip, or -1, from this row and column of it on."""

    places: np.ndarray
    top: int
    left: int

    def columns(self, rows: int, is_leftmost: bool) -> tuple[np.ndarray, np.ndarray]:
        """Its regions, and for each and each row of the strip the column of its leftmost or its rightmost cell."""
        height, width = self.places.shape
        found = np.flatnonzero(np.bincount(self.places.ravel() + np.intp(1))[1:])
        numbers = np.full(found.max(initial=0) + 2, len(found))  # The last is for -1.
        numbers[found] = np.arange(len(found))
        columns = np.full((len(found) + 1, rows), _NOWHERE if is_leftmost else -_NOWHERE, np.int16)
        cells = numbers[self.places.T] * rows + np.arange(self.top, self.top + height)
        (np.minimum if is_leftmost else np.maximum).at(
            columns.reshape(-1), cells.ravel(), np.arange(self.left, self.left + width, dtype=np.int16).repeat(height)
        )
        return found, columns[:-1]


def _near(left: _Fringe, right: _Fringe, reach: int) -> tuple[np.ndarray, np.ndarray]:
    rows = max(each.top + len(each.places) for each in (left, right))
    (own, rightmost), (theirs, leftmost), done = left.columns(rows, False), right.columns(rows, True), 0
    while done < reach:  # Each row takes in those within reach, in steps that double.
        shift, before = min(done + 1, reach - done), leftmost.copy()
        np.minimum(leftmost[:, shift:], before[:, :-shift], out=leftmost[:, shift:])
        np.minimum(leftmost[:, :-shift], before[:, shift:], out=leftmost[:, :-shift])
        done += shift
    # For each row that a region of the left has cells in: which of the right's it comes near there.
    owners, lines = np.nonzero(rightmost > -_NOWHERE)
    is_near = leftmost.T.copy()[lines] <= (rightmost[owners, lines] + reach)[:, None]
    pairs = np.nonzero(np.logical_or.reduceat(is_near, np.searchsorted(owners, np.arange(len(own)))))
    return own[pairs[0]], theirs[pairs[1]]


def _touching(left: _Fringe, right: _Fringe) -> tuple[np.ndarray, ...]:
    """With the number of cells along which they do."""
    top, bottom = max(left.top, right.top), min(each.top + len(each.places) for each in (left, right))
    is_shared = (
        bottom > top and left.left + left.places.shape[1] == right.left and left.places.size and right.places.size
    )
    if not is_shared:
        return (np.empty(0, np.intp),) * 3
    own, theirs = (each.places[top - each.top : bottom - each.top, edge] for each, edge in ((left, -1), (right, 0)))
    pairs, cells = np.unique((own.astype(np.int64) << 32 | theirs)[np.minimum(own, theirs) >= 0], return_counts=True)
    return *np.divmod(pairs, 2**32), cells


class Side:
    """A tile with its regions, which have the `COLUMNS`, and what they have met so far."""

    def __init__(self, tile: Tile, label_map: bytes, regions: Records) -> None:
        self.tile, self.count = tile, len(regions["label"])
        self.ids, self.codes = regions["region_id"], regions["peano"]
        self.centers = np.column_stack([regions["cx"], regions["cy"]]) * tile[3:] + tile[1:3]
        labels = decode_labels(label_map)
        # A user may have deleted a region, which then meets nothing.
        places = np.full(max(labels.max(), regions["label"].max()) + 2, -1, np.int32)
        places[regions["label"]] = np.arange(self.count)
        self._places: np.ndarray = places.astype(np.min_scalar_type(-self.count))[labels]
        self._near: list[_Links] = []
        self._touching: list[_Links] = []

    def meet(self, other: "Side") -> None:
        a, b = self.tile, other.tile
        step = min(max(side.tile[3:]) / max(side._places.shape) for side in (self, other))
        reach = max(round(NEAR * max(*a[3:], *b[3:]) / step), 1)
        # A strip along the seam, whose cells end at it.
        xs, ys = (
            (start := max(a_start, b_start))
            + step * (np.arange(-reach, (min(a_start + a_size, b_start + b_size) - start) / step + reach) + 0.5)
            for a_start, a_size, b_start, b_size in ((a.x, a.width, b.x, b.width), (a.y, a.height, b.y, b.height))
        )
        is_beside = a.x + a.width <= b.x or b.x + b.width <= a.x
        first, second = (self, other) if (a.x < b.x if is_beside else a.y < b.y) else (other, self)
        left, right = (side._fringe(xs, ys, is_beside) for side in (first, second))
        own, theirs = _near(left, right, reach)
        first._near.append(_Links(own, second, theirs))
        second._near.append(_Links(theirs, first, own))
        own, theirs, cells = _touching(left, right)
        first._touching.append(_Links(own, second, theirs, step * cells))
        second._touching.append(_Links(theirs, first, own, step * cells))

    def _fringe(self, xs: np.ndarray, ys: np.ndarray, is_beside: bool) -> "_Fringe":
        """Its part of a strip, turned so that the seam runs down."""
        firsts, picked = [], self._places
        for axis, (places, start, size) in enumerate(((ys, *self.tile[2::2]), (xs, *self.tile[1::2]))):
            first, last = np.searchsorted(places, [start, start + size]).tolist()
            picked = picked.take(((places[first:last] - start) / size * picked.shape[axis]).astype(np.intp), axis)
            firsts.append(first)
        return _Fringe(picked, *firsts) if is_beside else _Fringe(picked.T, *firsts[::-1])

    def _lists(self, links: list[_Links]) -> Ragged:
        none = np.empty(0, np.int64)
        own, ids = [none, *(each.own for each in links)], [none, *(each.other.ids[each.theirs] for each in links)]
        return Ragged.grouped(np.concatenate(own), np.concatenate(ids), self.count)

    def _edges(self, links: _Links) -> Records:
        """As within an image, lengths are in fractions of the first one's long side."""
        own, other, theirs, borders = links
        assert borders is not None
        side = max(self.tile[3:])
        steps, codes = (other.centers[theirs] - self.centers[own]) / side, other.codes[theirs] - self.codes[own]
        edges = edges_between(self.ids[own], other.ids[theirs], borders / side, steps, codes)
        return edges | {"image_id": np.full(len(own), self.tile.image_id)}

    def finished(self, surface: int) -> tuple[Records, list[Records]]:
        """Its regions' `tile_frame`, and the edges that lead out of it."""
        frame = dict(
            zip(("id", *Tile._fields[1:]), np.repeat([[surface], *zip(self.tile[1:])], self.count, 1), strict=True)
        )
        found = frame | {"touching": self._lists(self._touching), "nearby": self._lists(self._near)}
        edges = list(map(self._edges, self._touching))
        self._near, self._touching = [], []  # They would keep every tile of the surface in memory.
        return found, edges


class Seams:
    """Takes the tiles of a surface from the top down, and gives each back once no later one can meet it.

    Give the longest side among them, or none for those of one raster, which come in rows and from the left.
    """

    def __init__(self, longest_side: int | None = None) -> None:
        self.waiting: list[Side] = []
        self._longest_side, self._is_in_rows = longest_side or 0, longest_side is None

    def add(self, new: Side) -> list[Side]:
        self._longest_side = max(self._longest_side, *new.tile[3:])
        tiles = np.array([side.tile for side in self.waiting]).reshape(-1, len(new.tile))
        for place in np.flatnonzero(are_near(tiles, new.tile)):
            self.waiting[place].meet(new)
        (left_by, above_by), reach = (new.tile[1:3] - tiles[:, 1:3] - tiles[:, 3:]).T, NEAR * self._longest_side
        is_past = (above_by >= reach) | (self._is_in_rows & (above_by >= 0) & (left_by >= reach))
        count = int(np.append(is_past, False).argmin())
        done, self.waiting = self.waiting[:count], [*self.waiting[count:], new]
        return done
