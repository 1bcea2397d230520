"""Which files a pattern or a list names. The command line asks before it has imported DuckDB."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..errors import ArgumentError, LibraryError


def is_pattern(path: Path) -> bool:
    """A file of that very name comes first. Brackets alone may be part of a new file's name, so they must match one."""
    if os.path.lexists(path := path.expanduser()):
        return False
    _, rest = _split(path)
    return any(mark in rest for mark in "*?") or ("[" in rest and bool(_matches(path)))


def _split(pattern: Path) -> tuple[Path, str]:
    """A folder that exists, which is taken as it is spelt, and what follows."""
    folders = pattern.absolute().parents
    root = next(filter(os.path.isdir, folders), folders[-1])
    return root, str(pattern.absolute().relative_to(root))


def _matches(pattern: Path) -> list[Path]:
    """In the order of their names, with 9 before 10."""
    root, rest = _split(pattern)
    found = glob.glob(rest, root_dir=root, recursive=True)  # noqa: PTH207
    found.sort(key=lambda name: (re.sub(r"[0-9]+", lambda number: number[0].zfill(20), name), name))
    return [root / name for name in found if not name.endswith(".wal") and not (root / name).is_dir()]


def files_named(names: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each name is that of a library, or a pattern."""
    files: list[Path] = []
    for name in names:
        if not isinstance(name, str | os.PathLike) or name == ":memory:":
            raise ArgumentError(f"several libraries are given by their paths, and {name!r:.60} is none")
        path = Path(name).expanduser()
        if not (found := _matches(path) if is_pattern(path) else [path.absolute()]):
            raise LibraryError(f"no library matches {path}")
        files += found
    if not files:
        raise ArgumentError("the list of libraries is empty")
    seen: dict[tuple[int, int], Path] = {}
    for file in filter(Path.exists, files):
        if (key := (file.stat().st_dev, file.stat().st_ino)) in seen:
            also = "" if seen[key] == file else f", the second time as {file}"
            raise ArgumentError(f"{seen[key]} is named twice{also}")
        seen[key] = file
    return files
