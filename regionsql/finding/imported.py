"""Whether a layer has an image's annotations already, and whether they still lead to where its objects are."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..annotations.objects import Annotation, Objects
from ..db.statements import scalar
from ..format.layout import Layout
from ..objects.layers import MOVED_FROM, REFRAMED, THINNED, sources
from ..pixels.identity import hash_file
from ..udfs.imaging.opening import reading_errors
from ..udfs.settings import Settings

# Of so many of an image's shapes the digests are kept, to know its annotations again after a few corrections.
_SAMPLE = 16
# Those of `layer_images.source`.
_Words = dict[str, str]


class Digests(NamedTuple):
    """Of where an image's annotations lie, of all else that they say, and of each one's shape."""

    shapes: str
    facts: str
    each: frozenset[str]
    is_empty: bool

    @classmethod
    def of(cls, mask: Any, annotation: Annotation, settings: Settings) -> "Digests":
        shapes: list[object] = [settings.drawn_on]
        facts: list[object] = [annotation.given_id, settings.classes]
        each = []
        if isinstance(mask, Objects):
            shapes += [mask.size, mask.panoptic and _hash(mask.panoptic)]
            each = [_digest((shapes, shape.form, shape.data))[:8] for shape in mask.shapes]
            facts += [(shape.value, shape.name, shape.facts) for shape in mask.shapes]
        else:
            shapes += [_hash(mask), settings.instances, settings.ignore]
        return cls(_digest([shapes, each]), _digest(facts), frozenset(each), isinstance(mask, Objects) and not each)

    def source(self, path: str) -> str:
        return (
            f"shapes={self.shapes} facts={self.facts} name={_name(path)} sample={','.join(sorted(self.each)[:_SAMPLE])}"
        )

    def repeat(self, words: _Words) -> bool:
        return (words.get("shapes"), words.get("facts")) == (self.shapes, self.facts)

    def mostly_repeat(self, words: _Words) -> bool:
        """Whether half of the shapes or more are those that these words stand for."""
        sample = words.get("sample", "").split(",")
        shared = len(self.each.intersection(sample))
        return words.get("shapes") == self.shapes or 2 * shared >= max(min(len(sample), len(self.each)), 1)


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
        # The files that have another name than when they got their annotations, by the id and the name that they had.
        self._renamed: dict[tuple[int | None, str | None], dict[str, _Words]] = defaultdict(dict)
        for path, given_id, source in connection.execute(listed, [layer]).fetchall():
            if (words := _words_of(source)).get("name") != _name(path):
                self._renamed[given_id, words.get("name")][path] = words

    def why_astray(self, file: File, annotation: Annotation, digests: Mapping[str, Digests]) -> str | None:
        """Why these annotations would undo the way that their objects have followed a picture, if they would.

        `digests` are those of all that come with them, by path.
        """
        own, is_filled = digests[file.path], not self._filled.isdisjoint(file.image_ids)
        # One that is found by its very path, as in a results list, is not misled by a name.
        if own.is_empty and (not is_filled or annotation.title == file.path):
            return None
        for owner, words in self._renamed.get((annotation.given_id, _name(file.path)), {}).items():
            if own.mostly_repeat(words) and not (owner in digests and digests[owner].mostly_repeat(words)):
                reason = (
                    f"has the name that {owner} had when it got these annotations, and their objects stay with that"
                )
                return reason + _dropped(own, words)
        tiles = self._words(file)
        is_cleared = not is_filled and any(THINNED in words for words in tiles)
        for words in () if own.is_empty or is_cleared else tiles:
            is_as_before = own.mostly_repeat(words) if REFRAMED in words else words.get("shapes") == own.shapes
            if is_as_before and words.get(MOVED_FROM, file.content_hash) != file.content_hash:
                reason = "has been edited since it got these annotations, and its objects have moved with it"
                return reason + _dropped(own, words)
        return None

    def had(self, file: File, digests: Digests) -> bool:
        """Whether the file has been given these very annotations, whatever has become of their objects."""
        return all(map(digests.repeat, self._words(file)))

    def has(self, file: File, digests: Digests) -> bool:
        """Ask only if they are not astray. Objects that have moved were then on a picture that has since been put back."""
        if self._restores and not digests.is_empty and self._filled.isdisjoint(file.image_ids):
            return False
        return self.had(file, digests) and all(
            not self._restores if THINNED in words else MOVED_FROM not in words for words in self._words(file)
        )

    def _words(self, file: File) -> list[_Words]:
        """For each of its images."""
        return [_words_of(self._sources.get(each)) for each in file.image_ids]


def _dropped(digests: Digests, words: _Words) -> str:
    return "" if digests.repeat(words) else ". What has changed in the annotations was not applied"


def _words_of(source: str | None) -> _Words:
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
