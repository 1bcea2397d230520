"""Where a build of the extension is kept, and linking it into this process's DuckDB. This module does not import numba."""

import ctypes
import hashlib
import logging
import platform
import re
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..errors import RegionSQLError, one_line
from ..kernel_cache import announce_compiling, cache_folder
from .linker import find_linker, fingerprint
from .names import DESCRIBE, FILE_NAME
from .table import PLACES, TABLE

_linking = threading.Lock()
_log = logging.getLogger("regionsql")


def _processor() -> str:
    """Code for one processor must not run on another that shares the cache."""
    identity = platform.node()
    if (facts := Path("/proc/cpuinfo")).exists():
        with facts.open() as lines:
            identity = next((line for line in lines if re.match("flags|Features", line)), identity)
    return hashlib.sha256(f"{platform.system()} {platform.machine()} {identity}".encode()).hexdigest()[:12]


def cached_file(portable: bool = False) -> Path | None:
    """The folder's name stands for this very source, so a stale build is never found."""
    kind = f"any-{platform.system()}-{platform.machine()}" if portable else _processor()
    return (folder := cache_folder()) and folder / f"extension-{kind}" / FILE_NAME


def build_at(target: Path, portable: bool) -> None:
    linker = find_linker()
    announce_compiling()
    from .build import build

    build(target, linker, portable)


def discard_unless_it_loads(file: Path) -> None:
    """Raises the cause. With the file gone, the next build makes another."""
    try:
        if file.exists():
            ctypes.CDLL(str(file))
    except OSError as error:
        with suppress(OSError):
            file.unlink()
        raise RegionSQLError(f"the extension does not load: {error}") from error


def _warn(error: Exception) -> None:
    _log.warning(f"Scans will be slower until 'regionsql extension' succeeds: {one_line(error)}")


def _build_unless_it_failed(target: Path) -> None:
    """A build takes seconds, so one that fails is not tried again with the same linker."""
    failure = target.with_name(f"failed-{fingerprint(find_linker())}")
    if failure.exists():
        return
    try:
        build_at(target, portable=False)
        discard_unless_it_loads(target)
    except (RegionSQLError, OSError) as error:
        _warn(error)
        failure.touch()


def link_into_duckdb(may_build: bool) -> None:
    """Give the native functions to each database that this process opens from now on, if that can be done.

    DuckDB treats a linked extension as part of the program, so it needs no option that allows unsigned ones.
    """
    with _linking, suppress(RegionSQLError, OSError):  # No linker, or no room.
        if not (file := cached_file()):
            return
        try:
            discard_unless_it_loads(file)
        except RegionSQLError as error:
            _warn(error)
        if may_build and not file.exists():
            _build_unless_it_failed(file)
        if file.exists() and not _link.cache_info().currsize:
            _link(file)


@cache
def _link(file: Path) -> None:
    import _duckdb

    extension, duckdb = ctypes.CDLL(str(file)), ctypes.CDLL(_duckdb.__file__)
    try:
        table = (ctypes.c_void_p * (max(PLACES.values()) + 1)).in_dll(extension, TABLE)
        for name, place in PLACES.items():
            table[place] = ctypes.cast(duckdb[f"duckdb_{name}"], ctypes.c_void_p)
        duckdb.duckdb_register_static_extension(extension[DESCRIBE])
    except (AttributeError, ValueError) as error:
        _log.warning(f"Scans will be slower, since this DuckDB cannot link the extension in: {one_line(error)}")
