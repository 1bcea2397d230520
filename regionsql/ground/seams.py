"""The regions that touch, or lie near, across the seams between tiles."""

from typing import NamedTuple

import numpy as np

from ..udfs.describe.neighbors import nearby, shared_borders
from ..udfs.describe.regions import edges_between
from ..udfs.imaging.encode import decode_labels
from ..udfs.records import Ragged, Records
from ..udfs.values import NEAR
from .surfaces import Tile, are_near

# What a seam reads of a region.
COLUMNS = ("region_id", "label", "cx", "cy", "peano")


class _Links(NamedTuple):
    """From the places of a tile's own regions to the regions of another."""

    own: np.ndarray
    other: "Side"
    theirs: np.ndarray
    # In the surface's pixels. None for those that are only near.
    borders: np.ndarray | None = None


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
        both, split, count = np.full((len(ys), len(xs)), -1, np.int32), self.count, self.count + other.count
        self._paint(both, xs, ys, 0)
        other._paint(both, xs, ys, split)
        (touching, sides), near = shared_borders(both, count), nearby(both, count, reach, split)
        own, theirs = near.owners[: near.starts[split]], near.items[: near.starts[split]] - split
        self._near.append(_Links(own, other, theirs))
        other._near.append(_Links(theirs, self, own))
        crosses = (touching.owners < split) & (touching.items >= split)
        own, theirs, borders = touching.owners[crosses], touching.items[crosses] - split, step * sides[crosses]
        self._touching.append(_Links(own, other, theirs, borders))
        other._touching.append(_Links(theirs, self, own, borders))

    def _paint(self, strip: np.ndarray, xs: np.ndarray, ys: np.ndarray, first: int) -> None:
        """Its regions, counted from `first`, at some places of the surface."""
        spans, picked = [], self._places
        for axis, (places, start, size) in enumerate(((ys, *self.tile[2::2]), (xs, *self.tile[1::2]))):
            spans.append(slice(*np.searchsorted(places, [start, start + size])))
            picked = picked.take(((places[spans[-1]] - start) / size * picked.shape[axis]).astype(np.intp), axis)
        strip[spans[0], spans[1]] = np.where(picked >= 0, picked + np.int32(first), -1)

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
