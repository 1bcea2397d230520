"""Reading the arguments of `similar_regions`, its batch form, and `similar_images`."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..db.statements import literal
from ..errors import ArgumentError
from ..index.session import Session
from ..udfs.cues import MEANING
from ..udfs.cues.graph import Graph
from ..udfs.cues.place import CENTROID
from ..udfs.tables import IMAGES, REGIONS, Table
from .arguments import amount, condition, whole_number
from .request import Batch, Example, Marks, Search, Terms
from .sql import Conditions, marked_sql
from .terms import Weights, image_terms, mean_of, region_terms
from .words import class_terms, of_scene, scene_share, scene_terms


def _per_image(value: int | None) -> int | None:
    return None if value is None else whole_number("per_image", value, 1)


def _query(examples: Sequence[Example]) -> Sequence[Example]:
    """Words and colours, or else the first example. The others are results that were marked right."""
    return [each for each in examples if not each.is_picture] or examples[:1]


def _weights_of(example: Example, everything: Sequence[Example], chosen: Weights) -> Weights:
    """Beside regions or images, words and colours leave the weights to those."""
    return chosen if example.is_picture or not any(each.is_picture for each in everything) else {}


def _marks(
    session: Session,
    table: Table,
    query: Terms,
    examples: Sequence[Example],
    unliked: Sequence[Example],
    terms_of: Callable[[Example], Terms],
    chosen: Weights,
) -> Marks | None:
    right = [each for each in examples if each.is_picture] if len(examples) > 1 else []
    if not right and not unliked:
        return None
    from .marks import GAIN, GAIN_AMONG_EXAMPLES, Feedback, fitted

    pictures = [terms_of(each) for each in (*right, *unliked) if each.is_picture]
    unwanted = [terms_of(each) for each in unliked if not each.is_picture]
    # Marks are compared alike, and must not hide the rows that have no embedding if the query finds those.
    needing = pictures + [query] * bool(session.embedded and session.embedded.missing)
    if not chosen.get(MEANING.name) and not all(any(term.cue.needs_model for term in terms) for terms in needing):
        pictures = [tuple(term for term in terms if not term.cue.needs_model) or terms for terms in pictures]
    gain = GAIN_AMONG_EXAMPLES if len(right) == len(examples) else GAIN
    return fitted(session, Feedback(query, pictures[: len(right)], pictures[len(right) :], unwanted, gain, table))


def _filtered(session: Session, search: Search, conditions: list[str]) -> Search:
    if not conditions:
        return search
    test = Conditions(search.table, conditions, marked_sql(search, session.layout), search.table.is_within_images)
    return replace(search, filter=test)


def region_search(
    session: Session,
    table: Table,
    examples: Sequence[Example],
    unliked: Sequence[Example],
    k: int,
    conditions: list[str],
    per_image: int | None,
    most: Weights,
    chosen: Weights,
) -> Search:
    """Of regions or of objects. `most` holds the thresholds on area and position."""
    everything = [*examples, *unliked]

    def terms_of(example: Example, company: Sequence[Example]) -> Terms:
        # Where a box was drawn says little about where its like should be, and a thing is the same wherever it stands.
        by_look = table != REGIONS or any(each.is_picture and not isinstance(each.value, int) for each in company)
        return region_terms(session, example, _weights_of(example, everything, chosen), by_look)

    terms = mean_of(_query(examples), lambda each: terms_of(each, [each]))
    example, conditions = _query(examples)[0], list(conditions)
    differences = {
        "max_area_diff": f"abs({table}.area - {example.column('area')})",
        "max_centroid_dist": CENTROID.distance_sql(f"{table}.{{}}".format, example.column),
    }
    for name, threshold in most.items():
        if threshold is not None:
            conditions.append(f"{differences[name]} <= {literal(amount(name, threshold))}")
            if example.row_sql is None:
                raise ArgumentError(f"a palette has no area or position, nor has a phrase, so it takes no {name}")
    marks = _marks(session, table, terms, examples, unliked, lambda each: terms_of(each, everything), chosen)
    terms += class_terms(session, terms) if table != REGIONS else ()
    search = Search(table, terms, whole_number("k", k), per_image=_per_image(per_image), marks=marks)
    return _filtered(session, search, conditions)


def batch(
    session: Session,
    ids: Iterable[int] | None,
    k: int,
    max_distance: float | None,
    other_images: bool,
    where: Any,
    per_image: int | None,
    chosen: Weights,
) -> Batch:
    search = Search(
        REGIONS,
        region_terms(session, Example(0, "q", is_each=True), chosen, by_look=False),
        whole_number("k", k, 1),
        math.inf if max_distance is None else amount("max_distance", max_distance),
        Conditions(REGIONS, conditions, with_images=True) if (conditions := condition(where)) else None,
        _per_image(per_image),
    )
    return Batch(None if ids is None else [whole_number("a region id", each) for each in ids], search, other_images)


@dataclass(frozen=True)
class _Shortlist(Conditions):
    """The images that another search finds."""

    first: Search | None = None

    @property
    def is_costly(self) -> bool:
        return False

    def passing(self, session: Session, among: np.ndarray | None, most: int | None = None) -> np.ndarray:
        from .run import nearest

        assert self.first
        hits = nearest(session, self.first)
        return hits.ids[hits.best.ranked()[: self.first.k]]


def image_search(
    session: Session,
    examples: Sequence[Example],
    unliked: Sequence[Example],
    k: int,
    where: str | None,
    candidates: int | None,
    chosen: Weights,
) -> Search:
    def terms_of(example: Example) -> Terms:
        return image_terms(session, example, _weights_of(example, [*examples, *unliked], chosen))

    terms, conditions = mean_of(_query(examples), terms_of), condition(where)
    if candidates is not None and not any(isinstance(term.cue, Graph) for term in terms):
        raise ArgumentError("only an image has a layout, so this search takes no candidates")
    # Words find what they name in an image's best region or object. Beside colours, they are compared with the whole alone.
    if all(term.cue is MEANING for term in terms):
        own = tuple(term._replace(weight=term.weight * (1 - scene_share(term.example))) for term in terms)
        everything = own + scene_terms(own) + class_terms(session, own)
        search = Search(session.contents.parts, everything, whole_number("k", k), per_image=1, as_images=True)
    else:
        search = Search(IMAGES, terms := tuple(map(of_scene, terms)), whole_number("k", k))
    marks = _marks(
        session, search.table, terms, examples, unliked, lambda each: tuple(map(of_scene, terms_of(each))), chosen
    )
    search = _filtered(session, replace(search, marks=marks), conditions)
    if candidates is None:
        return search
    appearance = tuple(
        term._replace(cue=Graph(term.cue.weights._replace(layout=0.0))) if isinstance(term.cue, Graph) else term
        for term in search.terms
    )
    first = replace(search, terms=appearance, k=whole_number("candidates", candidates, 1))
    rows = f"SELECT image_id FROM images{''.join(f' WHERE {each}' for each in conditions)}"
    order = f"ORDER BY {marked_sql(first, session.layout)}, image_id LIMIT {first.k}"
    return replace(search, filter=_Shortlist(IMAGES, [f"image_id IN (\n  {rows}\n  {order}\n)"], first=first))
