"""The commands that move rows in and out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import regionsql

from .maintain import building
from .options import LibraryPath


def export(
    library: LibraryPath,
    destination: Annotated[Path, typer.Argument(help="The folder or file to write.")],
) -> None:
    """Write the library as a folder of Parquet files."""
    with regionsql.connect(library, read_only=True) as db:
        print(db.export(destination))


def merge(
    library: LibraryPath,
    sources: Annotated[list[Path], typer.Argument(help="Libraries, or folders that export wrote.")],
) -> None:
    """Add other libraries to a library, creating it if need be. Their images get new ids."""
    with building(library) as db:
        print(db.merge(*sources), file=sys.stderr)
