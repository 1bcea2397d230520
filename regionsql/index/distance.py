"""A weighted sum of cues from one query to the rows of a table: its bounds, and its exact values."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..udfs.cues import REGION_CUES, Cue
from ..work.pool import usable_cores
from .blocks import Blocks, Probe, sort_into_blocks
from .chunks import CHUNK_BITS, Digest, Digests
from .memory import Recipe
from .parts import Part
from .tables import Index
from .unsuited import Changed

Result = TypeVar("Result")

# Fewer regions than this are not worth a thread of their own. An image costs as much as ten.
THREAD_SHARE = 100_000
# To score a row by one cue costs as much as to bound so many.
_SCORE_COST = 40
# Below this, to bound every row is as fast as to choose blocks.
BLOCKS_FROM = 10_000
# The most rows that are sorted together.
_TREE_ROWS = 16_000_000
# Bounds are summed in float32.
_ROUNDING = 2e-5


def in_parallel(count: int, cost: int, work: Callable[[slice], Result], stop: np.ndarray | None = None) -> list[Result]:
    """Share out `count` items, each of which costs as much as bounding `cost` regions.

    Work that may take long watches `stop`. This thread then only waits, so that Ctrl-C can set it.
    """
    shares = min(count * cost // THREAD_SHARE, count)
    if shares < 2 and stop is None:
        return [work(slice(0, count))]
    threads = max(min(usable_cores(), shares), 1)
    parts = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    own = parts[:1] if stop is None else []
    with ThreadPoolExecutor(threads) as pool:
        try:
            pending = pool.map(work, parts[len(own) :])
            return [*map(work, own), *pending]
        except BaseException:
            if stop is not None:
                stop[0] = 1
            raise


class Weighed(NamedTuple):
    cue: Cue
    weight: float
    held: Part[Any]
    wanted: Any


class Distance:
    def __init__(self, index: Index, terms: Sequence[Weighed]) -> None:
        self.index, self.terms = index, terms
        self._subtracts = any(term.weight < 0 for term in terms)
        self._slack = _ROUNDING * sum(abs(term.weight) for term in terms) * (10 if self._subtracts else 1)

    def score(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros(len(rows))
        first = self.terms[0].held if self.terms else None
        if first and not first.is_plain and all(term.held.is_laid_out_as(first) for term in self.terms):
            for segment, places, own in first.shares(rows):  # They are then shared out once for all the terms.
                total[own] = sum(
                    weight * cue.score(held.values[segment], places, wanted) for cue, weight, held, wanted in self.terms
                )
            return total
        for cue, weight, held, wanted in self.terms:
            total += weight * held.gather(rows, partial(cue.score, wanted=wanted))
        return total

    def score_in_parallel(self, rows: np.ndarray) -> np.ndarray:
        found = in_parallel(len(rows), _SCORE_COST * len(self.terms), lambda part: self.score(rows[part]))
        return found[0] if len(found) == 1 else np.concatenate(found)

    def bounds(self) -> np.ndarray:
        """For every row."""
        out = np.empty(len(self.index.rows), np.float32)

        def fill(part: slice) -> None:
            out[part] = 0
            for cue, weight, held, wanted in self.terms:
                for value, start, rows in held.within(part.start, part.stop):
                    cue.add_bounds(value, wanted, weight, start, out[rows])
            out[part] *= 1 - _ROUNDING
            out[part] -= self._slack
            if self._subtracts:  # A row with no embedding has no distance, whatever the sign.
                out[part][~np.isfinite(out[part])] = np.inf

        in_parallel(len(out), self.index.table.cost, fill)
        return out

    def upper_bounds(self) -> np.ndarray:
        """For every row that has a distance."""
        return -Distance(self.index, [term._replace(weight=-term.weight) for term in self.terms]).bounds()

    def blocks(self) -> tuple[Part[Blocks], Probe] | None:
        """None where every row has to be bounded, or where sorting would not pay: it waits for a second use."""
        index, own = self.index, list(dict.fromkeys(term.cue for term in self.terms))
        points = [term.cue.point(term.wanted) for term in self.terms]
        if len(index.rows) < BLOCKS_FROM or any(point is None for point in points):
            return None
        # One order serves all sums of several cues, so that moving a weight to 0 sorts nothing anew.
        cues = own if len(own) == 1 else list(dict.fromkeys([*(cue for cue in REGION_CUES if cue.grid), *own]))
        name = "+".join(["blocks", *(cue.name for cue in cues)])
        index.session.memory.uses[index.table, name] += 1
        if index.session.memory.uses[index.table, name] == 1 or not (blocks := _sorted(index, name, cues)):
            return None
        spans = blocks.values[0].spans[[cues.index(term.cue) for term in self.terms]]
        centers = np.zeros((len(points), len(blocks.values[0].low)), np.float32)
        for center, (start, stop), point in zip(centers, spans, points, strict=True):
            center[start:stop] = point
        grids = [(term.weight, term.cue.grid) for term in self.terms if term.cue.grid]
        scales = np.array([weight * grid.unit * (1 - _ROUNDING) for weight, grid in grids], np.float32)
        return blocks, Probe(centers, spans, scales, self._slack + sum(weight * grid.slack for weight, grid in grids))


def _sorted(index: Index, name: str, cues: list[Cue]) -> Part[Blocks] | None:
    if index.session.is_joined:
        return index.of_libraries(name, lambda own: _sorted(own, name, cues))
    memory, parts = index.session.memory, list(map(index.held, cues))

    def all_digests() -> Digests | None:
        if not all(cue.has_points(value) for cue, part in zip(cues, parts, strict=True) for value in part.values):
            return None
        if any(part.digests.keys() != index.ids.digests.keys() for part in parts):
            raise Changed
        return {
            chunk: Digest(digest.rows, hash(tuple(part.digests[chunk] for part in parts)))
            for chunk, digest in index.ids.digests.items()
        }

    def make(digests: Digests) -> Blocks:
        rows = np.flatnonzero(np.isin(index.rows.ids >> CHUNK_BITS, list(digests)))
        groups = [part.gather(rows, cue.points) for cue, part in zip(cues, parts, strict=True)]
        return sort_into_blocks(groups, [(cue.weight or 1) * cue.grid.unit for cue in cues if cue.grid])

    digests = memory.derived((index.table, name), [index.ids, *parts], all_digests)
    return digests and memory.part(Recipe(index.table, name, make, _TREE_ROWS), digests, bool(index.session.stamp))
