"""What is kept of an image's annotations, as words in `layer_images.source`, to know them again."""

import hashlib
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from ..annotations.objects import Annotation, Objects
from ..objects.layers import Words
from ..pixels.identity import hash_file
from ..udfs.imaging.opening import reading_errors
from ..udfs.settings import Settings

# So many of an image's shapes are enough to know its annotations after a few corrections.
_SAMPLE = 16


class File(NamedTuple):
    path: str
    content_hash: str
    image_ids: list[int]
    # Of a raster, as far as its tiles reach.
    size: tuple[int, int]


class Digests(NamedTuple):
    """Of where an image's annotations lie, and of all else that they say. `values` has each one's, by the digest of its shape."""

    shapes: str
    facts: str
    values: dict[str, int]
    is_empty: bool
    # Whether they stretch with the picture, as YOLO's do.
    are_fractions: bool = False

    @classmethod
    def of(cls, mask: Any, annotation: Annotation, settings: Settings) -> "Digests":
        shapes: list[object] = [settings.drawn_on]
        facts: list[object] = [annotation.given_id, settings.classes]
        if not isinstance(mask, Objects):
            return cls(_digest([*shapes, _hash(mask), settings.instances, settings.ignore]), _digest(facts), {}, False)
        shapes += [mask.size, mask.panoptic and _hash(mask.panoptic)]
        facts += [(each.value, each.name, each.facts) for each in mask.shapes]
        values = [(_digest((shapes, each.form, each.data))[:8], each.value) for each in mask.shapes]
        are_fractions = any(each.form == "fractions" for each in mask.shapes)
        return cls(
            _digest([shapes, [own for own, _ in values]]), _digest(facts), dict(values), not values, are_fractions
        )

    def source(self, file: File) -> str:
        sample = ",".join(sorted(self.values)[:_SAMPLE])
        given_to = f"name={name_digest(file.path)} folder={folder_digest(file.path)} size={file.size[0]},{file.size[1]}"
        return f"shapes={self.shapes} facts={self.facts} {given_to} sample={sample}"

    def are_those_of(self, words: Words) -> bool:
        return (words.get("shapes"), words.get("facts")) == (self.shapes, self.facts)

    def unchanged_values(self, words: Words) -> set[int]:
        """Of those whose shapes are in the sample."""
        return {self.values[each] for each in words.get("sample", "").split(",") if each in self.values}

    def are_much_like(self, words: Words) -> bool:
        """Whether half of the shapes or more are the same."""
        compared = min(words.get("sample", "").count(",") + 1, len(self.values))
        return words.get("shapes") == self.shapes or 2 * len(self.unchanged_values(words)) >= max(compared, 1)


def size_in(words: Words) -> tuple[int, ...]:
    """The width and the height that the file had when it got the annotations."""
    return tuple(map(int, words["size"].split(",")))


def name_digest(path: str) -> str:
    return _digest(PurePath(path).name)


def folder_digest(path: str) -> str:
    return _digest(str(PurePath(path).parent))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _hash(mask: Path | np.ndarray) -> str:
    with reading_errors():
        return (
            hash_file(mask) if isinstance(mask, Path) else f"{mask.shape}{hashlib.sha256(mask.tobytes()).hexdigest()}"
        )
