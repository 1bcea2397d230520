"""A weighted sum of cues from one query to the rows of a table: its bounds, and its exact values."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..udfs.cues import REGION_CUES, Cue
from ..work.pool import usable_cores
from .blocks import Blocks, Probe, sort_into_blocks
from .tables import Index

Result = TypeVar("Result")

# Fewer regions than this are not worth a thread of their own. An image costs as much as ten.
THREAD_SHARE = 100_000
# Below this, to bound every row is as fast as to choose blocks.
BLOCKS_FROM = 10_000
# Bounds are summed in float32.
_ROUNDING = 2e-5


def in_parallel(count: int, cost: int, work: Callable[[slice], Result], stop: np.ndarray | None = None) -> list[Result]:
    """Share out `count` items, each of which costs as much as bounding `cost` regions.

    Work that may take long watches `stop`. This thread then only waits, so that Ctrl-C can set it.
    """
    threads = max(min(usable_cores(), count * cost // THREAD_SHARE, count), 1)
    parts = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    own = parts[:1] if stop is None else []
    if parts == own:
        return [work(own[0])]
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
    held: Any
    wanted: Any


class Distance:
    def __init__(self, index: Index, terms: Sequence[Weighed]) -> None:
        self.index, self.terms = index, terms
        self._subtracts = any(term.weight < 0 for term in terms)
        self._slack = _ROUNDING * sum(abs(term.weight) for term in terms) * (10 if self._subtracts else 1)

    def score(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros(len(rows))
        for cue, weight, held, wanted in self.terms:
            total += weight * cue.score(held, rows, wanted)
        return total

    def bounds(self) -> np.ndarray:
        """For every row."""
        out = np.empty(len(self.index.rows), np.float32)

        def fill(part: slice) -> None:
            out[part] = 0
            for cue, weight, held, wanted in self.terms:
                cue.add_bounds(held, wanted, weight, part.start, out[part])
            out[part] *= 1 - _ROUNDING
            out[part] -= self._slack
            if self._subtracts:  # A row with no embedding has no distance, whatever the sign.
                out[part][~np.isfinite(out[part])] = np.inf

        in_parallel(len(out), self.index.table.cost, fill)
        return out

    def upper_bounds(self) -> np.ndarray:
        """For every row that has a distance."""
        return -Distance(self.index, [term._replace(weight=-term.weight) for term in self.terms]).bounds()

    def blocks(self) -> tuple[Blocks, Probe] | None:
        """None where every row has to be bounded, or where sorting would not pay: it waits for a second use."""
        index, own = self.index, list(dict.fromkeys(term.cue for term in self.terms))
        points = [term.cue.point(term.wanted) for term in self.terms]
        if len(index.rows) < BLOCKS_FROM or any(point is None for point in points):
            return None
        # One order serves all sums of several cues, so that moving a weight to 0 sorts nothing anew.
        cues = own if len(own) == 1 else list(dict.fromkeys([*(cue for cue in REGION_CUES if cue.grid), *own]))
        name = tuple(cue.name for cue in cues)
        index.session.memory.uses[name] += 1
        if index.session.memory.uses[name] == 1:
            return None
        if not (made := index.derived(name, list(map(index.held, cues)), lambda: self._sorted(cues))):
            return None
        blocks, spans = made
        own_spans = np.array([spans[term.cue.name] for term in self.terms])
        centers = np.zeros((len(points), len(blocks.low)), np.float32)
        for center, (start, stop), point in zip(centers, own_spans, points, strict=True):
            center[start:stop] = point
        grids = [(term.weight, term.cue.grid) for term in self.terms if term.cue.grid]
        scales = np.array([weight * grid.unit * (1 - _ROUNDING) for weight, grid in grids], np.float32)
        return blocks, Probe(
            centers, own_spans, scales, self._slack + sum(weight * grid.slack for weight, grid in grids)
        )

    def _sorted(self, cues: list[Cue]) -> tuple[Blocks, dict[str, tuple[int, int]]] | None:
        groups, importance, spans = [], list[float](), {}
        for cue in cues:
            if (points := cue.points(self.index.held(cue))) is None or not cue.grid:
                return None
            groups.append(points)
            spans[cue.name] = len(importance), len(importance) + points.shape[1]
            importance += [(cue.weight or 1) * cue.grid.unit] * points.shape[1]
        return sort_into_blocks(np.hstack(groups) if len(groups) > 1 else groups[0], np.array(importance)), spans
