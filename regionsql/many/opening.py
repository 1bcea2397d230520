"""Opening several libraries as one.

Their front is a file, so that DuckDB itself refuses to write to it. It is kept in the user's cache for as long as the libraries' files
stay as they are, and each connection gets a copy.
"""

import hashlib
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

from ..db.errors import Locked
from ..db.statements import literal
from ..errors import LibraryError, one_line
from ..format.joined import HIDDEN_IMAGES, SPAN, attached_name
from ..format.schema import SCHEMA
from ..index.freshness import has_settled
from ..index.members import JoinedMemory
from ..index.saved import FileState, file_state
from ..macros.kernels import add_kernels
from ..opening.attaching import WriterGotIn, attach, detach, lock_again
from ..opening.files import WORTH_A_BUILD, open_library
from ..udfs.kernel_cache import source_digest
from ..udfs.native.cached import link_into_duckdb
from ..udfs.user_cache import private_folder

# Each file is open for as long as they are, and every query plans a scan of each.
MAX_LIBRARIES = 200
_KEPT_FRONTS = 20
# A job that waits for a library takes it in any moment that it is unlocked.
_TRIES = 10
States = list[FileState | None]


def open_joined(
    paths: Sequence[Path], memory: JoinedMemory, wait: float | None = None, with_files: bool = True
) -> DuckDBPyConnection:
    """A read-only connection to their front. `memory` gets them as its members, and may have had them before."""
    if len(paths) > MAX_LIBRARIES:
        raise LibraryError(
            f"{len(paths):,} libraries are too many to open as one: merge some, to have {MAX_LIBRARIES} at most"
        )
    link_into_duckdb(may_build=sum(state.size for state in _states(paths) if state) > WORTH_A_BUILD)
    for _ in range(_TRIES):
        with suppress(WriterGotIn):
            connection, states = _locked_with_front(paths, wait, with_files)
            break
    else:
        raise Locked("another program kept locking one of the libraries just as they were opened: try again")
    hidden = np.asarray(connection.execute(f"SELECT old_id FROM {HIDDEN_IMAGES}").fetchnumpy()["old_id"])
    own = [hidden[hidden // SPAN == number] % SPAN for number in range(len(paths))]
    memory.attached(connection, dict(enumerate(zip(paths, own, strict=True))), _digest(paths, states))
    return connection


def _locked_with_front(
    paths: Sequence[Path], wait: float | None, with_files: bool
) -> tuple[DuckDBPyConnection, States]:
    states = _states(paths)
    with ExitStack() as on_failure:
        on_failure.callback(lock_again, paths)
        with ExitStack() as ending:
            # An open file needs no name, where the system lets it be deleted.
            folder = ending.enter_context(tempfile.TemporaryDirectory(prefix="regionsql-", ignore_cleanup_errors=True))
            if not _fetch(_digest(paths, states), front := Path(folder, "libraries.duckdb")):
                states = ending.enter_context(_made(front, paths, wait))
            connection = on_failure.enter_context(_opened(front, paths, wait, with_files))
        if not lock_again(paths) or _states(paths) != states:
            raise WriterGotIn
        on_failure.pop_all()
    return connection, states


def _states(paths: Sequence[Path]) -> States:
    return [file_state(each) for path in paths for each in (path, f"{path}.wal", f"{path.resolve()}.wal")]


def _attach_all(connection: DuckDBPyConnection, paths: Sequence[Path], wait: float | None) -> None:
    for number, path in enumerate(paths):
        attach(connection, path, attached_name(number), wait)


def _opened(front: Path, paths: Sequence[Path], wait: float | None, with_files: bool) -> DuckDBPyConnection:
    connection = open_library(front, read_only=True, with_files=with_files)
    try:
        spilled = Path(private_folder("spilled") or tempfile.gettempdir(), f"regionsql-{secrets.token_hex(8)}.tmp")
        connection.execute(f"SET temp_directory = {literal(str(spilled))}")
        _attach_all(connection, paths, wait)
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def _made(front: Path, paths: Sequence[Path], wait: float | None) -> Iterator[States]:
    """The libraries stay locked until the block ends."""
    from .front import make_front

    with duckdb.connect() as connection:
        add_kernels(connection)
        _attach_all(connection, paths, wait)
        states = _states(paths)
        connection.execute(f"ATTACH {literal(str(front))} AS {front.stem}; USE {front.stem}")
        try:
            make_front(connection, paths)
        except (duckdb.ProgrammingError, duckdb.DataError) as error:
            raise LibraryError(f"cannot open these libraries as one, so check each: {one_line(error)}") from error
        connection.execute(f"USE memory; DETACH {front.stem}")
        if all(has_settled(state) for state in states if state):
            _keep(front, _digest(paths, states))
        yield states
        for number, path in enumerate(paths):
            detach(connection, path, attached_name(number))


@cache
def _code_digest() -> str:
    package = Path(__file__).parents[1]
    folders = [
        package / name
        for name in ("many", "exchange", "format", "ground", "macros", "objects", "storage", "opening", "db")
    ]
    files = sorted([*SCHEMA.rglob("*.sql"), *(file for folder in folders for file in folder.glob("*.py"))])
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest() + source_digest() + duckdb.__version__


def _digest(paths: Sequence[Path], states: States) -> str:
    return hashlib.sha256(repr((_code_digest(), paths, states)).encode()).hexdigest()[:32]


def _fetch(digest: str, front: Path) -> bool:
    """A kept front's name ends in a hash of its bytes, so one that is damaged is never opened."""
    for kept in folder.glob(f"{digest}.*") if (folder := private_folder("joined")) else ():
        with suppress(OSError):
            if kept.suffix == _seal(content := kept.read_bytes()):
                kept.touch()
                return bool(front.write_bytes(content))
    return False


def _seal(content: bytes) -> str:
    return f".{hashlib.sha256(content).hexdigest()[:16]}"


def _keep(front: Path, digest: str) -> None:
    with suppress(OSError):
        if folder := private_folder("joined"):
            shutil.copyfile(front, folder / f"{digest}{_seal(front.read_bytes())}")
            for old in sorted(folder.iterdir(), key=lambda file: file.stat().st_mtime)[:-_KEPT_FRONTS]:
                old.unlink()
