"""What an archive holds. That is kept in the user's cache, so that one which has not changed is not read again."""

import hashlib
import json
import posixpath
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import ImageError
from ..user_cache import private_folder
from . import outer, tars, zips
from .paths import is_url, is_zip
from .spans import Recent
from .stores import Status
from .zips import Packed

# A local archive with fewer members is listed in no time.
_WORTH_KEEPING = 1000


class Contents(NamedTuple):
    """By name, in the archive's order. With a `fault`, these are only the members that come before it."""

    members: dict[str, Packed]
    fault: str | None = None


_recent = Recent[Contents](4)


def contents(path: str, address: str, status: Status) -> Contents:
    key = [path, status.size, status.checksum]
    return _recent.get(tuple(key), lambda: _kept(key) or _listed(path, address, status))


def _listed(path: str, address: str, status: Status) -> Contents:
    members: dict[str, Packed] = {}
    try:
        with outer.opened(address, status.size) as file:
            for each in zips.members(file) if is_zip(path) else tars.members(file, status.checksum):
                name = posixpath.normpath(f"/{each.name}").lstrip("/")
                members.pop(name, None)  # Of two under one name, the later counts.
                members[name] = each._replace(name=name)
    except ImageError as error:
        return Contents(members, str(error))
    if is_url(path) or len(members) >= _WORTH_KEEPING:
        _keep([path, status.size, status.checksum], list(members.values()))
    return Contents(members)


def _file_for(path: object) -> Path | None:
    folder = private_folder("archives")
    return folder and folder / hashlib.sha256(str(path).encode()).hexdigest()


def _kept(key: list[object]) -> Contents | None:
    with suppress(OSError, ValueError, TypeError):
        if file := _file_for(key[0]):
            their_key, rows = json.loads(file.read_bytes())
            if their_key == key:
                return Contents({row[0]: Packed._make((*row[:-1], tuple(row[-1]))) for row in rows})
    return None


def _keep(key: list[object], members: list[Packed]) -> None:
    with suppress(OSError):
        if file := _file_for(key[0]):
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as draft:
                json.dump([key, members], draft)
            Path(draft.name).replace(file)
