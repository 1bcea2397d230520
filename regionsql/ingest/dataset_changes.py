"""Letting images follow their rows when a Parquet file is written again or renamed. A row is known by its bytes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..pixels.dataset_images import Source, source_of
from ..storage.aside import is_aside
from .absence import is_gone
from .changes import pair_alike
from .datasets import Dataset
from .entry import Entry
from .stored_files import Stored
from .writer import Writer


class DatasetChanges:
    def __init__(self, datasets: list[Dataset], stored: dict[str, Stored], writer: Writer) -> None:
        self._datasets, self._stored, self._writer = datasets, stored, writer
        # The names to which images have moved, and those whose rows are gone.
        self.arrivals: set[str] = set()
        self.absent: list[str] = []

    def entries(self) -> Iterator[Entry]:
        """Every row once. Those that have changed come last, from a second reading, when the moves are known."""
        held: dict[Source, list[str]] = defaultdict(list)
        for name, row in self._stored.items():
            if row.is_blob and not is_aside(name) and (source := source_of(name)):
                held[source].append(name)
        orphans = [names for source, names in held.items() if is_gone(source.file)]
        missing = [name for names in held.values() for name in names if self._stored[name].missing]
        if not (orphans or missing or any(each.source in held for each in self._datasets)):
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
        own = [name for each in self._datasets if each.is_whole for name in held[each.source]]
        contents = {entry.content_hash for entry in changed.values()}
        own += [name for names in orphans if self._is_superseded(names, contents, len(listed)) for name in names]
        self._move(
            [name for name in dict.fromkeys(own + missing) if name in changed or name not in listed], changed.values()
        )
        self.absent = [name for name in own if name in self._stored and name not in listed]
        self._writer.mark_missing(self.absent, True)
        self._writer.mark_missing([name for name in listed if name in self._stored], False)
        if changed:
            yield from (entry for entry in self._read() if entry.path in changed)

    def _read(self) -> Iterator[Entry]:
        return (entry for dataset in self._datasets for entry in dataset.entries())

    def _is_superseded(self, names: list[str], contents: set[str | None], rows: int) -> bool:
        """Whether a file that is gone was renamed, filtered, split or joined. One that shares a few images was another shard."""
        theirs = {self._stored[name].content_hash for name in names if not self._stored[name].missing}
        return 2 * len(theirs & contents) > min(len(theirs), rows)

    def _move(self, left: list[str], changed: Iterable[Entry]) -> None:
        arrived, vacated = defaultdict(list), defaultdict(list)
        for entry in changed:
            arrived[entry.content_hash].append(entry)
        for name in left:
            vacated[self._stored[name].content_hash].append(name)
        moves = {
            name: self._stored[name].at(entry.path)
            for content in vacated.keys() & arrived.keys()
            for name, entry in pair_alike(vacated[content], arrived[content]).items()
        }
        self._writer.move(moves)
        self.arrivals = {entry.path for entry in moves.values()}
