"""A folder of the files that a query names, or of links to them."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePath

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import ArgumentError
from ..metadata.beside import Surroundings
from ..storage.named_rows import look_up, regions_or_image
from ..udfs.files.virtual import VirtualFile
from ..udfs.imaging.opening import binary_file, reading_errors
from ..udfs.imaging.side_files import parts_of, siblings_of, side_files
from ..udfs.imaging.vrt import Vrt, is_vrt
from ..udfs.values import Source
from ..work.ahead import read_ahead
from .originals import Original, originals
from .sides_along import Sides, SidesAlong, surroundings

_PIECE, _FETCHED_AT_ONCE = 2**23, 8


def write_copy(source: Source, destination: Path) -> None:
    if not isinstance(source, bytes | VirtualFile):
        shutil.copy2(source, destination)
        return
    with reading_errors(), binary_file(source) as file, destination.open("wb") as copy:
        shutil.copyfileobj(file, copy, _PIECE)
    if isinstance(source, VirtualFile) and source.content is None:
        source.check_unchanged()


def _chosen(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> list[Original]:
    found = rows.project(regions_or_image(rows)).fetchall()
    image_ids = {each for _, each in look_up(connection, "image_id", {each for ids, _ in found for each in ids})}
    return originals(connection, image_ids | {each for _, each in found if each is not None})


def _endings(source: Source, name: PurePath) -> list[tuple[Source, str]]:
    """A file and its side files, each with what follows the stem in its name. Without its world file, a raster has no place."""
    if isinstance(source, bytes):
        return [(source, name.suffix)]
    path = os.fspath(source)
    sides = {each.path: each for each in source.sides} if isinstance(source, VirtualFile) else {}
    stem = len(os.path.splitext(path)[0])  # noqa: PTH122
    beside = side_files(path, siblings_of(source))
    return [(source, name.suffix), *((sides.get(each) or Path(each), each[stem:]) for each in beside)]


def _fetched(original: Original, by_content: bool, around: Surroundings) -> tuple[Source, Sides]:
    source = original.verified(by_content)
    with reading_errors():
        return source, [*around.side_files(original.path)]


def _handed_over(chosen: list[Original], by_content: bool) -> Iterator[tuple[Source, str]]:
    """Each file once, with a name that no other has, also where case does not count."""
    taken, seen, along = set[str](), set[Path](), SidesAlong()
    fetch = partial(_fetched, by_content=by_content, around=surroundings(chosen))
    for each, (source, beside) in read_ahead(fetch, chosen, _FETCHED_AT_ONCE):
        files: list[tuple[Source, PurePath, Sides]] = [(source, each.name_for(source), beside)]
        if each.is_plain and not isinstance(source, bytes):
            parts = [file for file in (each.file, *parts_of(source)) if file not in seen]
            files = [(file, PurePath(file.name), along.on_disk(file)) for file in parts]
            seen.update(parts)
        clashes = Counter[str]()
        for file, name, sides in files:
            endings, stem = _endings(file, name), name.stem
            while along.clash(name, sides, stem) or taken.intersection((stem + end).casefold() for _, end in endings):
                # The sources of a mosaic may all have one name.
                clashes[name.stem] += 1
                stem = f"{name.stem}-{each.image_ids[0]}" + f"-{clashes[name.stem]}" * (clashes[name.stem] > 1)
            for own, ending in endings:
                taken.add((stem + ending).casefold())
                yield own, stem + ending
            yield from along.take(name, sides, stem)


def write_copies(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    names: dict[Path, str] = {}
    for file, name in _handed_over(_chosen(connection, rows), by_content=True):
        if isinstance(file, Path):
            names[file] = name
        if not (isinstance(file, Path) and is_vrt(file)):
            write_copy(file, folder / name)
    for file in filter(is_vrt, names):  # Its copy draws on the copies of its sources.
        (folder / names[file]).write_bytes(Vrt(file).written(lambda source: names[source.file], is_relative=True))


def write_links(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    chosen = _chosen(connection, rows)
    if other := next((each for each in chosen if not each.is_plain), None):
        raise ArgumentError(
            f"{other.path} is by URL, in an archive or a blob, so no link can lead to it: export copies"
        )
    for file, name in _handed_over(chosen, by_content=False):
        assert isinstance(file, Path)
        (folder / name).symlink_to(file)
