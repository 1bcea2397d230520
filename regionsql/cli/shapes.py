"""`regionsql regions-in`."""

from pathlib import Path
from typing import Annotated

import typer

import regionsql

from .options import LibraryPath, OutputFormat, ShapesCrs, ShapesLayer
from .output import print_rows


def regions_in(
    library: LibraryPath,
    file: Annotated[Path, typer.Argument(help="A vector file of points, lines or polygons.")],
    layer: Annotated[str | None, typer.Option(help="List the objects of this layer, and not regions.")] = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    form: OutputFormat = None,
) -> None:
    """List the regions that a map's shapes meet, each with its share and the shape's own columns."""
    with regionsql.connect(library, read_only=True) as db:
        found = db.regions_in(file, crs=shapes_crs, layer=layer, shapes_layer=shapes_layer)
        print_rows(db.from_arrow(found.to_arrow_table()), form)
