"""Which annotation is which image's.

They pair by name, and where names repeat, by their folders. An image never takes an annotation to which another picture
has as good a claim: one that is being ingested, one that has it already, or one that lies where the annotation points.
"""

import filecmp
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import unquote

from ..errors import ImageError
from ..pixels.dataset_images import paths_in, source_of
from ..pixels.identity import hash_file
from ..udfs.files.paths import is_web, split_member
from ..udfs.names import path_to_text, text_to_path
from .folder_names import agreement, are_other_splits, counterpart, essences, suits_better
from .objects import Annotation
from .spellings import stem

T = TypeVar("T")
# Of more namesakes than this, as the frames of many videos are, only those that a folder's name picks out are compared.
_FEW = 16


def _key(name: str) -> str:
    """macOS spells accents apart from their letters, and Windows does not mind case."""
    return unicodedata.normalize("NFC", stem(stem(name))).casefold()


def as_named(path: str) -> PurePath:
    """An image's path as annotations would spell it. On the web, `a%20b.jpg` is `a b.jpg`."""
    if not is_web(path) or split_member(path)[1] is not None:
        return PurePath(path)
    file, mark, query = path.partition("?")
    return PurePath(unquote(file) + mark + query)


class _Namesakes(Generic[T]):
    def __init__(self) -> None:
        self._all: dict[str, dict[T, PurePath]] = defaultdict(dict)
        self._by_folder: dict[Hashable, list[T]] = defaultdict(list)

    def add(self, path: PurePath, item: T) -> None:
        same = self._all[key := _key(path.name)]
        if item not in same:
            same[item] = path
            for each in same if len(same) == _FEW + 1 else [item] if len(same) > _FEW else ():
                for mark in self._marks(same[each]):
                    self._by_folder[key, mark].append(each)

    def near(self, path: PurePath) -> list[T]:
        same = self._all.get(key := _key(path.name), {})
        if len(same) <= _FEW:
            return list(same)
        groups = (self._by_folder.get((key, mark), ()) for mark in self._marks(path))
        return list({item: None for group in groups if len(group) <= _FEW for item in group})

    @staticmethod
    def _marks(path: PurePath) -> list[Hashable]:
        folders = essences(path.parent)
        return list(dict.fromkeys([*folders, *(folders[:count] for count in range(2, 5))]))


class _Claim(NamedTuple):
    """The fields count in this order."""

    lies_at_home: bool
    shared_folders: int
    shared_words: int
    is_first_spelling: bool
    has_whole_name: bool
    has_same_case: bool


class Pairing:
    """`holds` tells whether the library has an image with that annotation."""

    def __init__(self, annotations: Iterable[Annotation], holds: Callable[[PurePath, Annotation], bool]) -> None:
        self._annotations, self._images = _Namesakes[Annotation](), _Namesakes[PurePath]()
        self._holds, self._listed, self._blobs = holds, set[PurePath](), set[PurePath]()
        self._hashes: dict[PurePath, str] = {}
        self._images_in = cache(_images_in)
        self._parquet_near, self._keys_in = cache(_parquet_near), cache(_keys_in)
        self._better_suited = cache(self._find_better_suited)
        self._named_folders = set[PurePath]()
        for annotation in annotations:
            for path in annotation.paths:
                self._annotations.add(path, annotation)
                self._named_folders.add(path.parent)

    def add_images(self, images: Iterable[PurePath], are_listed: bool) -> None:
        for image in images:
            self._images.add(image, image)
            if are_listed:
                self._listed.add(image)

    def add_listed(self, image: PurePath, content_hash: str | None, is_blob: bool) -> None:
        """A blob, a URL or a member has no file to compare, so its hash tells which files are copies of it."""
        self.add_images([image], are_listed=True)
        if content_hash:
            self._hashes[image] = content_hash
        if is_blob:
            self._blobs.add(image)

    def may_be_a_copy(self, image: PurePath) -> bool:
        """Whether a file of its name lies where an annotation points."""
        return any(map(self._at_home, self.namesakes(image)))

    def add_with_neighbours(self, images: list[PurePath]) -> None:
        self.add_images(images, are_listed=False)
        for folder in {image.parent for image in images if image.is_absolute()}:
            self.add_images((each for same in self._images_in(folder).values() for each in same), are_listed=False)

    def namesakes(self, image: PurePath) -> list[Annotation]:
        return self._annotations.near(image)

    def is_blob_with_namesake(self, image: PurePath) -> bool:
        return image in self._blobs and len(self._images.near(image)) > 1

    def find(self, image: PurePath) -> Annotation | None:
        """Raises ImageError where the names leave it open."""
        by_claim = defaultdict(list)
        for annotation in self.namesakes(image):
            by_claim[self._claim(image, annotation)].append(annotation)
        for claim in sorted(by_claim, reverse=True):
            own = [each for each in by_claim[claim] if self._is_own(image, each, claim)]
            if len(own) > 1:
                raise ImageError(f"has more than one mask: {own[0].title} and {own[1].title}")
            if own:
                return own[0]
        return None

    def unknown_owners(self, image: PurePath) -> Iterator[tuple[Annotation, PurePath]]:
        """For an image that has none: those that it might have had, each with the file outside the library that it is for."""
        for annotation in self.namesakes(image):
            owners = self._at_home(annotation)
            if (
                owners
                and set(owners).isdisjoint(self._named(annotation))
                and not self._points_elsewhere(image, annotation)
            ):
                yield annotation, owners[0]

    def has_image(self, annotation: Annotation) -> bool:
        namesakes = (image for image in self._named(annotation) if not self._points_elsewhere(image, annotation))
        return bool(self._at_home(annotation)) or any(namesakes)

    def _named(self, annotation: Annotation) -> Iterator[PurePath]:
        return (image for path in annotation.paths for image in self._images.near(path))

    def _at_home(self, annotation: Annotation) -> list[PurePath]:
        """A name with its suffix must be matched whole, since a.png may be the mask of a.jpg."""
        return [
            image
            for folder in annotation.homes
            for path in annotation.paths
            for image in self._images_in(folder).get(_key(path.name), ())
            if path.name in (image.name, stem(image.name)) and not _is_mask_itself(image, annotation)
        ]

    def _claim(self, image: PurePath, annotation: Annotation) -> _Claim:
        paths = [path for path in annotation.paths if _key(path.name) == _key(image.name)]
        return _Claim(
            image in self._at_home(annotation),
            *max(agreement(image.parent, path.parent, annotation.kept_in) for path in paths),
            paths[0] is annotation.paths[0],
            any(path.name == image.name for path in paths),
            any(stem(image.name) in (path.name, stem(path.name)) for path in paths),
        )

    def _is_own(self, image: PurePath, annotation: Annotation, claim: _Claim) -> bool:
        if not claim.lies_at_home and self._points_elsewhere(image, annotation):
            return False
        equals = []
        for other in self._rivals(image, annotation, claim):
            theirs = self._claim(other, annotation)
            if theirs < claim or self._has_better(other, theirs):
                continue
            if not theirs.lies_at_home and self._points_elsewhere(other, annotation):
                continue
            # A copy may stand in for its original. Beside it, it is an image that the set gives no objects.
            may_stand_in = theirs == claim or other not in self._listed or self._holds(image, annotation)
            if may_stand_in and self._are_copies(image, other):
                continue
            if theirs > claim or other.parent in image.parent.parents:
                return False
            if image.parent not in other.parents:  # Then it is neither the same picture in another format, nor deeper.
                equals.append(other)
        if equals and any(self._holds(other, annotation) for other in equals) != (
            held := self._holds(image, annotation)
        ):
            return held
        if equals:
            raise ImageError(
                f"has the name of {equals[0]}, and nothing says which of them {annotation.title} is for: "
                "ingest only the folder that it is for"
            )
        return True

    def _rivals(self, image: PurePath, annotation: Annotation, claim: _Claim) -> Iterator[PurePath]:
        if not claim.lies_at_home:
            yield from self._at_home(annotation)
        for other in self._named(annotation):
            if other != image and (
                other in self._listed or (self._holds(other, annotation) and not self._holds(image, annotation))
            ):
                yield other

    def _has_better(self, image: PurePath, claim: _Claim) -> bool:
        return not claim.lies_at_home and any(self._claim(image, each) > claim for each in self.namesakes(image))

    def _points_elsewhere(self, image: PurePath, annotation: Annotation) -> bool:
        """Whether it is for a folder beside the image's, even if its own image is gone from there."""
        named = next(path for path in annotation.paths if _key(path.name) == _key(image.name)).parent
        if self._is_for_another_row(image, annotation, named):
            return True
        if are_other_splits(image.parent, named):
            return True
        if (folder := counterpart(image.parent, named)) is None or folder == annotation.kept_in:
            return False
        if not image.is_absolute():  # A blob has no folders to look in, so names alone count.
            return (
                not named.is_absolute()
                and bool(essences(image.parent))
                and not agreement(image.parent, named, named)[0]
            )
        there = self._images_in(folder)
        has_own_folder = named != (own := named.parent / image.parent.name) and own in self._named_folders
        return bool(there or has_own_folder) and not any(
            self._are_copies(image, other) for other in there.get(_key(image.name), ())
        )

    def _is_for_another_row(self, image: PurePath, annotation: Annotation, named: PurePath) -> bool:
        """Whether the image is in a Parquet file, and one whose name suits the annotation better has its namesake."""
        if not (source := source_of(str(image))):
            return False
        file = PurePath(source.file)
        better = self._better_suited(file, image.parent.parts[len(file.parts) :], (named, annotation.kept_in))
        has_rival = any(_key(image.name) in self._keys_in(each) for each in better)
        return has_rival and not any(self._are_copies(image, other) for other in self._at_home(annotation))

    def _find_better_suited(
        self, file: PurePath, folders: tuple[str, ...], annotated: tuple[PurePath, ...]
    ) -> list[PurePath]:
        """`folders` are those in a row's own name."""
        near = self._parquet_near(file.parent)
        return [other for other in near if suits_better(other, file.joinpath(*folders), annotated)]

    def _are_copies(self, image: PurePath, other: PurePath) -> bool:
        with suppress(OSError):
            if image in self._hashes or other in self._hashes:
                return self._hash(image) == self._hash(other)
            return filecmp.cmp(text_to_path(str(image)), text_to_path(str(other)), shallow=False)
        return False

    def _hash(self, image: PurePath) -> str:
        return self._hashes.get(image) or hash_file(text_to_path(str(image)))


def _images_in(folder: PurePath) -> dict[str, list[PurePath]]:
    """By the keys of their names, and with links resolved as ingest resolves them."""
    found = defaultdict(list)
    with suppress(OSError):
        real = os.path.realpath(text_to_path(str(folder)))
        for name in map(path_to_text, os.listdir(real)):  # noqa: PTH208
            if stem(name) != name:
                found[_key(name)].append(PurePath(path_to_text(real), name))
    return found


def _parquet_near(folder: PurePath) -> list[PurePath]:
    """A set keeps its splits in one folder, or in folders side by side."""
    return [PurePath(path_to_text(each)) for each in Path(text_to_path(str(folder.parent))).glob("*/*.parquet")]


def _keys_in(file: PurePath) -> set[str]:
    return {_key(PurePath(path).name) for path in paths_in(text_to_path(str(file)))}


def _is_mask_itself(file: PurePath, annotation: Annotation) -> bool:
    return isinstance(annotation.mask, str) and str(file) == annotation.title
