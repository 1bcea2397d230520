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
Within = Annotated[Path | None, typer.Option(help="A vector file: only what its shapes meet counts.")]
ShapesCrs = Annotated[
    str | None, typer.Option(help="The coordinate system of a vector file that names none, such as EPSG:32631.")
]
ShapesLayer = Annotated[str | None, typer.Option(help="The layer to read, of a vector file that has several.")]
Crs = Annotated[
    str | None,
    typer.Option(help="For shapes: raster, for the raster's own, or one such as EPSG:3857. The default is WGS 84."),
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
