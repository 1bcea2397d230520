"""`regionsql search`: for regions, for scenes, or for a composition."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import regionsql

from ..errors import ArgumentError
from .area import Area
from .described import Described, Keywords, Rating, Says, photos_sql, said_instead
from .options import LibraryPath, OutputFormat, SearchedOn, ShapesCrs, ShapesLayer
from .output import print_rows
from .query import png_path
from .start_up import keep_blas_from_numba
from .targets import add_conditions, parse_box, parse_parts, parse_target


def _weight(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"it is a weight, such as 0.5. To search for {text}, give it as the query") from None


def _with_weights(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes **weights one option for each cue."""
    signature = inspect.signature(command)
    options = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                float | None, typer.Option(parser=_weight, metavar="WEIGHT", help=f"How much {weight.title} counts.")
            ],
        )
        for name, weight in (regionsql.weights() | regionsql.weights("images")).items()
    ]
    *named, _ = signature.parameters.values()
    command.__signature__ = signature.replace(parameters=[*named, *options])  # type: ignore[attr-defined]
    return command


def _refuse(kind: str, **options: Any) -> None:
    for name, value in options.items():
        if value not in (None, []):
            raise ArgumentError(f"--{name.replace('_', '-')} does not go with {kind}")


def _file_and_number(texts: list[str]) -> tuple[Path | None, float | None]:
    """`--within` may be given once as each."""
    files, numbers = [], []
    for text in texts:
        try:
            numbers.append(float(text))
        except ValueError:
            files.append(Path(text))
    if len(files) > 1:
        raise ArgumentError("--within takes one vector file")
    return (files[0] if files else None), (numbers[-1] if numbers else None)


@_with_weights
def search(
    library: LibraryPath,
    query: Annotated[
        str | None,
        typer.Argument(help="A region id, colours such as '#7b5ea7:70,olive:30', an image file, or 'text:WORDS'."),
    ] = None,
    text: Annotated[
        str | None, typer.Option(help="Words to search for. They may go with a query, such as a colour.")
    ] = None,
    like: Annotated[list[str] | None, typer.Option(help="A result that is right, or more colours or words.")] = None,
    unlike: Annotated[
        list[str] | None, typer.Option(help="A result that is wrong, or colours or words to avoid.")
    ] = None,
    box: Annotated[str | None, typer.Option(help="xmin,ymin,xmax,ymax in fractions of the image file.")] = None,
    scene: Annotated[
        str | None, typer.Option(help="Find whole images like this image id, file, colours or words.")
    ] = None,
    objects: Annotated[bool, typer.Option("--objects", help="Find objects, and not regions.")] = False,
    layer: Annotated[str | None, typer.Option(help="Find the objects of this layer.")] = None,
    want: Annotated[
        list[str] | None, typer.Option(help="[NAME=]QUERY[@BOX]: a region that the image must have.")
    ] = None,
    without: Annotated[list[str] | None, typer.Option(help="The same, for one that it must not have.")] = None,
    relation: Annotated[list[str] | None, typer.Option(help="Between two names, as in 'sky above field'.")] = None,
    within: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE|NUMBER",
            help="A vector file: only what its shapes meet counts. Or how close a region must be to count for --without.",
        ),
    ] = None,
    shapes_crs: ShapesCrs = None,
    shapes_layer: ShapesLayer = None,
    k: Annotated[int, typer.Option("-k", "--limit", help="How many results.")] = 20,
    where: Annotated[str | None, typer.Option(help="An SQL condition on the results.")] = None,
    says: Says = None,
    keyword: Keywords = None,
    rating: Rating = None,
    part_where: Annotated[
        list[str] | None, typer.Option(help="NAME: CONDITION, in SQL, for one part, as in 'sky: area > 0.3'.")
    ] = None,
    per_image: Annotated[int | None, typer.Option(help="The most regions that one image may give.")] = None,
    candidates: Annotated[int | None, typer.Option(help="Rank only this many scenes, chosen by appearance.")] = None,
    max_area_diff: Annotated[float | None, typer.Option(help="Leave out regions whose area differs more.")] = None,
    max_centroid_dist: Annotated[float | None, typer.Option(help="Leave out regions that lie further off.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Also draw the results in this PNG file.")] = None,
    print_sql: Annotated[bool, typer.Option("--sql", help="Print the query in place of its rows.")] = False,
    scheduler: SearchedOn = None,
    form: OutputFormat = None,
    **weights: float | None,
) -> None:
    """Find regions or objects like a query, images like a scene, or images that hold several regions."""
    described = Described(says, keyword, rating)
    kinds = [query is not None or text is not None, scene is not None, bool(want)].count(True)
    if kinds > 1 or not (kinds or described.is_asked):
        raise ArgumentError(
            "give one of: a query or --text, --scene, or --want. Or give --says, --keyword or --rating alone"
        )
    file, closeness = _file_and_number(within or [])
    area = Area(file, shapes_crs, shapes_layer)
    of_regions, of_scenes = regionsql.weights(), regionsql.weights("images")
    looks: dict[str, Any] = {name: weights[name] for name in of_regions if name in of_scenes}
    for_scenes: dict[str, Any] = {name: weights[name] for name in of_scenes if name not in looks} | {
        "candidates": candidates
    }
    for_compositions = {"without": without, "relation": relation, "within": closeness, "part_where": part_where}
    for_regions: dict[str, Any] = {name: weights[name] for name in of_regions if name not in looks}
    for_regions |= {
        "box": parse_box(box) if box else None,
        "per_image": per_image,
        "max_area_diff": max_area_diff,
        "max_centroid_dist": max_centroid_dist,
    }
    with regionsql.connect(library, read_only=True, scheduler=scheduler) as db:
        where = described.where(db, where)
        is_plain = not (scene or want or objects or layer or like or unlike or sheet)
        if (words := said_instead(db, text, query) if kinds and is_plain else None) or not kinds:
            others = {"like": like, "unlike": unlike, "objects": objects or None, "layer": layer, "sheet": sheet}
            _refuse("a list of photos", **others, **looks, **for_regions, **for_scenes, **for_compositions)
            sql = photos_sql(db, area.where(db, Described(words).where(db, where), of_images=True), k)
            if print_sql:
                print(f"{sql};")
            else:
                print_rows(db.sql(sql), form)
            return
        keep_blas_from_numba()
        where = where if want else area.where(db, where, of_images=scene is not None)
        given = (None if text is None else f"text:{text}", query, scene, *(like or ()))
        examples = [parse_target(each) for each in given if each is not None]
        liked = examples[0] if len(examples) == 1 else examples
        looks["unlike"] = [parse_target(each) for each in unlike or ()]
        if (objects or layer) and (query is not None or text is not None):
            sizes = {name: for_regions.pop(name) for name in ("max_area_diff", "max_centroid_dist")}
            _refuse("a search for objects", **sizes, **for_scenes, **for_compositions)
            results = db.similar_objects(liked, k, layer=layer, where=where, **looks, **for_regions)
        elif objects or layer:
            raise ArgumentError(
                "--objects and --layer go with a query or --text. Words in --scene and --want find objects anyway"
            )
        elif query is not None or text is not None:
            _refuse("a search for regions", **for_scenes, **for_compositions)
            results = db.similar_regions(liked, k, where=where, **looks, **for_regions)
        elif scene is not None:
            _refuse("--scene", **for_regions, **for_compositions)
            results = db.similar_images(liked, k, where=where, **looks, **for_scenes)
        else:
            _refuse("--want", like=like, **looks, **for_regions, **for_scenes)
            wanted = parse_parts(want or [], 1)
            absent = parse_parts(without or [], len(wanted) + 1, closeness)
            add_conditions(part_where or [], wanted, absent)
            if inside := area.where(db):
                add_conditions([f"{name}: {inside}" for name in wanted], wanted)
            results = db.compose(wanted, without=absent, relations=relation or [], k=k, where=where)
        if sheet:
            results.sheet().save(png_path(db, sheet), "PNG")
        if print_sql:
            print(f"{results.sql};")
        else:
            print_rows(db.from_arrow(results.to_arrow_table()), form)
