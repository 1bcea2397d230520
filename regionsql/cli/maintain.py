"""The commands that build and look after a library."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

import regionsql

from .jobs import Scheduler, connect_when_free
from .options import Classes, DrawnOn, Format, LibraryPath, OutputFormat, Quiet, Workers, YoloShapes
from .output import going_on, print_problems, print_rows
from .targets import parse_bands, parse_range
from .terminal import printable


@contextmanager
def building(library: Path, create: bool = True) -> Iterator["regionsql.Library"]:
    """Open or create a library. A mistake in the command, or Ctrl-C, leaves no new, empty file behind."""
    is_new, is_empty, db = not library.exists(), False, None
    try:
        with connect_when_free(library, create) as db:
            try:
                yield db
            except BaseException as error:
                from ..db.errors import Locked

                with suppress(Exception):  # If even this fails, the file stays and the first error is reported.
                    is_anothers = isinstance(error, Locked)  # Another job is filling it.
                    is_empty = not (is_anothers or db.info()["images"])
                raise
    except KeyboardInterrupt:
        is_empty |= db is None  # It came while the library was being made.
        raise
    finally:
        if is_new and is_empty:
            library.unlink(missing_ok=True)


def ingest(
    library: LibraryPath,
    sources: Annotated[
        list[str] | None,
        typer.Argument(help="Folders, files, archives, URLs or tables of URLs. With none, all that the library knows."),
    ] = None,
    segmenter: Annotated[
        str | None, typer.Option(help="ldqc (the default), fcm, felzenszwalb, slic, or none for one region an image.")
    ] = None,
    granularity: Annotated[float | None, typer.Option(help="0.1 to 10; above 1 gives finer regions.")] = None,
    masks: Annotated[
        Path | None, typer.Option(help="A folder of label images or YOLO files, a YAML, or a COCO file.")
    ] = None,
    classes: Classes = None,
    ignore: Annotated[list[int] | None, typer.Option(help="A value in label images that is no region.")] = None,
    instances: Annotated[bool | None, typer.Option(help="Make each connected patch of a label a region.")] = None,
    drawn_on: DrawnOn = None,
    yolo_shapes: YoloShapes = None,
    image_column: Annotated[
        str | None, typer.Option(help="The column of a table that holds the images, or their URLs.")
    ] = None,
    stack: Annotated[bool, typer.Option("--stack", help="Join the files as the bands of one raster.")] = False,
    bands: Annotated[str | None, typer.Option(help="A raster's bands for red, green and blue, such as 4,1,2.")] = None,
    band_names: Annotated[str | None, typer.Option(help="A name for each band, such as blue,green,red,nir.")] = None,
    min_area: Annotated[
        float | None, typer.Option(help="A raster's smallest region, in square metres. The default suits its pixels.")
    ] = None,
    tile_size: Annotated[int | None, typer.Option(help="The side of a raster's tiles, in pixels: 512.")] = None,
    range: Annotated[str | None, typer.Option(help="The deep samples that become black and white: 0,4095.")] = None,
    fill: Annotated[float | None, typer.Option(help="A sample that stands for no data in rasters.")] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="Files or folders to pass over, such as drafts or '*_small.jpg'.")
    ] = None,
    rescan: Annotated[bool, typer.Option("--rescan", help="Read unchanged files too, to mend their rows.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Add images to a library, creating it if need be."""
    with building(library, create=bool(sources)) as db, going_on("the same command"):
        report = db.ingest(
            sources or None,
            segmenter=segmenter,
            granularity=granularity,
            masks=masks,
            classes=classes,
            ignore=ignore or None,
            instances=instances,
            drawn_on=drawn_on,
            yolo_shapes=yolo_shapes,
            image_column=image_column,
            stack=stack,
            bands=parse_bands(bands) if bands else None,
            band_names=band_names.split(",") if band_names else None,
            min_area=min_area,
            tile_size=tile_size,
            range=parse_range(range) if range else None,
            fill=fill,
            exclude=exclude,
            rescan=rescan,
            workers=workers,
            scheduler=scheduler,
            share=True,
            progress=not quiet,
        )
    print_problems(warnings=report.warnings, errors=report.errors)
    if report.errors:
        print("The table ingest_errors lists every file that failed.", file=sys.stderr)
    if suffixes := [f"{count:,} {suffix}" for suffix, count in report.skipped_suffixes.items() if suffix]:
        print(printable(f"Passed over: {', '.join(suffixes[:12])}{', …' * (len(suffixes) > 12)}"), file=sys.stderr)
    print(report, file=sys.stderr)
    raise typer.Exit(1 if report.failed and not report.succeeded else 0)


def info(library: LibraryPath, form: OutputFormat = None) -> None:
    """Print a library's counts, format and settings."""
    import pyarrow as pa

    from .table import print_table

    if form == Format.paths:
        raise regionsql.ArgumentError("info has no paths to print: use --format table, csv or json")
    with regionsql.connect(library, read_only=True) as db:
        facts = db.info()
        if form in (Format.json, Format.csv):
            print_rows(db.from_arrow(pa.Table.from_pylist([facts])), form)
        else:
            print_table(["name", "value"], [fact for fact in facts.items() if fact[1] is not None])


def near_duplicates(
    library: LibraryPath,
    where: Annotated[str | None, typer.Option(help="An SQL condition that some image of a group must meet.")] = None,
    max_distance: Annotated[
        float | None, typer.Option(help="Leave out copies farther than this from the first.")
    ] = None,
    form: OutputFormat = None,
) -> None:
    """List the groups of copies of one photo, each with the one to keep first. No file is changed."""
    with regionsql.connect(library, read_only=True) as db:
        print_rows(db.from_arrow(db.near_duplicates(where=where, max_distance=max_distance).to_arrow_table()), form)


def check(library: LibraryPath) -> None:
    """Verify every invariant of a library. Exits with 1 if any does not hold."""
    with regionsql.connect(library, read_only=True) as db:
        problems = db.check()
    print(printable("\n".join(problems)) or "ok")
    raise typer.Exit(1 if problems else 0)


def prune(
    library: LibraryPath,
    folders: Annotated[
        list[str] | None, typer.Argument(help="Prune only these, even if they are gone or empty as a whole.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", "-n", help="List them, and remove nothing.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also remove images that you have tagged or written on.")
    ] = False,
) -> None:
    """Remove the rows of files that are gone."""
    with regionsql.connect(library, read_only=dry_run, create=False) as db:
        pruned = db.prune(*folders or (), dry_run=dry_run, force=force)
    for path in pruned:
        print(printable(path))
    by_reason = defaultdict(list)
    for path, reason in pruned.kept.items():
        by_reason[reason].append(path)
    for reason, paths in by_reason.items():
        print(printable("\n  ".join([f"Kept {len(paths):,}, since {reason}", *paths])), file=sys.stderr)
    print(f"{len(pruned):,} {'would be removed' if dry_run else 'removed'}", file=sys.stderr)
