"""The relations of `schema/stored/5_relations.sql`, between the regions and objects of some images in memory.

Each comes as flat matrices: for an image of n regions, n × n flags that say whether it holds from row to column.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ..udfs.arrow import numbers, offsets
from ..udfs.compiled import kernel
from ..udfs.cues.base import Batch
from ..udfs.functions import SAME_LAYER
from ..udfs.tables import REGIONS
from .tables import Index

CONVERSES = {"below": "above", "right_of": "left_of"}
# The list in a that has b, and the list in an object b that has a.
_LISTS = {"touches": ("neighbors",) * 2, "near": ("nearby",) * 2, "inside": ("enclosed_by", "object_links.encloses")}
_LABELS = pa.list_(pa.int32())
_AXES = {"above": "y", "left_of": "x"}


def holds(index: Index, relation: str, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Image i has rows[starts[i]:starts[i + 1]]. `relation` is not one of the CONVERSES."""
    listed = np.zeros((np.diff(starts) ** 2).sum(), bool)
    if relation == SAME_LAYER:
        layers = _of_objects(index, "layer", pa.string(), rows).dictionary_encode(null_encoding="encode").indices
        _mark_listed(numbers(layers), np.arange(len(rows) + 1), numbers(layers), starts, False, listed)
        return listed
    labels, (forward, backward) = (
        numbers(index.column("label", pa.int32(), rows)),
        _LISTS.get(relation, _LISTS["inside"]),
    )
    both = [index.column(forward, _LABELS, rows)]
    if index.table != REGIONS:  # Between a region and an object, only the object knows.
        both.append(_of_objects(index, backward, _LABELS, rows))
    for is_backward, lists in enumerate(both):
        members = numbers(lists.flatten().fill_null(-1))
        _mark_listed(labels, offsets(lists) - offsets(lists)[0], members, starts, bool(is_backward), listed)
    if not (axis := _AXES.get(relation)):
        return listed
    fields = dict.fromkeys([f"c{axis}", f"spread_{axis}", f"{axis}min", f"{axis}max"], pa.float64())

    def bodies(member: Index, own: np.ndarray) -> np.ndarray:
        return member.part(f"body_{axis}", fields, _load_bodies).gather(own, lambda held, places: held[places])

    return _before(index.gather(rows, bodies), listed, starts)


def _of_objects(index: Index, name: str, kind: pa.DataType, rows: np.ndarray) -> pa.Array:
    """NULL for a region."""
    return index.gather(
        rows,
        lambda member, own: pa.nulls(len(own), kind) if member.table == REGIONS else member.column(name, kind, own),
    )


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
    labels: np.ndarray, ends: np.ndarray, members: np.ndarray, starts: np.ndarray, is_backward: bool, out: np.ndarray
) -> None:
    corner = 0
    for image in range(len(starts) - 1):
        first, count = starts[image], starts[image + 1] - starts[image]
        order = np.argsort(labels[first : first + count])
        ordered = labels[first + order]
        for a in range(count):
            for member in members[ends[first + a] : ends[first + a + 1]]:
                place = np.searchsorted(ordered, member)
                while place < count and ordered[place] == member:
                    b, place = order[place], place + 1
                    out[corner + (b * count + a if is_backward else a * count + b)] = True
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
