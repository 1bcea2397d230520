"""Where compiled kernels are kept. This module does not import numba."""

import hashlib
import logging
import sys
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path


@cache
def announce_compiling() -> None:
    """Explain the wait, once a process."""
    logging.getLogger("regionsql").warning(
        "Compiling kernels for this machine, which takes up to a minute. They are kept for next time."
    )


def _with_kernels() -> list[Path]:
    return [Path(__file__).parent, Path(sys.modules["regionsql"].__path__[0], "index")]


@cache
def source_digest() -> str:
    """Of all the code that kernels and the index are made by. numba by itself misses a change to a callee in another file."""
    digest = hashlib.sha256(f"{sys.implementation.cache_tag} {version('numba')}".encode())
    for path in sorted(path for folder in _with_kernels() for path in folder.rglob("*.py")):
        digest.update(path.read_bytes())
    digest.update(str(Path(__file__).parent).encode(errors="replace"))
    return digest.hexdigest()[:16]


@cache
def cache_folder() -> Path | None:
    """A writable folder for this very code, or None where the user has no cache."""
    folder = user_cache_path("regionsql") / f"kernels-{source_digest()}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
