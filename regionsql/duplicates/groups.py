"""From pairs of alike photos to groups, in which each is a copy of the first."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import pyarrow as pa
from duckdb import DuckDBPyConnection
from threadpoolctl import threadpool_limits

from ..db.statements import scalar
from ..pixels.originals import stored_image
from ..storage.settings import stored_settings
from ..udfs.likeness.placement import Placement, inverse, placements
from ..udfs.settings import Settings
from ..udfs.values import Row
from ..work.pool import usable_cores
from .candidates import LEAST_FIT, Pair, alike_pairs, looks_of
from .judge import Witness, distance
from .photos import Photo, present_photos, stale_among
from .ranking import outranked, rank

_SCHEMA = pa.schema({"group_id": pa.int64(), "image_id": pa.int64(), "path": pa.string(), "distance": pa.float64()})

# By the id of each first: its copies' ids, and their distances to it.
Groups = dict[int, dict[int, float]]
# By id: the ids of the photos that are like it, and how each may lie in it.
Neighbors = dict[int, dict[int, list[Placement]]]


def near_duplicates(connection: DuckDBPyConnection, conditions: list[str], most: float) -> pa.Table:
    """`connection` is a cursor of its own. A group counts if any of its files meets the conditions."""
    stale: set[int] = set()
    while True:  # A store is asked only for the files in groups. With one of those gone, the groups may be others.
        rows = _grouped(connection, present_photos(connection, conditions, stale), most)
        if not (gone := stale_among(connection, rows["image_id"].to_pylist())):
            return rows
        stale |= gone


def _grouped(connection: DuckDBPyConnection, present: list[Photo], most: float) -> pa.Table:
    photos = {photo.file.image_id: photo for photo in present}
    settings, reading = Settings(**stored_settings(connection)), threading.Lock()

    def stored(image_id: int) -> Row:
        with reading:
            if photos[image_id].file.is_virtual:
                return stored_image(connection, image_id)
            return {"thumbnail": scalar(connection, "SELECT thumbnail FROM previews WHERE image_id = ?", [image_id])}

    def witness(image_id: int) -> Witness:
        return Witness(photos[image_id], looks[image_id], lambda: stored(image_id), settings)

    def gather(family: list[int]) -> Groups:
        recent = lru_cache(4)(witness)

        def distance_of(first: int, other: int) -> float | None:
            placed = neighbors[first].get(other) or placements(looks[first].glance, looks[other].glance, LEAST_FIT)
            return distance(recent(first), recent(other), placed)

        ranked = sorted(family, key=lambda each: rank(photos[each], recent(each).traits, each in later))
        return _gather(ranked, neighbors, distance_of, most)

    groups: Groups = {}
    with ThreadPoolExecutor(usable_cores()) as pool, threadpool_limits(1):
        looks = looks_of(connection, list(photos), pool)
        pairs = alike_pairs(connection, looks, pool)
        later, neighbors = outranked(photos, looks, pairs), _neighbors(pairs)
        asked = (
            ids for ids in _families(neighbors) if any(file.is_asked for each in ids for file in photos[each].files)
        )
        for found in pool.map(gather, asked):
            groups |= found
    return _rows(photos, groups)


def _neighbors(pairs: list[Pair]) -> Neighbors:
    neighbors: Neighbors = defaultdict(dict)
    for one, other, found in pairs:
        neighbors[one][other] = found
        neighbors[other][one] = [Placement(inverse(to_one), fit) for to_one, fit in found]
    return neighbors


def _families(neighbors: Neighbors) -> Iterator[list[int]]:
    """The sets that are linked by likeness. No group spans two."""
    seen: set[int] = set()
    for start in neighbors:
        if start not in seen:
            seen.add(start)
            family = [start]
            for each in family:
                family += (new := [other for other in neighbors[each] if other not in seen])
                seen.update(new)
            yield family


def _gather(
    ranked: list[int], neighbors: Neighbors, distance_of: Callable[[int, int], float | None], most: float
) -> Groups:
    """Each photo in turn takes its copies, and tries theirs. One that takes none may still be a later one's copy."""
    groups: Groups = {}
    taken: set[int] = set()
    for first in ranked:
        if first in taken:
            continue
        copies, waiting, tried = {}, list(neighbors[first]), {first}
        for other in waiting:
            if other not in tried and other not in taken:
                tried.add(other)
                if (apart := distance_of(first, other)) is not None and apart <= most:
                    copies[other] = apart
                    waiting += neighbors[other]
        if copies:
            groups[first] = copies
            taken |= {first, *copies}
    return groups


def _rows(photos: dict[int, Photo], groups: Groups) -> pa.Table:
    """The first has the distance of its nearest copy."""
    copied, count, rows = {each for copies in groups.values() for each in copies}, 0, []
    for first, photo in photos.items():
        if first in copied:
            continue
        others = [(file, 0.0) for file in photo.files[1:]]
        others += [(file, apart) for each, apart in groups.get(first, {}).items() for file in photos[each].files]
        others.sort(key=lambda other: (other[1], other[0]))
        if others and (photo.file.is_asked or any(file.is_asked for file, _ in others)):
            count += 1
            rows += [(count, file.image_id, file.path, apart) for file, apart in [(photo.file, others[0][1]), *others]]
    return pa.Table.from_pylist([dict(zip(_SCHEMA.names, row, strict=True)) for row in rows], _SCHEMA)
