"""Searches that the API answers from memory, without a query."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from ..errors import ArgumentError
from ..index.images import Paths
from ..index.query import Hits, Query, Unsuited
from ..index.session import Session
from ..ingest.pool import usable_cores
from ..udfs.compare.weights import GraphTerms, Terms


def nearest(session: Session, kind: str, constant: str, weights: Terms | GraphTerms, k: int) -> pa.Table:
    """The table of `similar_regions` or `similar_images` with no filter. Raises Unsuited if it is not in memory."""
    session.check()
    table = "images" if kind == "graph" else "regions"
    if not k or not session.memory.is_warm(table):
        raise Unsuited("nothing is in memory yet")
    finder, paths = session.finder(table, load=True), session.memory.get(Paths, session.connection)
    if paths.has_orphans and table == "regions":
        raise Unsuited("some regions have no image")
    ids, distances = (
        column[:k] for column in finder.nearest(session.query(finder, kind, constant, [], weights), k, math.inf, None)
    )
    session.confirm()
    if table == "images":
        return pa.table({"image_id": ids, "path": paths.of(ids), "distance": distances})
    images = finder.image_ids[finder.rows.find(ids)]  # type: ignore[attr-defined]
    return pa.table({"region_id": ids, "image_id": images, "path": paths.of(images), "distance": distances})


def nearest_to_each(
    session: Session, ids: Sequence[int] | None, weights: Terms, k: int, limit: float, other_images: bool
) -> pa.Table:
    """The table of `similar_regions_batch`, on every core."""
    from ..index.regions import RegionIndex

    session.check()
    index, paths = session.memory.get(RegionIndex, session.connection), session.memory.get(Paths, session.connection)
    session.confirm()
    if paths.has_orphans:
        raise Unsuited("some regions have no image")
    wanted = np.unique(index.rows.ids if ids is None else np.array(ids, np.int64))
    rows = index.rows.find(wanted)
    if (rows < 0).any():
        raise ArgumentError(f"no region has the id {wanted[rows.argmin()]}")
    owners, sizes = np.unique(index.image_ids, return_counts=True)

    def search(region_id: int, image_id: int) -> Hits:
        # Its own image's regions may all come first, so that many more are asked for.
        extra = int(sizes[np.searchsorted(owners, image_id)]) if other_images else 0
        hits = index.nearest(Query("region", index.value(region_id) or {}, weights), k + extra, limit, None)
        keep = np.flatnonzero(index.image_ids[index.rows.find(hits.ids)] != image_id)[:k] if other_images else slice(k)
        return Hits(hits.ids[keep], hits.distances[keep])

    found = [Hits(np.empty(0, np.int64), np.empty(0))]
    with ThreadPoolExecutor(usable_cores()) as threads:
        for start in range(0, len(wanted), 1000):  # In slices, so that Ctrl-C is prompt.
            found += threads.map(search, wanted[start : start + 1000], index.image_ids[rows[start : start + 1000]])
    regions = np.concatenate([hits.ids for hits in found])
    images = index.image_ids[index.rows.find(regions)]
    return pa.table(
        {
            "query_id": np.repeat(wanted, np.array([len(hits.ids) for hits in found[1:]], np.int64)),
            "region_id": regions,
            "image_id": images,
            "path": paths.of(images),
            "distance": np.concatenate([hits.distances for hits in found]),
        }
    )
