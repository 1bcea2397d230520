"""Tags as keywords in XMP side files: beside the originals, or in a folder that is laid out as theirs are."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.statements import among, registered, scalar
from ..errors import ArgumentError, ImageError, one_line
from ..format.layout import Layout
from ..metadata.facts import Facts, Keyword, keyword
from ..metadata.keywording import lacking, new_side_file, with_keywords
from ..metadata.reading import content_of, read_embedded, with_side_files
from ..metadata.side_names import Folder, Kind, split_name, split_path
from ..pixels.allowed import NOT_ALLOWED
from ..storage.aside import IS_ASIDE
from ..storage.named_rows import look_up, regions_or_image
from ..udfs.imaging.formats import RAW_SUFFIXES
from ..udfs.names import path_to_text, text_to_path
from ..wording import counted
from .originals import Original, originals
from .sides_along import File, surroundings
from .staging import WriteError, staged

# Lightroom looks for the side file of no other kind of file. It writes into those.
_LIGHTROOMS = RAW_SUFFIXES - {".dng"}
# The name of a blob, or a URL, must neither lead out of the folder nor be one that a drive refuses.
_UNSAFE = re.compile(r'[%<>:"\\|?*\0-\x1f]|\.(?=\.*$)')
_MOST_TOLD = 5
_WRITTEN = (Kind.OWN, Kind.STEM)


class _Tagged(NamedTuple):
    original: Original
    tags: list[Keyword]
    # It serves a blob, a URL or a member of an archive, which is not opened for this.
    stored: Facts


def write_keywords(connection: DuckDBPyConnection, rows: DuckDBPyRelation | None, folder: Path) -> None:
    """A photo that is refused does not hold up the others. One error names them at the end."""
    if not folder.is_dir() and (os.path.lexists(folder) or not folder.parent.is_dir()):
        raise ArgumentError(f"{folder} must be the folder of the photos, or another in a folder that exists")
    photos, refusals = list(_tagged(connection, _tags(connection, rows))), []
    if not photos:
        raise ArgumentError("none of these images has a tag to write: tag some, or give the query a column named tag")
    writer = _Writer(connection, folder.resolve(), [each.original for each in photos])
    for photo in photos:
        try:
            writer.write(photo)
        except (ImageError, ArgumentError, OSError) as error:
            refusals.append(one_line(error))
    if refusals:
        told = "; ".join(refusals[:_MOST_TOLD]) + "; …" * (len(refusals) > _MOST_TOLD)
        raise WriteError(
            f"the keywords of {len(refusals):,} of {counted(len(photos), 'photo')} were not written: {told}"
        )


def _tags(connection: DuckDBPyConnection, rows: DuckDBPyRelation | None) -> dict[int, set[str]]:
    """By image: those in the rows' column `tag`, or else its own and those of its regions and objects."""
    tags, chosen = defaultdict[int, set[str]](set), "image_id IN (SELECT image_id FROM images WHERE NOT missing)"
    if rows is not None:
        kinds = {name.lower(): kind.id for name, kind in zip(rows.columns, rows.types, strict=True)}
        given = "[]" if "tag" not in kinds else "tag" if kinds["tag"] in ("list", "array") else "[tag]"
        found = rows.project(f"{regions_or_image(rows)}, {given}::VARCHAR[]").fetchall()
        owners = dict(look_up(connection, "image_id", {each for ids, *_ in found for each in ids}))
        for region_ids, image_id, own in found:
            for each in {image_id, *(owners[each] for each in region_ids)} - {None}:
                tags[each].update(filter(None, own or ()))
        if "tag" in kinds:
            return tags
        chosen = among("image_id", sorted(tags))
    stored = f"SELECT image_id, list(tag) FROM {Layout.of(connection).table('region_tags')} WHERE {chosen} GROUP BY 1"
    return {image_id: set(own) for image_id, own in connection.execute(stored).fetchall()}


def _is_plain_file(layout: Layout) -> str:
    return f"(modified_ns IS NOT NULL AND {layout.column('file_version')} IS NULL AND NOT contains(path, '://'))"


def _tagged(connection: DuckDBPyConnection, tags: dict[int, set[str]]) -> Iterator[_Tagged]:
    layout = Layout.of(connection)
    known = f"SELECT image_id, {layout.column('xmp')} FROM images WHERE {among('image_id', sorted(tags))}"
    rows = dict(connection.execute(known).fetchall())
    for original in originals(connection, tags):
        xmp = rows[original.image_ids[0]]
        stored = (
            Facts(**xmp | {"keywords": tuple((each,) for each in xmp["keywords"] or () if each)}) if xmp else Facts()
        )
        if own := sorted({keyword(tag) for each in original.image_ids for tag in tags[each]} - {()}):
            yield _Tagged(original, own, stored)


def _listed(folder: Path) -> dict[str, Path]:
    return {path_to_text(file.name): file for file in folder.iterdir()} if folder.is_dir() else {}


def _safe(name: str) -> str:
    return _UNSAFE.sub(lambda sign: f"%{ord(sign[0]):02X}", name)


def _namesakes(connection: DuckDBPyConnection, paths: list[str]) -> dict[str, list[str]]:
    """For each that has any, the library's other photos of its folder and stem."""
    stem = r"lower(regexp_replace(path, '\.[^./]*$', ''))"
    with registered(connection, "_rq_chosen", pa.table({"path": pa.array(paths, pa.string())})):
        found = f"""SELECT own.path, list(DISTINCT other.path) FROM (SELECT path, {stem} AS stem FROM _rq_chosen) own
            JOIN (SELECT path, {stem} AS stem FROM images) other USING (stem) WHERE own.path != other.path GROUP BY 1"""
        return dict(connection.execute(found).fetchall())


class _Writer:
    def __init__(self, connection: DuckDBPyConnection, folder: Path, photos: list[Original]) -> None:
        self._folder, self._prefix = folder, path_to_text(folder).rstrip(os.sep) + os.sep
        within = f"SELECT EXISTS (FROM images WHERE starts_with(path, ?) AND {_is_plain_file(Layout.of(connection))})"
        self._is_beside = scalar(connection, within, [self._prefix])
        # Of the whole library, so that every export puts a photo in the same place.
        ends = scalar(connection, f"SELECT [min(path), max(path)] FROM images WHERE NOT ({IS_ASIDE})")
        self._root = split_path(os.path.commonprefix([each or "" for each in ends]))[0]  # noqa: RUF071
        self._around = lru_cache(64)(self._look_around)
        afar = [each for each in photos if not (each.is_plain or self._is_beside)]
        self._surroundings = surroundings(afar, _WRITTEN)
        self._namesakes = _namesakes(connection, [each.path for each in afar]) if afar else {}

    def _place(self, photo: _Tagged) -> Path:
        """Where the photo lies, or would if the destination were a copy of the library's folders."""
        path = photo.original.path
        parts = path.removeprefix(self._root).replace(os.sep, "/").split("/")
        if photo.original.is_plain and ".." in Path(path).parts:  # Ingest stores no such path.
            raise ImageError(f"{path} leads out of its folder")
        if self._is_beside:
            if not (photo.original.is_plain and path.startswith(self._prefix)):
                advice = "a folder that holds it" if photo.original.is_plain else "a new folder"
                raise ImageError(f"{path} is not a file in {self._folder}: export to {advice}, or choose by a query")
            return Path(text_to_path(path))
        if photo.original.is_plain and os.name != "nt":  # There, a drive's colon must go.
            return self._folder.joinpath(*map(text_to_path, parts))
        return self._folder.joinpath(*map(_safe, parts))

    @staticmethod
    def _look_around(*folders: Path) -> tuple[Folder, dict[str, Path]]:
        """The files of these folders, by name. The last one's count."""
        files = {name: file for folder in dict.fromkeys(folders) for name, file in _listed(folder).items()}
        return Folder(files), files

    def _near(self, photo: Original, place: Path) -> tuple[Folder, Mapping[str, File]]:
        """What lies beside the photo and in the destination, as if in one folder."""
        if photo.is_plain:
            photo.verified()
            return self._around(photo.file.parent, place.parent)
        if photo.is_described and not photo.address:
            raise ImageError(f"the side file of {photo.path} {NOT_ALLOWED}")
        (folder, written), name = self._around(place.parent), path_to_text(place.name)
        files: dict[str, File] = {
            _safe(split_path(file.path)[1]): file for file, _ in self._surroundings.side_files(photo.path)
        }
        files |= {each: written[each] for each, _ in folder.side_files(name)}
        others = (_safe(split_path(each)[1]) for each in self._namesakes.get(photo.path, ()))
        return Folder({name, *files, *folder.namesakes(name), *others}), files

    def write(self, photo: _Tagged) -> None:
        place, home = self._place(photo), photo.original.file
        (folder, files), name = self._near(photo.original, place), path_to_text(place.name)
        sides = [side for side in folder.side_files(name) if side.kind in _WRITTEN]

        @cache
        def known() -> Facts:
            if not photo.original.is_plain:
                return photo.stored
            if not (embedded := read_embedded(home)).is_lasting:
                raise ImageError(f"{home}: {embedded.faults[0]}")
            return with_side_files(embedded, sides, files).facts

        contents = dict[str, bytes]()
        for each in _names(folder, name, dict(sides)):
            file = files.get(each)
            try:
                old = _content(file) if file else b""
                if old.strip() or lacking(known(), photo.tags):
                    new = with_keywords(old if old.strip() else new_side_file(known()), photo.tags, known)
                    contents |= {each: new} if new != old else {}
            except ImageError as error:
                raise ImageError(f"{os.fspath(file)} {error}, and is left as it is") if file else error from None
        for each, content in contents.items():
            model = files.get(each)
            _replace(place.with_name(text_to_path(each)), content, model if isinstance(model, Path) else None)


def _names(folder: Folder, photo: str, sides: dict[str, Kind]) -> list[str]:
    """The side files to write: those that are the photo's alone, and those that a tool would miss.

    darktable takes over Lightroom's a.xmp, with its edits, only while it has no side file of its own. So that gets no second.
    """
    (stem, suffix), others = split_name(photo), [split_name(each)[1] for each in folder.namesakes(photo)]
    is_lightrooms = suffix in _LIGHTROOMS and _LIGHTROOMS.isdisjoint(others)
    names = [name for name, kind in sides.items() if kind is Kind.OWN or is_lightrooms or not others]
    return (names or [f"{photo}.xmp"]) + [f"{stem}.xmp"] * (is_lightrooms and Kind.STEM not in sides.values())


def _content(file: File) -> bytes:
    if isinstance(file, Path) and file.is_symlink() and not (file.exists() and file.resolve().suffix.lower() == ".xmp"):
        raise ImageError("is a link to no XMP file")
    return content_of(file)


def _replace(file: Path, content: bytes, model: Path | None) -> None:
    """A link stays one. The new file has the permissions of its `model`."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with staged(file.resolve() if model else file, is_folder=False, overwrite=model is not None) as draft:
        draft.write_bytes(content)
        if model:
            with suppress(OSError):  # Not every drive has these, and not every user may give a file away.
                shutil.copystat(model, draft)
                if os.name != "nt":
                    os.chown(draft, model.stat().st_uid, model.stat().st_gid)
            draft.chmod(draft.stat().st_mode | 0o200)  # Until it is on the disk.
            os.utime(draft)  # By which the tools know that it has changed.
