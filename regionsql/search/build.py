"""Reading the arguments of `similar_regions`, its batch form, and `similar_images`."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import ArgumentError
from ..index.session import Session
from ..storage.statements import literal
from ..udfs.cues import MEANING, SCENE_MEANING
from ..udfs.cues.graph import Graph
from ..udfs.cues.place import CENTROID
from .arguments import amount, condition, whole_number
from .request import Batch, Example, Search, Term
from .sql import Conditions, distance_sql
from .terms import Weights, image_terms, mean_of, region_terms


def _per_image(value: int | None) -> int | None:
    return None if value is None else whole_number("per_image", value, 1)


def region_search(
    session: Session,
    examples: Sequence[Example],
    unliked: Sequence[Example],
    k: int,
    where: str | None,
    per_image: int | None,
    most: Weights,
    chosen: Weights,
) -> Search:
    """`most` holds the thresholds on area and position."""
    # Where a box was drawn says little about where its like should be.
    terms = mean_of(
        examples, unliked, lambda each: region_terms(session, each, chosen, not isinstance(each.value, int))
    )
    example, conditions = examples[0], condition(where)
    differences = {
        "max_area_diff": f"abs(regions.area - {example.column('area')})",
        "max_centroid_dist": CENTROID.distance_sql("regions.{}".format, example.column),
    }
    for name, threshold in most.items():
        if threshold is not None:
            conditions.append(f"{differences[name]} <= {literal(amount(name, threshold))}")
            if example.row_sql is None:
                raise ArgumentError(f"a palette has no area or position, nor has a phrase, so it takes no {name}")
            if len(examples) > 1:
                raise ArgumentError(f"{name} needs a single example")
    test = (
        Conditions("regions", conditions, distance_sql(terms, "regions", session.layout), True) if conditions else None
    )
    return Search("regions", terms, whole_number("k", k), filter=test, per_image=_per_image(per_image))


def batch(
    session: Session,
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
        region_terms(session, Example(0, "q"), chosen, by_look=False),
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


def _of_scene(term: Term) -> Term:
    """Beside other examples, words are compared with the whole image."""
    if term.cue is not MEANING or isinstance(words := term.example.value, int):
        return term
    example = Example(
        {"scene_meaning": words["meaning"]},
        None,
        {"scene_meaning": term.example.column("meaning")},
        factor=term.example.factor,
    )
    return Term(SCENE_MEANING, term.weight, example)


def image_search(
    session: Session,
    examples: Sequence[Example],
    unliked: Sequence[Example],
    k: int,
    where: str | None,
    candidates: int | None,
    chosen: Weights,
) -> Search:
    terms, conditions = mean_of(examples, unliked, lambda each: image_terms(session, each, chosen)), condition(where)
    if candidates is not None and not any(isinstance(term.cue, Graph) for term in terms):
        raise ArgumentError("only an image has a layout, so this search takes no candidates")
    if all(term.cue is MEANING for term in terms):
        # Words find more of what they name in an image's best region than in its whole.
        test = Conditions("regions", conditions, distance_sql(terms, "regions", session.layout), True)
        return Search(
            "regions", terms, whole_number("k", k), filter=test if conditions else None, per_image=1, as_images=True
        )
    terms = tuple(map(_of_scene, terms))
    test = Conditions("images", conditions, distance_sql(terms, "images", session.layout))
    search = Search("images", terms, whole_number("k", k), filter=test if conditions else None)
    if candidates is None:
        return search
    appearance = tuple(
        term._replace(cue=Graph(term.cue.weights._replace(layout=0.0))) if isinstance(term.cue, Graph) else term
        for term in terms
    )
    first = replace(search, terms=appearance, k=whole_number("candidates", candidates, 1))
    rows = f"SELECT image_id FROM images{''.join(f' WHERE {each}' for each in conditions)}"
    order = f"ORDER BY {distance_sql(appearance, 'images', session.layout)}, image_id LIMIT {first.k}"
    return replace(search, filter=_Shortlist("images", [f"image_id IN (\n  {rows}\n  {order}\n)"], first=first))
