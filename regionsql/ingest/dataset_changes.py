"""Letting images follow their rows when a Parquet file is written again or renamed. A row is known by its bytes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..storage.aside import is_aside
from .changes import Stored, is_gone, pair_alike
from .datasets import Dataset, file_of
from .files import Entry
from .writer import Writer


class DatasetChanges:
    def __init__(self, datasets: list[Dataset], stored: dict[str, Stored], writer: Writer) -> None:
        self._datasets, self._stored, self._writer = datasets, stored, writer
        # The names to which images have moved, and those whose rows are gone.
        self.arrivals: set[str] = set()
        self.absent: list[str] = []

    def entries(self) -> Iterator[Entry]:
        """Every row once. Those that have changed come last, from a second reading, when the moves are known."""
        by_file = defaultdict(list)
        for name, row in self._stored.items():
            if row.modified_ns is None and not is_aside(name) and (file := file_of(name)):
                by_file[file].append(name)
        own = {each: list(filter(each.could_name, by_file.get(each.name, ()))) for each in self._datasets}
        orphans = [names for file, names in by_file.items() if is_gone(file)]
        if not orphans and not any(own.values()):
            yield from self._read()
            return
        changed, listed = {}, set()
        for entry in self._read():
            listed.add(entry.path)
            if entry.path in self._stored and self._stored[entry.path].content_hash == entry.content_hash:
                yield entry
            else:
                changed[entry.path] = replace(entry, blob=None)
        # Of a file that is damaged, nothing is known to be gone.
        held = [name for each, names in own.items() if each.is_whole for name in names]
        self._move([name for name in held if name in changed or name not in listed], orphans, changed)
        self.absent = [name for name in held if name in self._stored and name not in listed]
        self._writer.mark_missing(self.absent, True)
        self._writer.mark_missing([name for name in listed if name in self._stored], False)
        if changed:
            yield from (entry for entry in self._read() if entry.path in changed)

    def _read(self) -> Iterator[Entry]:
        return (entry for dataset in self._datasets for entry in dataset.entries())

    def _move(self, left: list[str], orphans: list[list[str]], changed: dict[str, Entry]) -> None:
        """A file that is gone was renamed if most of its images are here. One that shares a few was another shard."""
        arrived, vacated = defaultdict(list), defaultdict(list)
        for entry in changed.values():
            arrived[entry.content_hash].append(entry)
        for names in orphans:
            if 2 * sum(self._stored[name].content_hash in arrived for name in names) > len(names):
                left += names
        for name in left:
            vacated[self._stored[name].content_hash].append(name)
        moves = {
            name: self._stored[name].at(entry.path)
            for content in vacated.keys() & arrived.keys()
            for name, entry in pair_alike(vacated[content], arrived[content]).items()
        }
        self._writer.move(moves)
        self.arrivals = {entry.path for entry in moves.values()}
