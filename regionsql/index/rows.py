"""A table's rows in memory: their ids, and their images. Every array of the index is in the order of the ids."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..udfs.arrow import numbers
from ..udfs.cues.base import Batch
from .parts import Part


class Groups(NamedTuple):
    """Image i has the id image_ids[i], and the rows rows[starts[i]:starts[i + 1]]."""

    image_ids: np.ndarray
    starts: np.ndarray
    rows: np.ndarray

    def rows_of(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows of some images, and where each image's rows start among them."""
        counts = self.starts[images + 1] - self.starts[images]
        starts = np.append(0, counts.cumsum())
        return self.rows[np.arange(starts[-1]) + np.repeat(self.starts[images] - starts[:-1], counts)], starts


def find(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The place of each wanted id among sorted `ids`, or -1."""
    if not len(ids):
        return np.full(len(wanted), -1)
    # Until rows are deleted, ids have no gaps and need no search.
    places = wanted - ids[0] if ids[-1] - ids[0] == len(ids) - 1 else np.searchsorted(ids, wanted)
    return np.where(ids.take(places, mode="clip") == wanted, places, -1)


def flags(ids: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each of sorted `ids`, whether it is wanted."""
    found = np.zeros(len(ids) + 1, bool)
    found[find(ids, wanted)] = True
    return found[:-1]


def load_ids(batches: Iterable[Batch]) -> np.ndarray:
    """(columns, rows): each row's id, and its image's unless it is an image."""
    return np.hstack([np.vstack([numbers(column) for column in batch]) for batch in batches], dtype=np.int64)


class Rows:
    def __init__(self, columns: np.ndarray) -> None:
        self.ids, self.image_ids = columns[0], columns[-1]

    @staticmethod
    def of(part: Part[np.ndarray]) -> "Rows":
        runs = [held[:, at : at + rows.stop - rows.start] for held, at, rows in part.within(0, part.count)]
        return Rows(part.values[0] if part.is_plain else np.hstack(runs))

    def without(self, image_ids: np.ndarray) -> list[slice]:
        """The stretches of rows that are of none of these images."""
        if not len(image_ids):
            return [slice(0, len(self))]
        ends = np.flatnonzero(np.diff(~np.isin(self.image_ids, image_ids), prepend=False, append=False)).tolist()
        return list(map(slice, ends[::2], ends[1::2]))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def groups(self) -> Groups:
        rows = np.argsort(self.image_ids, kind="stable")
        owners = self.image_ids[rows]
        starts = np.flatnonzero(np.diff(owners, prepend=owners[:1] - 1))
        return Groups(owners[starts], np.append(starts, len(rows)), rows)
