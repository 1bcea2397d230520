"""The commands that fill and empty layers of objects."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import regionsql

from ..errors import ArgumentError
from .area import Area
from .jobs import Scheduler, connect_when_free
from .options import Classes, DrawnOn, LibraryPath, Quiet, ShapesCrs, ShapesLayer, Within, Workers, YoloShapes
from .output import going_on, print_problems
from .targets import parse_box

if TYPE_CHECKING:
    from ..finding.writer import ObjectReport

Layer = Annotated[str | None, typer.Option(help="The layer to put them in.")]


def _finish(report: "ObjectReport") -> None:
    print_problems(warnings=report.warnings, errors=report.errors)
    print(report, file=sys.stderr)
    raise typer.Exit(1 if report.errors and not (report.images or report.unchanged) else 0)


def detect(
    library: LibraryPath,
    model: Annotated[str | None, typer.Option(help="A detector's name on the Hugging Face hub, or a folder.")] = None,
    anything: Annotated[bool, typer.Option("--anything", help="Outline whatever stands out, with no class.")] = False,
    where: Annotated[str | None, typer.Option(help="An SQL condition on the images to look at.")] = None,
    within: Within = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    layer: Layer = None,
    replace: Annotated[bool, typer.Option("--replace", help="Look again at the images that are done.")] = False,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Find and outline the objects in the images that have not been looked at yet."""
    with connect_when_free(library) as db, going_on("detect again, with no --replace,"):
        where = Area(within, shapes_crs, shapes_layer).where(db, where, of_images=True)
        report = db.detect(
            model,
            anything=anything,
            where=where,
            layer=layer,
            replace=replace,
            scheduler=scheduler,
            share=True,
            progress=not quiet,
        )
    _finish(report)


def _point(text: str, is_inside: bool) -> tuple[float, float, bool]:
    try:
        x, y = map(float, text.replace(",", " ").split())
    except ValueError:
        raise ArgumentError(f"a point reads as 0.4,0.7, not {text!r}") from None
    return x, y, is_inside


def outline(
    library: LibraryPath,
    image: Annotated[str, typer.Argument(help="An image's id or path.")],
    box: Annotated[str | None, typer.Option(help="xmin,ymin,xmax,ymax around the thing, in fractions.")] = None,
    point: Annotated[list[str] | None, typer.Option(help="x,y on the thing, in fractions.")] = None,
    outside: Annotated[list[str] | None, typer.Option(help="x,y that is not on it.")] = None,
    name: Annotated[str | None, typer.Option(help="Its class.")] = None,
    layer: Annotated[str, typer.Option(help="The layer to put it in.")] = "outlined",
) -> None:
    """Make one object from a box or some points, and print its id."""
    points = [_point(each, True) for each in point or ()] + [_point(each, False) for each in outside or ()]
    with regionsql.connect(library, create=False) as db:
        chosen = int(image) if image.isdecimal() else image
        print(db.outline(chosen, parse_box(box) if box else None, points, name=name, layer=layer))


def add_objects(
    library: LibraryPath,
    source: Annotated[
        Path, typer.Argument(help="A COCO file or results list, a YOLO set, a folder of masks, or a vector file.")
    ],
    layer: Layer = None,
    by: Annotated[str | None, typer.Option(help="The column of a vector file that holds the class.")] = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    ids_from: Annotated[
        str | None, typer.Option(help="The COCO file, or the layer, whose ids the results use.")
    ] = None,
    classes: Classes = None,
    drawn_on: DrawnOn = None,
    yolo_shapes: YoloShapes = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Add annotations, predictions or parcels to the images of a library."""
    with regionsql.connect(library, create=False) as db, going_on("the same command"):
        report = db.add_objects(
            source,
            layer,
            by=by,
            crs=shapes_crs,
            shapes_layer=shapes_layer,
            ids_from=ids_from,
            classes=classes,
            drawn_on=drawn_on,
            yolo_shapes=yolo_shapes,
            workers=workers,
            progress=not quiet,
        )
    _finish(report)


def remove_objects(
    library: LibraryPath,
    layer: str,
    where: Annotated[str | None, typer.Option(help="An SQL condition: remove only these objects.")] = None,
    within: Within = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    force: Annotated[
        bool, typer.Option("--force", help="Also remove those that you have tagged or written on.")
    ] = False,
) -> None:
    """Remove a layer of objects, or some of them."""
    with regionsql.connect(library, create=False) as db:
        where = Area(within, shapes_crs, shapes_layer).where(db, where)
        print(db.remove_objects(layer, where=where, force=force), file=sys.stderr)
