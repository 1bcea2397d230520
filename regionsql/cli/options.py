"""The arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    paths = "paths"


LibraryPath = Annotated[Path, typer.Argument(metavar="LIBRARY", help="The DuckDB file.")]
OutputFormat = Annotated[
    Format | None, typer.Option("--format", help="The default is a table on a terminal, and CSV elsewhere.")
]
