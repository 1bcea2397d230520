"""What a library's cursors share: the parts of the index that are in use, and where they come from."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ArgumentError
from ..udfs.tables import Table
from .chunks import Digests, count_rows
from .freshness import Freshness
from .parts import Part, Segment, choose, in_pieces
from .saved import Saved, is_worth_saving
from .unsuited import Unsuited

# To read so many rows takes long enough to be explained.
_ANNOUNCED_ROWS = 200_000


@cache
def _announce() -> None:
    logging.getLogger("regionsql").warning("Indexing the library, which takes a while. It is kept for next time.")


class Recipe(NamedTuple):
    """`make` gives a part's value for the rows of some chunks, which are about `most_rows` at most."""

    table: Table
    name: str
    make: Callable[[Digests], Any]
    most_rows: int


class Memory:
    def __init__(self, path: Path | None) -> None:
        self.saved = Saved(path)
        self.freshness = Freshness(path, self.saved)
        self.lock = threading.RLock()
        self.parts: dict[tuple[Table, str], Part[Any]] = {}
        # For a part that cannot be made: the rows' digests, and what is wrong with them.
        self._faults: dict[tuple[Table, str], tuple[Digests, str]] = {}
        # What is made from parts and not saved: by name, those parts and the result.
        self._derived: dict[object, tuple[list[Any], Any]] = {}
        # The version at which the catalog was last asked, and the functions that the file redefines.
        self.redefined: tuple[object, frozenset[str]] = None, frozenset()
        self.uses: Counter[object] = Counter()

    @property
    def can_be_saved(self) -> bool:
        return self.saved.has_room

    def part(self, recipe: Recipe, digests: Digests, is_committed: bool) -> Part[Any]:
        """For the rows that have these digests. Only the library's committed rows change what is saved."""
        key = recipe.table, recipe.name
        with self.lock:
            held = self.parts.get(key)
            intact = [each for each in held.segments if each.is_intact] if held else []
            if held and len(intact) == len(held.segments) and (held.digests is digests or held.digests == digests):
                held.digests = digests
                return held
            self.parts.pop(key, None)
            if (fault := self._faults.get(key)) and fault[0] == digests:
                raise Unsuited(fault[1])
            try:
                part = self.parts[key] = self._assembled(recipe, intact, digests, is_committed)
            except ArgumentError as error:
                self._faults[key] = digests, f"some {recipe.table} hold a {error}"
                raise Unsuited(self._faults[key][1]) from None
            self._derived = {key: each for key, each in self._derived.items() if held not in each[0]}
            return part

    def _assembled(self, recipe: Recipe, held: list[Segment], digests: Digests, is_committed: bool) -> Part[Any]:
        kind = f"{recipe.table}-{recipe.name}"
        files = {file.path: file for file in (*self.saved.read(kind), *(each.file for each in held)) if file}
        known = [each for each in held if not each.file] + list(map(Segment.read, files.values()))
        segments, missing = choose(known, digests)
        if is_committed:
            for path in files.keys() - {each.file.path for each in segments if each.file}:
                files[path].remove()
        is_saved = is_committed and is_worth_saving(digests)
        if is_saved and count_rows(missing) >= _ANNOUNCED_ROWS and self.saved.has_room:
            _announce()
        for piece in in_pieces(missing, recipe.most_rows) if digests else [{}]:
            value = recipe.make(piece)
            file = self.saved.write(kind, (piece, value)) if is_saved else None
            segments.append(Segment.read(file) if file else Segment(piece, value))
            del value  # Its pages serve from here on.
        return Part(segments, digests)

    def derived(self, name: object, sources: list[Part[Any]], make: Callable[[], Any]) -> Any:
        """What `make` gives, kept for as long as the parts that it is made from."""
        with self.lock:
            before, value = self._derived.get(name, ([], None))
            if before != sources:
                self._derived[name] = sources, (value := make())
            return value
