"""What every model takes, gives and does."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..errors import ModelError, one_line


class View(NamedTuple):
    """A picture, and a label map of the same size whose labels count from 0 to `count` − 1, with -1 for none."""

    rgb: np.ndarray
    labels: np.ndarray
    count: int  # type: ignore[assignment]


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
