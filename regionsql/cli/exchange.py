"""The commands that move rows in and out."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import regionsql

from .area import Area
from .maintain import building
from .options import Crs, LibraryPath, ShapesCrs, ShapesLayer, Within
from .terminal import printable
from .unquoted import confirm_merge


def export(
    library: LibraryPath,
    destination: Annotated[
        Path, typer.Argument(help="The folder or file to write. For xmp, the photos' own folder will do.")
    ],
    query: Annotated[str | None, typer.Option("--query", "--sql", help="SQL whose rows or regions to write.")] = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format", help="Such as coco, yolo, masks, cutouts, copies, links or xmp. The default follows the suffix."
        ),
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Write this layer's objects, in place of a query.")] = None,
    shapes: Annotated[str | None, typer.Option(help="For coco and yolo: outlines or boxes.")] = None,
    crs: Crs = None,
    within: Within = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if there is one.")] = False,
) -> None:
    """Write the library as Parquet, or a query's regions and objects as shapes, labels or pictures."""
    area = Area(within, shapes_crs, shapes_layer)
    with regionsql.connect(library, read_only=True) as db:
        rows, where = (None, area.where(db)) if query is None else (area.rows(db, query), None)
        print(
            db.export(
                destination, rows, format=form, layer=layer, shapes=shapes, crs=crs, where=where, overwrite=overwrite
            )
        )


def dissolve(
    library: LibraryPath,
    destination: Annotated[
        Path, typer.Argument(help="A .geojson, .gpkg, .geoparquet, .parquet or .csv file to write.")
    ],
    query: Annotated[
        str, typer.Option("--query", "--sql", help="SQL for a region_id, and the columns that must be equal.")
    ],
    crs: Crs = None,
    within: Within = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file if there is one.")] = False,
) -> None:
    """Join the regions that touch and have equal values, and write their outlines and areas."""
    with regionsql.connect(library, read_only=True) as db:
        rows = Area(within, shapes_crs, shapes_layer).rows(db, query)
        # Files of shapes trace their own outlines.
        patches = db.dissolve(rows, outlines=destination.suffix.lower() == ".csv")
        print(db.export(destination, patches, crs=crs, overwrite=overwrite))


def merge(
    library: LibraryPath,
    sources: Annotated[list[Path], typer.Argument(help="Libraries, or folders that export wrote.")],
) -> None:
    """Add other libraries to a library, creating it if need be. Their images get new ids."""
    confirm_merge(library, sources)
    with building(library) as db:
        report = db.merge(*sources)
    for what, warning in report.warnings.items():
        print(printable(f"{what}: {warning}"), file=sys.stderr)
    print(report, file=sys.stderr)
