"""On a Dask worker: one of several libraries, kept open with its index. It runs no SQL of the user's, and knows no other library."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from ..db.locks import Locks
from ..errors import LibraryError
from ..format.joined import attached_name
from ..index.members import JoinedMemory
from ..index.nearest import Best
from ..index.rows import Rows
from ..index.saved import file_state
from ..index.session import Session
from ..index.tables import Index
from ..index.unsuited import Changed
from ..macros.kernels import add_kernels
from ..opening.attaching import attach, lock_again
from ..search import compose, run
from ..search.batch import Query, search_each
from ..search.request import Batch, Composition, Search, Slot, Terms
from ..udfs.cues import REGION_CUES, Cue
from ..udfs.tables import OBJECTS, REGIONS, Table
from ..udfs.values import Row

# A client that is killed releases nothing, and an open library keeps its writers out.
IDLE_SECONDS = 600.0
_POLL_SECONDS = 0.5
PROCESS = secrets.token_hex(8)


class Share(NamedTuple):
    """One library of one connection. `contents` is what `contents_of` gave in the `process` where that was opened."""

    connection_id: str
    number: int
    path: Path
    hidden: np.ndarray
    contents: object
    process: str = PROCESS


def contents_of(path: Path) -> object:
    """What is the same of a file on every machine that sees it."""
    return [state and (state.size, state.modified) for state in (file_state(path), file_state(f"{path}.wal"))]


@dataclass(frozen=True)
class Passing:
    """A filter that has been run already. The ids are in order."""

    ids: np.ndarray
    is_costly = False

    def passing(self, session: Session, among: np.ndarray | None, most: int | None = None) -> np.ndarray:
        return self.ids[:most]


class _Held:
    def __init__(self, share: Share) -> None:
        self._share, self._lock = share, threading.RLock()
        self._session: Session | None = None
        self._used = time.monotonic()

    def _open(self) -> Session:
        share, connection, memory = self._share, duckdb.connect(), JoinedMemory()
        try:
            add_kernels(connection)
            attach(connection, share.path, attached_name(share.number))
            if contents_of(share.path) != share.contents:
                raise LibraryError(f"{share.path} is no longer the file that was opened, or is another on this machine")
            memory.attached(connection, {share.number: (share.path, share.hidden)}, share.contents)
            return Session(connection.execute(f"USE {attached_name(share.number)}"), memory, read_only=True)
        except BaseException:
            connection.close()
            lock_again([share.path])
            raise

    def perform(self, action: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        with self._lock:
            if not self._session:
                self._session = self._open()
                threading.Thread(target=self._watch, args=[self._session], daemon=True).start()
            try:
                return action(self._session, *arguments)
            except Changed:
                raise LibraryError(f"{self._share.path} changed during the search") from None
            finally:
                self._used = time.monotonic()

    def _watch(self, session: Session) -> None:
        """In the client's own process, to let go would only unlock the file under the client."""
        locks, may_give_way = Locks(self._share.path), self._share.process != PROCESS
        while self._session is session:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                is_idle = time.monotonic() > self._used + IDLE_SECONDS
                if self._session is session and (is_idle or (may_give_way and locks.is_wanted)):
                    self.close()

    def close(self) -> None:
        with self._lock:
            if session := self._session:
                self._session = None
                session.close()
                session.connection.close()
                lock_again([self._share.path])


_held: dict[tuple[str, int], _Held] = {}


def perform(share: Share, action: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[str, Any]:
    """This worker's address, and what the action gives."""
    from distributed import get_worker

    held = _held.setdefault((share.connection_id, share.number), _Held(share))
    return get_worker().address, held.perform(action, arguments)


def release(connection_id: str) -> None:
    for key in list(_held):
        if key[0] == connection_id and (held := _held.pop(key, None)):
            held.close()


def _cue(sent: Cue) -> Cue:
    """The index knows its cues by identity, which a copy has lost."""
    return next((cue for cue in REGION_CUES if (type(cue), cue.name) == (type(sent), sent.name)), sent)


def _terms(sent: Terms) -> Terms:
    return tuple(term._replace(cue=_cue(term.cue)) for term in sent)


def _table(session: Session, sent: Table) -> Table:
    return session.contents.objects if sent.name == OBJECTS.name else sent


def _search(session: Session, sent: Search) -> Search:
    marks = sent.marks and sent.marks._replace(table=_table(session, sent.marks.table))
    return replace(sent, table=_table(session, sent.table), terms=_terms(sent.terms), marks=marks)


class Found(NamedTuple):
    """`ids` is (2, hits): the rows' own, and their images'."""

    ids: np.ndarray
    distances: np.ndarray


def _found(rows: Rows, best: Best, places: np.ndarray | slice = slice(None)) -> Found:
    return Found(np.array([rows.ids[best.rows[places]], rows.image_ids[best.rows[places]]]), best.distances[places])


def nearest(session: Session, search: Search) -> Found:
    hits = run.nearest(session, _search(session, search))
    return _found(hits.index.rows, hits.best)


def nearest_to_each(session: Session, batch: Batch, examples: list[Row]) -> list[Found]:
    index, search = Index(session, REGIONS), _search(session, batch.search)

    def query_at(number: int) -> Query:
        example = examples[number]
        wanted = [term.cue.wanted(example) for term in search.terms]
        return Query(wanted, example["image_id"] if batch.other_images else None)

    return search_each(
        index, search, len(examples), query_at, lambda best: _found(index.rows, best, best.ranked()[: search.k])
    )


def matches(session: Session, composition: Composition) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[np.ndarray]]:
    def slots(sent: tuple[Slot, ...]) -> tuple[Slot, ...]:
        return tuple(slot._replace(table=_table(session, slot.table)) for slot in sent)

    found = compose.matches(
        session, replace(composition, wanted=slots(composition.wanted), absent=slots(composition.absent))
    )
    return found.image_ids, found.totals, found.region_ids, found.candidates


def is_whole(session: Session, table: Table, cue: Cue) -> bool:
    return run.is_whole(session, _table(session, table), cue)
