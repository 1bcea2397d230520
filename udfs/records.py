"""Rows kept as columns of NumPy, as workers make them: a tile has too many regions for a dict each."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

# By name: an array, `Ragged`, or the `Records` of a struct. NaN and None stand for NULL, and a matrix for lists of one length.
Records = dict[str, Any]


class Ragged(NamedTuple):
    """A column of lists. Row i has items[starts[i]:starts[i + 1]], and the starts count from 0."""

    starts: np.ndarray
    items: Any

    @classmethod
    def of(cls, column: "np.ndarray | Ragged") -> "Ragged":
        if isinstance(column, Ragged):
            return column
        return cls(np.arange(len(column) + 1) * column.shape[1], column.ravel())

    @classmethod
    def grouped(cls, owners: np.ndarray, items: np.ndarray, count: int) -> "Ragged":
        """Each of `count` rows has its items, which are ids or labels, in order."""
        order = np.argsort(owners * (np.int64(items.max(initial=0)) + 1) + items)  # Many times as fast as lexsort.
        return cls(starts_of(np.bincount(owners, minlength=count)), items[order])

    @property
    def owners(self) -> np.ndarray:
        """Each item's row."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def starts_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def joined(parts: Sequence[Any]) -> Any:
    """Columns or records of one kind, end to end."""
    first = parts[0]
    if isinstance(first, Mapping):
        return {name: joined([part[name] for part in parts]) for name in first}
    if isinstance(first, Ragged):
        sizes = np.concatenate([part.starts[1:] - part.starts[:-1] for part in parts])
        return Ragged(starts_of(sizes), joined([part.items for part in parts]))
    return np.concatenate(parts)


def rows_of(column: Any) -> list[Any]:
    """Plain values, for a few rows."""
    if isinstance(column, Mapping):
        return [dict(zip(column, row, strict=True)) for row in zip(*map(rows_of, column.values()), strict=True)]
    if isinstance(column, Ragged):
        items = rows_of(column.items)
        return [items[start:stop] for start, stop in pairwise(column.starts.tolist())]
    if column.dtype.kind == "f" and (nulls := np.isnan(column)).any():
        return np.where(nulls, np.array(None), column).tolist()
    return column.tolist()
