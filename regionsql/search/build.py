"""Reading the arguments of `similar_regions`, its batch form, and `similar_images`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ArgumentError
from ..index.session import Session
from ..storage.statements import literal
from ..udfs.compare.weights import DEFAULT_GRAPH_WEIGHTS, GraphTerms
from ..udfs.cues import COLOR, REGION_CUES, SCENE_COLOR, default_weights
from ..udfs.cues.graph import Graph
from ..udfs.cues.place import CENTROID
from .arguments import amount, chosen_weights, condition, whole_number
from .request import Batch, Example, Search, Term
from .sql import Conditions, distance_sql

Weights = Mapping[str, float | None]


def _refuse_all_but_color(weights: Weights) -> None:
    if unusable := [name for name, weight in weights.items() if weight and name != COLOR.name]:
        raise ArgumentError(f"a palette has only colours, so it takes no {unusable[0]} weight")


def region_terms(example: Example, chosen: Weights, by_look: bool) -> tuple[Term, ...]:
    """`by_look` leaves out, unless they are chosen, the cues that say where a region lies."""
    if example.row_sql is None:
        _refuse_all_but_color(chosen_weights(dict.fromkeys(default_weights(), 0.0) | {COLOR.name: 1.0}, chosen))
        return (Term(COLOR, 1.0, example),)
    weights = chosen_weights({cue.name: cue.weight * (cue.is_look or not by_look) for cue in REGION_CUES}, chosen)
    return tuple(Term(cue, weights[cue.name], example) for cue in REGION_CUES if weights[cue.name])


def _per_image(value: int | None) -> int | None:
    return None if value is None else whole_number("per_image", value, 1)


def region_search(
    session: Session, example: Example, k: int, where: str | None, per_image: int | None, most: Weights, chosen: Weights
) -> Search:
    """`most` holds the thresholds on area and position."""
    # Where a box was drawn says little about where its like should be.
    terms, conditions = region_terms(example, chosen, by_look=not isinstance(example.value, int)), condition(where)
    differences = {
        "max_area_diff": f"abs(regions.area - {example.column('area')})",
        "max_centroid_dist": CENTROID.distance_sql("regions.{}".format, example.column),
    }
    for name, threshold in most.items():
        if threshold is not None:
            conditions.append(f"{differences[name]} <= {literal(amount(name, threshold))}")
            if example.row_sql is None:
                raise ArgumentError(f"a palette has no area or position, so it takes no {name}")
    test = (
        Conditions("regions", conditions, distance_sql(terms, "regions", session.layout), True) if conditions else None
    )
    return Search("regions", terms, whole_number("k", k), filter=test, per_image=_per_image(per_image))


def batch(
    ids: Iterable[int] | None,
    k: int,
    max_distance: float | None,
    other_images: bool,
    where: str | None,
    per_image: int | None,
    chosen: Weights,
) -> Batch:
    search = Search(
        "regions",
        region_terms(Example(0, "q"), chosen, by_look=False),
        whole_number("k", k, 1),
        math.inf if max_distance is None else amount("max_distance", max_distance),
        Conditions("regions", conditions, with_images=True) if (conditions := condition(where)) else None,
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
    session: Session, example: Example, k: int, where: str | None, candidates: int | None, chosen: Weights
) -> Search:
    if "scene_adcs" in example.column_sql:
        _refuse_all_but_color({**chosen, "candidates": candidates})
        term = Term(SCENE_COLOR, 1.0, example)
    else:
        term = Term(Graph(GraphTerms(**chosen_weights(DEFAULT_GRAPH_WEIGHTS._asdict(), chosen))), 1.0, example)
    conditions, distance = condition(where), distance_sql([term], "images", session.layout)
    test = Conditions("images", conditions, distance) if conditions else None
    search = Search("images", (term,), whole_number("k", k), filter=test)
    if candidates is None or not isinstance(term.cue, Graph):
        return search
    appearance = (term._replace(cue=Graph(term.cue.weights._replace(layout=0.0))),)
    first = replace(search, terms=appearance, k=whole_number("candidates", candidates, 1))
    rows = f"SELECT image_id FROM images{''.join(f' WHERE {each}' for each in conditions)}"
    order = f"ORDER BY {distance_sql(appearance, 'images', session.layout)}, image_id LIMIT {first.k}"
    return replace(search, filter=_Shortlist("images", [f"image_id IN (\n  {rows}\n  {order}\n)"], first=first))
