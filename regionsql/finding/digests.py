"""What is kept of an image's annotations, as words in `layer_images.source`, to know them again."""

import hashlib
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from ..annotations.objects import Annotation, Objects
from ..pixels.identity import hash_file
from ..udfs.imaging.opening import reading_errors
from ..udfs.settings import Settings

# So many of an image's shapes are enough to know its annotations after a few corrections.
_SAMPLE = 16
Words = dict[str, str]


class Digests(NamedTuple):
    """Of where an image's annotations lie, and of all else that they say. `values` has each one's, by the digest of its shape."""

    shapes: str
    facts: str
    values: dict[str, int]
    is_empty: bool

    @classmethod
    def of(cls, mask: Any, annotation: Annotation, settings: Settings) -> "Digests":
        shapes: list[object] = [settings.drawn_on]
        facts: list[object] = [annotation.given_id, settings.classes]
        if not isinstance(mask, Objects):
            return cls(_digest([*shapes, _hash(mask), settings.instances, settings.ignore]), _digest(facts), {}, False)
        shapes += [mask.size, mask.panoptic and _hash(mask.panoptic)]
        facts += [(each.value, each.name, each.facts) for each in mask.shapes]
        values = [(_digest((shapes, each.form, each.data))[:8], each.value) for each in mask.shapes]
        return cls(_digest([shapes, [own for own, _ in values]]), _digest(facts), dict(values), not values)

    def source(self, path: str) -> str:
        sample = ",".join(sorted(self.values)[:_SAMPLE])
        return f"shapes={self.shapes} facts={self.facts} name={name_digest(path)} folder={folder_digest(path)} sample={sample}"

    def are_those_of(self, words: Words) -> bool:
        return (words.get("shapes"), words.get("facts")) == (self.shapes, self.facts)

    def unchanged_values(self, words: Words) -> set[int]:
        """Of those whose shapes are in the sample."""
        return {self.values[each] for each in words.get("sample", "").split(",") if each in self.values}

    def are_much_like(self, words: Words) -> bool:
        """Whether half of the shapes or more are the same."""
        compared = min(words.get("sample", "").count(",") + 1, len(self.values))
        return words.get("shapes") == self.shapes or 2 * len(self.unchanged_values(words)) >= max(compared, 1)


def words_of(source: str | None) -> Words:
    return dict(word.partition("=")[::2] for word in (source or "").split())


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
