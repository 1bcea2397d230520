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
    column = _LISTS.get(relation, "enclosed_by")
    labels, ends, members = index.part(column, {"label": pa.int32(), column: pa.list_(pa.int32())}, _load_lists)
    listed = _listed(labels, ends, members, rows, starts)
    if not (axis := _AXES.get(relation)):
        return listed
    fields = dict.fromkeys([f"c{axis}", f"spread_{axis}", f"{axis}min", f"{axis}max"], pa.float64())
    return _before(index.part(f"body {axis}", fields, _load_bodies), listed, rows, starts)


def _load_lists(batches: Iterable[Batch]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    parts = [
        (numbers(labels), np.diff(offsets(lists)), numbers(lists.flatten().fill_null(-1))) for labels, lists in batches
    ]
    labels, counts, members = map(np.concatenate, zip(*parts, strict=True))
    return labels, np.append(0, counts.cumsum()), members


def _load_bodies(batches: Iterable[Batch]) -> np.ndarray:
    """For each region: its centre, and the two ends of its body."""
    parts = []
    for batch in batches:
        center, spread, low, high = map(numbers, batch)
        ends = np.maximum(low, center - spread) - 1e-7, np.minimum(high, center + spread) + 1e-7
        parts.append(np.column_stack([center, *ends]))
    return np.concatenate(parts)


@kernel
def _listed(
    labels: np.ndarray, ends: np.ndarray, members: np.ndarray, rows: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    out, corner = np.zeros((np.diff(starts) ** 2).sum(), np.bool_), 0
    for image in range(len(starts) - 1):
        own = rows[starts[image] : starts[image + 1]]
        for a in range(len(own)):
            for member in members[ends[own[a]] : ends[own[a] + 1]]:
                for b in range(len(own)):
                    out[corner + a * len(own) + b] |= labels[own[b]] == member
        corner += len(own) ** 2
    return out


@kernel
def _before(bodies: np.ndarray, inside: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    out, corner = np.empty(len(inside), np.bool_), 0
    for image in range(len(starts) - 1):
        own = rows[starts[image] : starts[image + 1]]
        for a in range(len(own)):
            for b in range(len(own)):
                there, back = corner + a * len(own) + b, corner + b * len(own) + a
                apart = bodies[own[a], 0] < bodies[own[b], 1] and bodies[own[b], 0] > bodies[own[a], 2]
                out[there] = apart and not inside[there] and not inside[back]
        corner += len(own) ** 2
    return out
