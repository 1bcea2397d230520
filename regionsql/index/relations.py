"""The relations of `schema/stored/5_relations.sql`, between the regions of some images in memory.

Each comes as flat matrices: for an image of n regions, n × n flags that say whether it holds from row to column.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ..udfs.arrow import numbers, offsets
from ..udfs.compiled import kernel
from ..udfs.cues.base import Batch
from .tables import Index

CONVERSES = {"below": "above", "right_of": "left_of"}
_LISTS = {"touches": "neighbors", "near": "nearby", "inside": "enclosed_by"}
_AXES = {"above": "y", "left_of": "x"}


def holds(index: Index, relation: str, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Image i has rows[starts[i]:starts[i + 1]]. `relation` is not one of the CONVERSES."""
    lists = index.column(_LISTS.get(relation, "enclosed_by"), pa.list_(pa.int32()), rows)
    labels, members = numbers(index.column("label", pa.int32(), rows)), numbers(lists.flatten().fill_null(-1))
    listed = np.zeros((np.diff(starts) ** 2).sum(), bool)
    _mark_listed(labels, offsets(lists) - offsets(lists)[0], members, starts, listed)
    if not (axis := _AXES.get(relation)):
        return listed
    fields = dict.fromkeys([f"c{axis}", f"spread_{axis}", f"{axis}min", f"{axis}max"], pa.float64())
    bodies = index.part(f"body_{axis}", fields, _load_bodies).gather(rows, lambda held, places: held[places])
    return _before(bodies, listed, starts)


def _load_bodies(batches: Iterable[Batch]) -> np.ndarray:
    """For each region: its centre, and the two ends of its body."""
    parts = []
    for batch in batches:
        center, spread, low, high = map(numbers, batch)
        ends = np.maximum(low, center - spread) - 1e-7, np.minimum(high, center + spread) + 1e-7
        parts.append(np.column_stack([center, *ends]))
    return np.concatenate(parts)


@kernel
def _mark_listed(
    labels: np.ndarray, ends: np.ndarray, members: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    corner = 0
    for image in range(len(starts) - 1):
        first, count = starts[image], starts[image + 1] - starts[image]
        for a in range(count):
            for member in members[ends[first + a] : ends[first + a + 1]]:
                for b in range(count):
                    out[corner + a * count + b] |= labels[first + b] == member
        corner += count**2


@kernel
def _before(bodies: np.ndarray, inside: np.ndarray, starts: np.ndarray) -> np.ndarray:
    out, corner = np.empty(len(inside), np.bool_), 0
    for image in range(len(starts) - 1):
        own = bodies[starts[image] : starts[image + 1]]
        for a in range(len(own)):
            for b in range(len(own)):
                there, back = corner + a * len(own) + b, corner + b * len(own) + a
                apart = own[a, 0] < own[b, 1] and own[b, 0] > own[a, 2]
                out[there] = apart and not inside[there] and not inside[back]
        corner += len(own) ** 2
    return out
