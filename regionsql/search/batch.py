"""One search for each of many queries, shared out among the cores."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..index.distance import Distance, Weighed, in_parallel
from ..index.nearest import Best
from ..index.session import Session
from ..index.tables import Index
from ..udfs.tables import REGIONS
from .request import Batch, Search
from .run import allowed_rows, nearest_among, row_of

Found = TypeVar("Found")


class Query(NamedTuple):
    """What each term wants in place of its example, and an image whose rows do not count."""

    wanted: Sequence[Any]
    barred_image: int | None


def search_each(
    index: Index, search: Search, count: int, query_at: Callable[[int], Query], read: Callable[[Best], Found]
) -> list[Found]:
    """What `read` makes of the best rows, for each of `count` queries. Both callables run in other threads."""
    allowed, held = allowed_rows(index, search), [index.held(term.cue) for term in search.terms]

    def answer(number: int) -> Found:
        index.session.check_stop()
        query = query_at(number)
        terms = zip(search.terms, held, query.wanted, strict=True)
        distance = Distance(index, [Weighed(term.cue, term.weight, own, wanted) for term, own, wanted in terms])
        return read(nearest_among(distance, search, allowed, query.barred_image).best)

    # The first two sort the blocks, which takes the connection. The others need only the arrays.
    found, others = list(map(answer, range(count)[:2])), range(2, count)
    cost = len(index.rows) * index.table.cost // 50
    for part in in_parallel(len(others), cost, lambda part: list(map(answer, others[part])), index.session.stop):
        found += part
    return found


def nearest_to_each(session: Session, batch: Batch) -> tuple[Index, np.ndarray, np.ndarray, np.ndarray]:
    """For each hit: the id of its query, its own row, and its distance."""
    if session.workers:
        return session.workers.nearest_to_each(session, batch)
    index, search = Index(session, REGIONS), batch.search
    if batch.ids is None:
        queries = np.arange(len(index.rows))
    else:
        queries = np.unique(np.array([row_of(index, each) for each in batch.ids], np.int64))
    held = [(term.cue, index.held(term.cue)) for term in search.terms]

    def query_at(number: int) -> Query:
        row = queries[number]
        wanted = [cue.pick(*own.at(row)) for cue, own in held]
        return Query(wanted, index.rows.image_ids[row] if batch.other_images else None)

    def ranked(best: Best) -> tuple[np.ndarray, np.ndarray]:
        places = best.ranked()[: search.k]
        return best.rows[places], best.distances[places]

    found = search_each(index, search, len(queries), query_at, ranked)
    rows, distances = map(np.concatenate, zip((np.empty(0, np.int64), np.empty(0)), *found, strict=True))
    return index, index.rows.ids[queries].repeat([len(own) for own, _ in found]), rows, distances
