"""What every model takes, gives and does."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..errors import ModelError, one_line
from ..objects.mask import Mask


class View(NamedTuple):
    """A picture, and a label map of the same size whose labels count from 0 to `count` − 1, with -1 for none."""

    rgb: np.ndarray
    labels: np.ndarray
    count: int  # type: ignore[assignment]


class MaskedView(NamedTuple):
    """A picture, and masks within it. They may overlap, and none is empty."""

    rgb: np.ndarray
    masks: Sequence[Mask]

    def layers(self) -> Iterator[tuple[list[int], View]]:
        """As views in which none overlap, each with the places of its masks."""
        waiting = list(range(len(self.masks)))
        while waiting:
            labels = np.full(self.rgb.shape[:2], -1, np.int32)
            placed: list[int] = []
            for at in waiting:
                mask = self.masks[at]
                box, pixels = labels[mask.y : mask.y + mask.height, mask.x : mask.x + mask.width], mask.pixels()
                if box[pixels].max() < 0:
                    box[pixels] = len(placed)
                    placed.append(at)
            yield placed, View(self.rgb, labels, len(placed))
            waiting = sorted(set(waiting) - set(placed))


class Vectors(NamedTuple):
    regions: np.ndarray
    scene: np.ndarray


class Model(ABC):
    # What the library records to find it again, and the number that each of its embeddings carries.
    name: str
    tag: int
    has_words = False

    @abstractmethod
    def embed(self, views: Sequence[View]) -> list[Vectors]: ...

    def embed_query(self, view: View) -> Vectors:
        """One picture that someone waits for, where `embed` is for a long job."""
        return self.embed([view])[0]

    def embed_masks(self, views: Sequence[MaskedView]) -> list[np.ndarray]:
        """Each view's vectors, as if each mask were a region. Here, masks that overlap cost a pass each."""
        found = []
        for view in views:
            rows: dict[int, np.ndarray] = {}
            for places, layer in view.layers():
                rows.update(zip(places, self.embed([layer])[0].regions, strict=True))
            found.append(np.array([rows[at] for at in range(len(rows))]))
        return found

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        raise ModelError(f"the library's model, {self.name}, knows no words: search by example, or embed with another")


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    """The hub, the tokenizer and each parser raise errors of their own for a file that they cannot use."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"{what}: {one_line(error)}") from error


def tag_of(*parts: bytes) -> int:
    return zlib.crc32(b"".join(parts)) >> 1
