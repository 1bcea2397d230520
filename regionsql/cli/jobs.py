"""What the commands that run long have in common."""

import math
from pathlib import Path
from typing import Annotated

import typer

import regionsql

Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask cluster to work on.")]


def connect_when_free(library: Path, create: bool = False) -> "regionsql.Library":
    """However long another program has it open."""
    from ..opening.files import open_library

    file = library.expanduser().absolute()
    return regionsql.Library(open_library(file, read_only=False, create=create, wait=math.inf), file, False)
