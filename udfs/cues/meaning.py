"""Meaning: `meaning_dist`, on the embeddings that `embed` stores. A row that has none is infinitely far off."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from .. import arrow
from ..causes import BAD_VECTOR, BAD_WIDTH, CAUSES, TWO_MODELS
from ..errors import ArgumentError
from ..tables import IMAGES
from ..values import ANY_MODEL, MAX_DIMENSIONS, SHOWS_FLOOR, SHOWS_RATIO
from .base import Batch, Columns, Cue

if TYPE_CHECKING:
    from ..compare.principal import Turned

# Fewer rows are read whole in less time than it takes to turn a query.
TURN_FROM = 10_000


class Embeddings(NamedTuple):
    """`squared` holds the squares of the vectors' lengths, and -1 for a row that has none. `turned` bounds them."""

    model: int | None
    vectors: np.ndarray
    squared: np.ndarray
    best: np.ndarray
    turned: "Turned | None" = None


def _given(batch: Batch) -> tuple[np.ndarray, set[int], np.ndarray, np.ndarray]:
    """Which rows have an embedding; and the models, vectors and best cosines of those."""
    models, lists, best = arrow.whole(batch[0]).flatten()
    has = np.asarray(models.is_valid()) & np.asarray(lists.is_valid())
    models, lists, best = (each if has.all() else each.filter(has) for each in (models, lists, best))
    width = len(lists[0]) if len(lists) else 1
    if not 0 < width <= MAX_DIMENSIONS:
        raise ArgumentError(CAUSES[BAD_VECTOR])
    vectors = arrow.matrix(lists, width, CAUSES[TWO_MODELS])
    return has, set(models.unique().to_pylist()), vectors, np.asarray(best.fill_null(0))


class Meaning(Cue):
    name, title, weight, function = "meaning", "meaning", 8.0, "meaning_dist"
    is_optional = needs_model = True
    fields = {"meaning": arrow.MEANING}
    segment_rows = 260_000

    def field_sql(self, row: str, path: str) -> str:
        return f"_rq_meaning_in({row}, 'meaning', 'area')"

    def term_sql(self, a: str, b: str) -> str:
        return f"_rq_meaning_term({a}, {b})"

    def bound_sql(self, a: Columns, b: Columns) -> str:
        return f"_rq_meaning_dist({a('meaning')}, {b('meaning')}, 0) - 1e-9"

    def load(self, batches: Iterable[Batch]) -> Embeddings:
        from ..compare.cosine import squared_lengths

        flags, models, parts, bests = map(list, zip(*map(_given, batches), strict=True))
        tags, widths = set().union(*models), {part.shape[1] for part in parts if len(part)}
        if len(tags) > 1 or len(widths) > 1:
            raise ArgumentError(CAUSES[TWO_MODELS])
        has, done = np.concatenate(flags), 0
        vectors, best = np.zeros((len(has), max(widths, default=0)), np.int8), np.zeros(len(has), np.float32)
        for own in flags:
            if len(part := parts.pop(0)):  # Each is freed as it is copied.
                vectors[done : done + len(own)][own] = part
            done += len(own)
        best[has] = np.concatenate(bests)
        squared = np.where(has, squared_lengths(vectors), -1)
        return Embeddings(max(tags, default=None), vectors, squared, best)

    def readied(self, held: Embeddings, phrases: Callable[[], pa.Array]) -> Embeddings:
        from ..compare.principal import WIDTHS, turn

        if np.count_nonzero(held.squared > 0) < TURN_FROM or (width := held.vectors.shape[1]) not in WIDTHS:
            return held
        words = [each for each in phrases().to_numpy(zero_copy_only=False) if np.shape(each) == (width,)]
        return held._replace(turned=turn(held.vectors, held.squared, np.nan_to_num(np.reshape(words, (-1, width)))))

    def pick(self, held: Embeddings, row: int) -> Embeddings:
        rows = slice(row, row + 1)
        model = held.model if held.squared[row] >= 0 else None
        return Embeddings(model, held.vectors[rows], held.squared[rows], held.best[rows])

    def is_whole(self, held: Embeddings) -> bool:
        return bool(held.squared.min(initial=0) >= 0)

    def score(self, held: Embeddings, rows: np.ndarray, wanted: Embeddings) -> np.ndarray:
        from ..compare.cosine import to_rows

        if not _are_comparable(held, wanted):
            return np.full(len(rows), np.inf)
        return to_rows(held.vectors.ravel(), held.squared, rows, wanted.vectors[0])

    def add_bounds(self, held: Embeddings, wanted: Embeddings, weight: float, start: int, out: np.ndarray) -> None:
        from ..compare import cosine, principal

        if not _are_comparable(held, wanted):
            out[:] = np.inf
        elif held.turned and wanted.squared[0]:
            # The head alone says well how far off a row is at least, but not at most.
            query = principal.prepare(held.turned, wanted.vectors[0], weight < 0)
            principal.add_bounds(held.turned, held.squared, start, query, weight, out)
        else:
            cosine.add_distances(held.vectors.ravel(), held.squared, start, wanted.vectors[0], weight, out)


def _are_comparable(held: Embeddings, wanted: Embeddings) -> bool:
    if held.model is None or wanted.model is None:
        return False
    if wanted.model == ANY_MODEL:
        if held.vectors.shape[1] != wanted.vectors.shape[1]:
            raise ArgumentError(f"{CAUSES[BAD_WIDTH]}: {wanted.vectors.shape[1]}, and they {held.vectors.shape[1]}")
    elif (held.model, held.vectors.shape[1]) != (wanted.model, wanted.vectors.shape[1]):
        raise ArgumentError(CAUSES[TWO_MODELS])
    return True


class SceneMeaning(Meaning):
    name, weight, table = "scene_meaning", 20.0, IMAGES
    fields = {"scene_meaning": arrow.MEANING}


class Shows(Meaning):
    """0 where `shows` holds, and otherwise 1. Compositions use it for what must be absent. It shares the arrays."""

    def distance_sql(self, a: Columns, b: Columns) -> str:
        return f"if(shows(regions, {b('text')}), 0, 1)"

    def score(self, held: Embeddings, rows: np.ndarray, wanted: Embeddings) -> np.ndarray:
        least = np.maximum(SHOWS_FLOOR, SHOWS_RATIO * held.best[rows].astype(float))
        return np.where(1 - super().score(held, rows, wanted) >= least, 0.0, 1.0)

    def add_bounds(self, held: Embeddings, wanted: Embeddings, weight: float, start: int, out: np.ndarray) -> None:
        pass


MEANING, SCENE_MEANING, SHOWS = Meaning(), SceneMeaning(), Shows()
