"""The user's cache, for what can be made anew."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path


def private_folder(name: str) -> Path | None:
    """A writable folder that no other user can read, or None where there is none to be had."""
    folder = user_cache_path("regionsql") / name
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.name == "posix" and folder.stat().st_uid != os.geteuid():
            return None
        folder.chmod(0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder
