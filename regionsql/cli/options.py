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
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress.")]
Workers = Annotated[int | None, typer.Option(help="Processes to use. The default is every core.")]
Classes = Annotated[Path | None, typer.Option(help="A file that names the masks' numbers, one a line, from 0.")]
DrawnOn = Annotated[
    str | None, typer.Option(help="upright or stored: how a photo that EXIF turns lay when it was annotated.")
]
YoloShapes = Annotated[
    str | None, typer.Option(help="boxes or polygons: what YOLO lines of more than four numbers hold.")
]
