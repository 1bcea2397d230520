"""Arrays for all the rows of a table, in segments that never change.

When some chunks change, a new segment holds those, and the old ones go on serving the rest. So a small change costs little.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from .chunks import Digest, Digests, count_rows
from .saved import File

Value = TypeVar("Value")
Array = TypeVar("Array", np.ndarray, pa.Array)

# A larger segment is never read again just to join it to another.
_MERGED_ROWS = 100_000


class Segment(NamedTuple):
    """`value` was made from the rows that had these digests, in the order of their ids."""

    digests: Digests
    value: Any
    file: File | None = None

    @classmethod
    def read(cls, file: File) -> Self:
        digests, value = file.value
        return cls(digests, value, file)

    @property
    def is_intact(self) -> bool:
        return not (self.file and self.file.is_spoilt)


class Run(NamedTuple):
    """The table's rows from `start` on are those of one segment from `offset` on."""

    start: int
    rows: int
    segment: int
    offset: int


def choose(segments: Sequence[Segment], digests: Digests) -> tuple[list[Segment], Digests]:
    """The segments that are worth keeping for the rows that have these digests, and the chunks which those leave to be read."""
    left, useful = dict(digests), []
    for segment in sorted(
        segments, key=lambda each: (-count_rows(each.digests), each.file.path.name if each.file else "")
    ):
        own = {chunk: digest for chunk, digest in segment.digests.items() if left.get(chunk) == digest}
        if own and 2 * count_rows(own) >= count_rows(segment.digests):
            useful.append((segment, own))
            left = {chunk: digest for chunk, digest in left.items() if chunk not in own}
    # A new segment takes in those that are no larger, so that there are few, and no row is read often.
    while useful and count_rows(useful[-1][1]) <= min(count_rows(left), _MERGED_ROWS):
        left |= useful.pop()[1]
    return [segment for segment, _ in useful], left


def in_pieces(digests: Digests, most_rows: int) -> Iterator[Digests]:
    """Neighbouring chunks, in pieces of equal size that hold about so many rows at most."""
    total, done, pieces = count_rows(digests), 0, defaultdict[int, dict[int, Digest]](dict)
    for chunk, digest in sorted(digests.items()):
        pieces[done * math.ceil(total / most_rows) // total][chunk] = digest
        done += digest.rows
    return iter(pieces.values())


def in_order(found: Sequence[Array], shares: Sequence[np.ndarray]) -> Array:
    """One array from several, each of which has the values for a share of its places."""
    places = np.concatenate(shares)
    back = np.empty(len(places), np.int64)
    back[places] = np.arange(len(places))
    return np.concatenate(found)[back] if isinstance(found[0], np.ndarray) else pa.concat_arrays(found).take(back)


class Part(Generic[Value]):
    """The rows that have `digests`, from some segments that hold them all. Or else the rows of some `runs`."""

    def __init__(self, segments: Sequence[Segment], digests: Digests, runs: list[Run] | None = None) -> None:
        self.segments, self.digests = segments, digests
        self.values: list[Value] = [segment.value for segment in segments]
        self.runs = _runs(segments, digests) if runs is None else runs
        table = np.array(self.runs, np.int64).reshape(-1, 4)
        self._starts, self._counts, self._segments, self._offsets = table.T.copy()
        self.count, self._plan = int(self._counts.sum()), table.tobytes()
        self._sizes = [count_rows(segment.digests) for segment in segments]
        # The usual case, which needs no looking up.
        self.is_plain = self._sizes == [self.count]

    @staticmethod
    def joined(parts: Sequence[tuple["Part[Value]", Sequence[slice]]]) -> "Part[Value]":
        """Some stretches of the rows of each part, one after another."""
        segments: list[Segment] = []
        runs, start = [], 0
        for part, stretches in parts:
            numbers: dict[int, int] = {}
            for run in (run for rows in stretches for run in part._cut(rows.start, rows.stop)):
                number = numbers.setdefault(run.segment, len(segments) + len(numbers))
                runs.append(Run(start, run.rows, number, run.offset))
                start += run.rows
            segments += [part.segments[own] for own in numbers]
        return Part(segments or parts[0][0].segments[:1], {}, runs)

    def at(self, row: int) -> tuple[Value, int]:
        """The value that holds a row, and its place there."""
        run = self.runs[0 if self.is_plain else np.searchsorted(self._starts, row, "right") - 1]
        return self.values[run.segment], run.offset + row - run.start

    def within(self, start: int, stop: int) -> Iterator[tuple[Value, int, slice]]:
        """For each run among these rows: its value, its first place there, and its rows."""
        for run in self._cut(start, stop):
            yield self.values[run.segment], run.offset, slice(run.start, run.start + run.rows)

    def _cut(self, start: int, stop: int) -> Iterator[Run]:
        for run in self.runs:
            if (first := max(start, run.start)) < (last := min(stop, run.start + run.rows)):
                yield Run(first, last - first, run.segment, run.offset + first - run.start)

    def gather(self, rows: np.ndarray, read: Callable[[Value, np.ndarray], Array]) -> Array:
        """What `read` gives for some rows, from each value and their places in it."""
        if self.is_plain or not len(rows):
            return read(self.values[0], rows)
        shares = self.shares(rows)
        found = [read(self.values[segment], places) for segment, places, _ in shares]
        return found[0] if len(found) == 1 else in_order(found, [own for _, _, own in shares])

    def shares(self, rows: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """For each segment that holds some of these rows: their places there, and which of the rows they are."""
        runs = self._starts.searchsorted(rows, "right") - 1
        owners = self._segments[runs]
        order = owners.argsort(kind="stable")
        places, ends = (rows + (self._offsets - self._starts)[runs])[order], np.bincount(owners).cumsum().tolist()
        stretches = enumerate(map(slice, [0, *ends], ends))
        return [(segment, places[own], order[own]) for segment, own in stretches if own.start < own.stop]

    def is_laid_out_as(self, other: "Part[Any]") -> bool:
        return self._plan == other._plan

    def rows_at(self, segment: int, places: np.ndarray) -> np.ndarray:
        """The rows that some places of a segment hold, or -1 for those that are out of date."""
        if self.is_plain:
            return places
        own = self._segments == segment
        starts, counts, offsets = self._starts[own], self._counts[own], self._offsets[own]
        if len(starts) == 1 and counts[0] == self._sizes[segment]:
            return places + starts[0]
        runs = np.searchsorted(offsets, places, "right") - 1
        steps = places - offsets[runs]
        return np.where((runs >= 0) & (steps < counts[runs]), starts[runs] + steps, -1)


def _runs(segments: Sequence[Segment], digests: Digests) -> list[Run]:
    homes = {}
    for number, segment in reversed(list(enumerate(segments))):
        offset = 0
        for chunk, digest in sorted(segment.digests.items()):
            if digests.get(chunk) == digest:
                homes[chunk] = number, offset
            offset += digest.rows
    chunks, start = [], 0
    for chunk, digest in sorted(digests.items()):
        chunks.append(Run(start, digest.rows, *homes[chunk]))
        start += digest.rows
    joined = (list(own) for _, own in groupby(chunks, lambda run: (run.segment, run.offset - run.start)))
    return [own[0]._replace(rows=sum(run.rows for run in own)) for own in joined]
