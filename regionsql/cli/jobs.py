"""Opening a library for a command that runs long."""

import math
from pathlib import Path

import regionsql


def connect_when_free(library: Path, create: bool = False) -> "regionsql.Library":
    """However long another program has it open."""
    from ..opening.files import open_library

    file = library.expanduser().absolute()
    return regionsql.Library(open_library(file, read_only=False, create=create, wait=math.inf), file, False)
