"""Whether a file is known not to be there. A folder that we may not read proves nothing, nor a store that does not answer."""

import errno
import os
from collections.abc import Callable, Iterable

from ..errors import ImageError
from ..storage.aside import is_aside
from ..udfs.files import archives, outer
from ..udfs.files.addresses import address_of
from ..udfs.files.paths import is_url, is_virtual, split_member
from ..udfs.files.stores import ANSWERS_AHEAD, CONNECTIONS, Status
from ..udfs.names import text_to_path
from ..work.ahead import read_ahead


def _is_gone_from_disk(path: str) -> bool:
    try:
        os.stat(text_to_path(path))  # noqa: PTH116
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError) or error.errno == errno.ENAMETOOLONG
    return False


class Absences:
    """A store is asked for the file itself, so a listing that was cut short loses nothing. `may_ask` takes a URL."""

    def __init__(self, may_ask: Callable[[str], bool] = lambda url: False) -> None:
        self.may_ask = may_ask
        # By path, for what is no member: its status, or else whether it is gone.
        self._answers: dict[str, Status | bool] = {}

    def note_gone(self, path: str) -> None:
        self._answers[path] = True

    def is_gone(self, path: str) -> bool:
        if not is_virtual(path):
            return _is_gone_from_disk(path)
        if is_aside(path) or self._answers.get(path) is True:
            return True
        file, name = split_member(path)
        if isinstance(status := self._answer(file), bool):
            return status
        if not name:
            return False
        members, fault = archives.contents(file, address_of(file), status)
        return not fault and name not in members

    def among(self, paths: Iterable[str]) -> list[str]:
        """Those that are gone. Stores are asked for many at once."""
        paths = list(paths)
        unknown = (path for path in paths if is_url(path) and path not in self._answers and not is_aside(path))
        if urls := dict.fromkeys(filter(self.may_ask, (split_member(path)[0] for path in unknown))):
            list(read_ahead(self._answer, urls, CONNECTIONS, ANSWERS_AHEAD))
        return list(filter(self.is_gone, paths))

    def _answer(self, path: str) -> Status | bool:
        if path not in self._answers:
            try:
                self._answers[path] = (not is_url(path) or self.may_ask(path)) and outer.status(address_of(path))
            except (OSError, ImageError) as error:
                self._answers[path] = isinstance(error, FileNotFoundError | NotADirectoryError)
        return self._answers[path]


def is_gone(path: str) -> bool:
    """With no request, so never for a URL."""
    return Absences().is_gone(path)
