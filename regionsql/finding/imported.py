"""Whether a layer has an image's annotations already, and whether they still lead to where its objects are."""

import hashlib
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..annotations.objects import Annotation, Objects
from ..db.statements import scalar
from ..format.layout import Layout
from ..objects.layers import MOVED_FROM, THINNED, sources
from ..pixels.identity import hash_file
from ..udfs.imaging.opening import reading_errors
from ..udfs.settings import Settings


class Digests(NamedTuple):
    """Of where an image's annotations lie, and of all else that they say."""

    shapes: str
    facts: str
    is_empty: bool

    @classmethod
    def of(cls, mask: Any, annotation: Annotation, settings: Settings) -> "Digests":
        shapes: list[object] = [settings.drawn_on]
        facts: list[object] = [annotation.given_id, settings.classes]
        if isinstance(mask, Objects):
            shapes += [
                mask.size,
                mask.panoptic and _hash(mask.panoptic),
                *((each.form, each.data) for each in mask.shapes),
            ]
            facts += [(each.value, each.name, each.facts) for each in mask.shapes]
        else:
            shapes += [_hash(mask), settings.instances, settings.ignore]
        return cls(_digest(shapes), _digest(facts), isinstance(mask, Objects) and not mask.shapes)

    def source(self, path: str) -> str:
        return f"shapes={self.shapes} facts={self.facts} name={_name(path)}"


class File(NamedTuple):
    path: str
    content_hash: str
    image_ids: list[int]


class Imported:
    """A layer as it stands. An import that `restores` brings back what the user has removed."""

    def __init__(self, connection: DuckDBPyConnection, layer: str, restores: bool) -> None:
        self._sources, self._restores, layout = sources(connection, layer), restores, Layout.of(connection)
        filled = f"SELECT list(DISTINCT image_id) FROM {layout.name('objects')} WHERE layer = ?"
        self._filled = set(scalar(connection, filled, [layer]) or ())
        listed = f"""SELECT path, given_id, source FROM {layout.name("layer_images")}
            JOIN (SELECT image_id, path, missing FROM images) USING (image_id) WHERE layer = ? AND NOT missing"""
        # The files that have another name than when they got their annotations, by what those said.
        self._renamed = {
            (given_id, words.get("name"), words.get("shapes")): path
            for path, given_id, source in connection.execute(listed, [layer]).fetchall()
            if (words := _words_of(source)).get("name") != _name(path)
        }

    def why_astray(self, file: File, annotation: Annotation, digests: Mapping[str, Digests]) -> str | None:
        """Why these annotations would undo the way that their objects have followed a picture, if they would.

        `digests` are those of all that come with them, by path.
        """
        own, is_filled = digests[file.path], not self._filled.isdisjoint(file.image_ids)
        # One that is found by its very path, as in a results list, is not misled by a name.
        if own.is_empty and (not is_filled or annotation.title == file.path):
            return None
        owner = self._renamed.get((annotation.given_id, _name(file.path), own.shapes))
        if owner and not (owner in digests and digests[owner].shapes == own.shapes):
            return f"has the name that {owner} had when it got these annotations, and their objects stay with that"
        if own.is_empty:
            return None
        tiles = self._words(file)
        is_cleared = not is_filled and any(THINNED in words for words in tiles)
        former_files = {
            words[MOVED_FROM] for words in tiles if MOVED_FROM in words and words.get("shapes") == own.shapes
        }
        if former_files - {file.content_hash} and not is_cleared:
            return "has been edited since it got these annotations, and its objects have moved with it"
        return None

    def has(self, file: File, digests: Digests) -> bool:
        """Ask only if they are not astray. Objects that have moved were then on a picture that has since been put back."""
        if self._restores and not digests.is_empty and self._filled.isdisjoint(file.image_ids):
            return False
        return all(
            (words.get("shapes"), words.get("facts")) == (digests.shapes, digests.facts)
            and (not self._restores if THINNED in words else MOVED_FROM not in words)
            for words in self._words(file)
        )

    def _words(self, file: File) -> list[dict[str, str]]:
        """For each of its images."""
        return [_words_of(self._sources.get(each)) for each in file.image_ids]


def _words_of(source: str | None) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in (source or "").split())


def _name(path: str) -> str:
    return _digest(PurePath(path).name)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _hash(mask: Path | np.ndarray) -> str:
    with reading_errors():
        return (
            hash_file(mask) if isinstance(mask, Path) else f"{mask.shape}{hashlib.sha256(mask.tobytes()).hexdigest()}"
        )
