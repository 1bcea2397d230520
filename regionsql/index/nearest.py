"""The exact nearest rows, by filter and refine: a row whose bound is over the k-th best distance is never scored."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np

from ..udfs.compiled import kernel
from .blocks import BLOCK, Blocks, Probe, block_bounds, rows_within
from .distance import Distance, in_parallel
from .parts import Part

_LARGEST = float(np.finfo(np.float32).max)
# A search can be stopped between any two steps of this many rows.
STEP = 100_000


class Best:
    """The rows so far that lie within `limit`, which falls to the k-th distance plus `margin`. k = 0 keeps all.

    With `per_image`, only so many rows of one image count towards the k.
    """

    def __init__(self, k: int, limit: float, margin: float, per_image: int | None, owners: np.ndarray) -> None:
        self.k, self.limit = k, min(limit, _LARGEST)
        self._margin, self._per_image, self._owners = margin, per_image, owners
        self.rows, self.distances = np.empty(0, np.int64), np.empty(0)
        # An image none of whose rows count.
        self.barred_image: int | None = None

    @property
    def is_everything(self) -> bool:
        return self.limit == _LARGEST

    def offer(self, rows: np.ndarray, distances: np.ndarray) -> None:
        near = distances <= self.limit
        if self.barred_image is not None:
            near &= self._owners[rows] != self.barred_image
        self.rows, self.distances = (
            np.concatenate([self.rows, rows[near]]),
            np.concatenate([self.distances, distances[near]]),
        )
        if 0 < self.k <= len(self.rows):
            counted = self.distances[self.ranked()] if self._per_image else self.distances
            if self.k <= len(counted):
                self.limit = min(self.limit, np.partition(counted, self.k - 1)[self.k - 1] + self._margin)
                near = self.distances <= self.limit
                self.rows, self.distances = self.rows[near], self.distances[near]

    def ranked(self) -> np.ndarray:
        """The places of the rows that count, nearest first and then by id."""
        order = np.lexsort((self.rows, self.distances))
        if not self._per_image:
            return order
        owners = self._owners[self.rows[order]]
        by_image = np.argsort(owners, kind="stable")
        ranks = np.arange(len(order)) - np.searchsorted(owners[by_image], owners[by_image])
        return order[np.sort(by_image[ranks < self._per_image])]


def rings(bounds: np.ndarray, first: int, best: Best) -> Iterator[np.ndarray]:
    """The places of ever higher bounds, about `first` at first, for as long as any can be within the limit.

    The likeliest go first, so that the limit is tight for the rest. Rings are order enough, and cheaper than a sort.
    """
    stride = max(len(bounds) // 2048, 1)
    sample, place, done = np.sort(bounds[::stride]), first // stride, -np.inf
    while done < best.limit:
        reach = min(float(sample[place]), best.limit) if place < len(sample) and best.k else best.limit
        yield _between(bounds, np.float32(done), np.float32(reach))
        done, place = reach, 8 * place + 7


@kernel
def _between(bounds: np.ndarray, low: np.float32, high: np.float32) -> np.ndarray:
    """The places of the bounds over `low`, and up to `high`. Few are, so whole stretches are counted first."""
    counts, total = np.ones(len(bounds) // 64 + 1, np.int32), 64
    for stretch in range(len(bounds) // 64):
        count = np.int32(0)
        for place in range(64):
            bound = bounds[np.uint64(64 * stretch + place)]
            count = np.int32(count + np.int32((bound > low) & (bound <= high)))
        counts[stretch], total = count, total + int(count)
    places, found = np.empty(total, np.int64), 0
    for stretch in range(len(counts)):
        for place in range(64 * stretch, min(64 * stretch + 64, len(bounds)) if counts[stretch] else 0):
            places[found] = place
            found += (bounds[place] > low) & (bounds[place] <= high)
    return places[:found]


def refine(distance: Distance, rows: np.ndarray | None, bounds: np.ndarray, best: Best) -> None:
    """Score those of some rows, or of all, whose bounds allow it."""
    for places in rings(bounds, 2 * best.k + 200, best):
        for start in range(0, len(places), STEP):
            distance.index.session.check_stop()
            chosen = places[start : start + STEP] if rows is None else rows[places[start : start + STEP]]
            best.offer(chosen, distance.score_in_parallel(chosen))


def by_sweep(distance: Distance, allowed: np.ndarray | None, best: Best) -> None:
    bounds = distance.bounds()
    refine(distance, None, bounds if allowed is None else np.where(allowed, bounds, np.float32(np.inf)), best)


def by_blocks(distance: Distance, trees: Part[Blocks], probe: Probe, allowed: np.ndarray | None, best: Best) -> None:
    """The blocks of all segments are visited in one order, so that the nearest of any tighten the limit for the rest."""
    for chosen in rings(np.concatenate([block_bounds(each, probe) for each in trees.values]), 24 + best.k // 16, best):
        rows, bounds = _within(trees, chosen, probe, best.limit)
        if allowed is not None or not trees.is_plain:
            counts = (rows >= 0) & (True if allowed is None else allowed[rows])
            rows, bounds = rows[counts], bounds[counts]
        if len(rows) > (400 if best.is_everything else 3000):
            refine(distance, rows, bounds, best)
        elif len(rows):
            best.offer(rows, distance.score(rows))


def _within(trees: Part[Blocks], chosen: np.ndarray, probe: Probe, limit: float) -> Sequence[np.ndarray]:
    """The rows and their bounds. The blocks are `chosen` in order, and count through all the segments."""
    starts = [0, *accumulate(len(blocks.rows) for blocks in trees.values)]

    def visit(part: slice) -> list[tuple[np.ndarray, np.ndarray]]:
        own, found = chosen[part], []
        for segment, (first, last) in enumerate(pairwise(own.searchsorted(starts).tolist())):
            if first < last:
                places, bounds = rows_within(trees.values[segment], own[first:last] - starts[segment], probe, limit)
                found.append((trees.rows_at(segment, places), bounds))
        return found

    found = [*chain(*in_parallel(len(chosen), BLOCK, visit))] or [(chosen, np.empty(0, np.float32))]
    return found[0] if len(found) == 1 else list(map(np.concatenate, zip(*found, strict=True)))
