"""Several libraries as one index. Each keeps its own parts, as it saves them when it is open alone, and they are laid end to end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from duckdb import DuckDBPyConnection

from ..format.joined import SPAN
from .memory import Memory


class Member(NamedTuple):
    """`hidden` are its own ids of the images that an earlier library holds too."""

    number: int
    path: Path
    memory: Memory
    hidden: np.ndarray

    @property
    def offset(self) -> int:
        return self.number * SPAN


class Workers(Protocol):
    """Those that hold the members' indexes, in place of this process. Each method is the namesake of one in `search/`."""

    def nearest(self, session: Any, search: Any) -> Any: ...

    def matches(self, session: Any, composition: Any) -> Any: ...

    def nearest_to_each(self, session: Any, batch: Any) -> Any: ...

    def is_whole(self, session: Any, table: Any, cue: Any, example: Any) -> bool: ...

    def close(self) -> None: ...


class JoinedMemory(Memory):
    """Its own parts are made of the members', and are never saved."""

    def __init__(self) -> None:
        super().__init__(None)
        self.members: list[Member] = []
        self.workers: Workers | None = None
        self._state: object = None

    def attached(
        self, connection: DuckDBPyConnection, files: Mapping[int, tuple[Path, np.ndarray]], state: object
    ) -> None:
        """Call this each time that they are attached, before there is a cursor. `files` has the path and the hidden ids by number."""
        with self.lock:
            if state != self._state:
                self._state, self.parts, self._derived = state, {}, {}
            known = {member.path: member.memory for member in self.members}
            self.members = [
                Member(number, path, known.get(path) or Memory(path), hidden)
                for number, (path, hidden) in files.items()
            ]
            for member in self.members:
                member.memory.freshness.opened(connection, read_only=True)

    @property
    def can_be_saved(self) -> bool:
        return bool(self.workers) or all(member.memory.can_be_saved for member in self.members)
