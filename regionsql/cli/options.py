"""The arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..errors import ArgumentError
from ..opening.patterns import is_pattern
from .unquoted import refuse_other_libraries


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    paths = "paths"


# These commands can do their work on several libraries that are open as one, which is read-only.
_READERS = "sql search regions-in classify near-duplicates show serve shell info check allow dissolve export".split()  # noqa: SIM905


def _checked(context: typer.Context, library: Path) -> Path:
    if context.command.name not in _READERS and is_pattern(library):
        raise ArgumentError(
            f"{context.command.name} writes to one library, and {library} is a pattern: name the file. "
            "For a new library of that very name, make an empty file first"
        )
    if context.command.name != "merge":
        refuse_other_libraries(context, library)
    return library


LibraryPath = Annotated[
    Path,
    typer.Argument(
        metavar="LIBRARY",
        callback=_checked,
        help="The DuckDB file. To read several as one, give a pattern in quotes.",
    ),
]
SearchedOn = Annotated[
    str | None, typer.Option("--scheduler", help="The address of a Dask cluster, whose workers each search a library.")
]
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
