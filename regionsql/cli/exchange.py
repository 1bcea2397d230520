"""The commands that move rows in and out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import regionsql

from .maintain import building
from .options import LibraryPath
from .terminal import printable


def export(
    library: LibraryPath,
    destination: Annotated[Path, typer.Argument(help="The folder or file to write.")],
    query: Annotated[str | None, typer.Option("--query", "--sql", help="SQL whose rows or regions to write.")] = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format", help="Such as coco, yolo, masks, cutouts, copies or links. The default follows the suffix."
        ),
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Write this layer's objects, in place of a query.")] = None,
    shapes: Annotated[str | None, typer.Option(help="For coco and yolo: outlines or boxes.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if there is one.")] = False,
) -> None:
    """Write the library as Parquet, or a query's regions and objects as shapes, labels or pictures."""
    with regionsql.connect(library, read_only=True) as db:
        print(db.export(destination, query, format=form, layer=layer, shapes=shapes, overwrite=overwrite))


def dissolve(
    library: LibraryPath,
    destination: Annotated[
        Path, typer.Argument(help="A .geojson, .gpkg, .geoparquet, .parquet or .csv file to write.")
    ],
    query: Annotated[
        str, typer.Option("--query", "--sql", help="SQL for a region_id, and the columns that must be equal.")
    ],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if there is one.")] = False,
) -> None:
    """Join the regions that touch and have equal values, and write their outlines and areas."""
    with regionsql.connect(library, read_only=True) as db:
        # Files of shapes trace their own outlines.
        patches = db.dissolve(query, outlines=destination.suffix.lower() == ".csv")
        print(db.export(destination, patches, overwrite=overwrite))


def merge(
    library: LibraryPath,
    sources: Annotated[list[Path], typer.Argument(help="Libraries, or folders that export wrote.")],
) -> None:
    """Add other libraries to a library, creating it if need be. Their images get new ids."""
    with building(library) as db:
        report = db.merge(*sources)
    for what, warning in report.warnings.items():
        print(printable(f"{what}: {warning}"), file=sys.stderr)
    print(report, file=sys.stderr)
