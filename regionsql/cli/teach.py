"""The commands that tag and classify."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import regionsql

from ..errors import ArgumentError
from ..wording import without_embedding
from .area import Area
from .options import LibraryPath, OutputFormat, ShapesCrs, ShapesLayer, Within
from .output import print_rows


def tag(
    library: LibraryPath,
    name: Annotated[str, typer.Argument(metavar="TAG")],
    ids: Annotated[
        list[int] | None, typer.Argument(help="Ids of regions or objects, or of images with --images.")
    ] = None,
    query: Annotated[str | None, typer.Option("--query", "--sql", help="SQL whose regions or images to tag.")] = None,
    within: Within = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    images: Annotated[bool, typer.Option("--images", help="Tag whole images.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take the tag off.")] = False,
) -> None:
    """Tag regions, objects or whole images."""
    if bool(ids) == bool(query or within):
        raise ArgumentError("give either ids or --query. --within goes in place of ids, or with --query")
    with regionsql.connect(library, create=False) as db:
        rows = Area(within, shapes_crs, shapes_layer).rows(db, query or "SELECT region_id, image_id FROM regions")
        count = (db.untag if remove else db.tag)(ids or rows, name, images=images)
    print(f"{count:,} {'untagged' if remove else 'tagged'}", file=sys.stderr)


def _examples(texts: list[str]) -> dict[str, list[int | regionsql.Text]]:
    found: dict[str, list[int | regionsql.Text]] = {}
    for text in texts:
        name, has_words, words = text.partition("=text:")
        if has_words or ("=" not in text and any(map(str.isalpha, text))):
            found.setdefault(name.strip(), []).append(regionsql.Text(words if has_words else name))
            continue
        name, _, ids = text.rpartition("=")
        if not name or not all(each.isdecimal() for each in ids.replace(",", " ").split()):
            raise ArgumentError(
                f"a class reads as water=3,17,40, as 'water=text:a lake', or just as water, not {text!r}"
            )
        found.setdefault(name.strip(), []).extend(map(int, ids.replace(",", " ").split()))
    return found


def classify(
    library: LibraryPath,
    classes: Annotated[
        list[str] | None,
        typer.Argument(help="Each as water=3,17,40, as 'water=text:a lake', or as a word. The default is the tags."),
    ] = None,
    examples: Annotated[
        Path | None, typer.Option(help="A vector file of training shapes, in place of classes.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(help="The column of --examples that holds the class, if it has any.")
    ] = None,
    examples_layer: Annotated[
        str | None, typer.Option(help="The layer of --examples, where --shapes-layer is that of --within.")
    ] = None,
    layer: Annotated[str | None, typer.Option(help="Classify the objects of this layer.")] = None,
    where: Annotated[str | None, typer.Option(help="An SQL condition on the regions to classify.")] = None,
    within: Within = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    save_as: Annotated[str | None, typer.Option(help="Save the answer as this table, and print no rows.")] = None,
    form: OutputFormat = None,
) -> None:
    """Give every region or object a class, from a few examples of each."""
    from ..analyze.examples import named_if_bare
    from ..udfs.names import path_to_text

    if examples and classes:
        raise ArgumentError("give either classes or --examples")
    if not examples and (by or examples_layer):
        raise ArgumentError("--by and --examples-layer go with --examples")
    with regionsql.connect(library, read_only=save_as is None, create=False) as db:
        if within or not examples:
            where = Area(within, shapes_crs, shapes_layer).where(db, where)
        options: dict[str, Any] = {"layer": layer, "where": where, "save_as": save_as}
        given: Any = _examples(classes) if classes else None
        if examples:
            of_file = examples_layer if within else examples_layer or shapes_layer
            given, options["by"] = db.regions_in(examples, crs=shapes_crs, layer=layer, shapes_layer=of_file), by
            if by is None:
                given = named_if_bare(db.from_arrow(given.to_arrow_table()), of_file or path_to_text(examples.stem))
        found = db.classify(given, **options)
        if save_as is None:
            print_rows(db.from_arrow(found.to_arrow_table()), form)
    if found.accuracy is not None:
        print(f"The other examples get {found.accuracy:.0%} of the examples right.", file=sys.stderr)
    if found.unembedded:
        print(f"Left out: {without_embedding(found.unembedded)}.", file=sys.stderr)
    if found.to_label:
        print(f"Most worth labelling next: {', '.join(map(str, found.to_label[:10]))}", file=sys.stderr)
