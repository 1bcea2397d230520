"""The commands that ask a library something."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import regionsql

from ..errors import ArgumentError
from .options import LibraryPath, OutputFormat, SearchedOn
from .output import print_rows


def sql(
    library: LibraryPath,
    query: Annotated[str, typer.Argument(help="The SQL, or - to read it from standard input.")],
    explain: Annotated[bool, typer.Option("--explain", help="Say how it would run, in place of running it.")] = False,
    scheduler: SearchedOn = None,
    form: OutputFormat = None,
) -> None:
    """Run SQL with the compiled functions, and print the last statement's rows."""
    import duckdb

    from ..db.parser import only_reads

    if query == "-":
        query = sys.stdin.read()
    statements = duckdb.extract_statements(query)
    if not statements:
        raise ArgumentError("the query is empty")
    # Readers do not lock each other out.
    read_only = all(only_reads(each) or each.type == duckdb.StatementType.EXPLAIN for each in statements)
    with regionsql.connect(library, read_only=read_only, create=False, scheduler=scheduler) as db:
        if explain:
            print(db.explain(query))
            return
        with db.interruptible():
            if (rows := db.rows(query)) is not None:
                print_rows(rows, form)


def show(
    library: LibraryPath,
    image: Annotated[str, typer.Argument(help="An image id, or the path of an image in the library.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The default is image-ID.png.")] = None,
    triplet: Annotated[bool, typer.Option("--triplet", help="Draw the original, mean colours and shades.")] = False,
    layer: Annotated[str | None, typer.Option(help="Draw this layer's objects, with their classes.")] = None,
) -> None:
    """Draw an image with its regions, or a layer's objects, outlined and numbered."""
    with regionsql.connect(library, read_only=True) as db:
        image_id = int(image) if image.isdecimal() else db.image_id(image)
        output = png_path(db, output or Path(f"image-{image_id}.png"))
        db.show(image_id, triplet=triplet, layer=layer).save(output, "PNG")
    print(output)


def png_path(db: "regionsql.Library", path: Path) -> Path:
    """A place to write a picture that is neither the library nor one of its images."""
    if path.suffix.lower() != ".png":
        raise ArgumentError(f"the picture is a PNG, so its name must end in .png, unlike {path}")
    try:
        db.image_id(path)
    except ArgumentError:
        return path
    raise ArgumentError(f"{path} is an image of this library: choose another name")


def serve(
    library: LibraryPath,
    port: Annotated[int | None, typer.Option(help="The default is 8642, or any free port if that is taken.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
    read_only: Annotated[bool, typer.Option("--read-only", help="Do not let the page write tags.")] = False,
) -> None:
    """Browse and search a library in the browser. Prints the address, which works only on this machine."""
    from ..web.server import serve

    serve(library, port, browser, read_only)


def extension(
    folder: Annotated[Path | None, typer.Argument(help="Where to put it. The default is the cache folder.")] = None,
    portable: Annotated[
        bool, typer.Option("--portable", help="Build it for any processor, to copy elsewhere.")
    ] = False,
) -> None:
    """Build the extension for DuckDB's own shell if need be, and print the path of its start-up script."""
    print(regionsql.build_extension(folder, portable=portable))
