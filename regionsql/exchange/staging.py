"""Writing an export aside and moving it in, so that a failure leaves no half of one.

A writer must raise when a write fails. GDAL does not, so it writes into memory, and Python writes the file.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from ..errors import ArgumentError, RegionSQLError, one_line

# What a GIS and SQLite keep beside a file. They would lay the old file's overviews or pages over the new one.
_CACHES = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal")


class WriteError(RegionSQLError, OSError):
    """An export that the disk did not take."""


@contextmanager
def staged(destination: Path, is_folder: bool, overwrite: bool = False) -> Iterator[Path]:
    """A path to write to. No folder with anything in it is replaced, and a file only if `overwrite`."""
    _check(destination, is_folder, overwrite)
    # An empty folder may be a drive of its own, or someone's working directory. So it stays, and is filled.
    is_filled = destination.is_dir()
    try:
        with tempfile.TemporaryDirectory("", ".regionsql-", destination if is_filled else destination.parent) as folder:
            draft = Path(folder, "export" if is_folder else f"export{destination.suffix}")
            if is_folder:
                draft.mkdir()
            yield draft
            if is_filled:
                _fill(destination, draft)
            elif is_folder:
                draft.replace(destination)
            else:
                _replace_file(destination, draft)
    except (OSError, duckdb.IOException) as error:
        raise WriteError(f"{destination} was not written: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """In the system's words. DuckDB gives their number only inside its message, as JSON."""
    quoted = re.search(r'"errno":"(\d+)"', str(error))
    number = int(quoted[1]) if quoted else getattr(error, "errno", None)
    return os.strerror(number) if number else one_line(error)


def _check(destination: Path, is_folder: bool, overwrite: bool) -> None:
    if not destination.parent.is_dir():
        raise ArgumentError(f"the folder {destination.parent} does not exist")
    if destination.is_dir():
        if not is_folder or any(destination.iterdir()):
            raise ArgumentError(f"{destination} already exists, and a folder is never overwritten: choose a new name")
    elif os.path.lexists(destination):
        is_replaceable = not is_folder and destination.is_file()  # Unlike a pipe or a device.
        if not (is_replaceable and overwrite):
            raise ArgumentError(
                f"{destination} already exists: choose a new name{', or overwrite it' * is_replaceable}"
            )


def _fill(folder: Path, draft: Path) -> None:
    moved = []
    try:
        for file in list(draft.iterdir()):
            moved.append(file.replace(folder / file.name))
    except BaseException:
        for file in moved:
            file.unlink()
        raise


def _replace_file(destination: Path, draft: Path) -> None:
    with draft.open("rb+") as file:  # A network drive may not say that it is full until now.
        os.fsync(file.fileno())
    if had_one := destination.exists():
        with suppress(OSError):  # Not every drive has permissions.
            shutil.copymode(destination, draft)
    draft.replace(destination)
    for ending in _CACHES if had_one else ():
        with suppress(OSError):
            Path(f"{destination}{ending}").unlink()
