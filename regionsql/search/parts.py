"""Reading the arguments of `compose`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from ..db.ids import only
from ..db.statements import literal, scalar
from ..errors import ArgumentError
from ..index.session import Session
from ..udfs.cues.family import FAMILY
from ..udfs.cues.meaning import SHOWS
from ..udfs.cues.named import NAMED
from ..udfs.cues.place import CENTROID, SIZE
from ..udfs.functions import RELATIONS, SAME_LAYER
from ..udfs.image_calls import checked_box
from ..udfs.tables import IMAGES, REGIONS
from ..udfs.values import BASIC_COLORS
from .arguments import amount, condition, whole_number
from .examples import color_facts, region_examples, several
from .request import Composition, Example, Relation, Slot, Term
from .sql import Conditions
from .terms import mean_of, region_terms
from .words import COUNTING_GAIN, class_terms, named_terms, plain_words, scene_terms, singulars

MAX_WANTED = 6
MAX_ABSENT = 20
# How near an absent region's like must be to rule an image out, for each unit of weight.
ABSENT_WITHIN = 0.4
LOOKALIKE_WITHIN = 0.2
# The score from which an object's class rules its image out.
_SURE_ENOUGH = 0.5
# Shares are whole ten-thousandths, so a region within this of a family is more than half of it.
_OVER_HALF = 0.49995
# What it costs a region to be of another family than the colour asked for, and to be e times too large or small.
FAMILY_WEIGHT = 0.5
SIZE_WEIGHT = 0.3


@dataclass(frozen=True)
class Part:
    """One region or object of a composition.

    `query` and `box` are as in `similar_regions`; a region is compared by its look alone.
    `at` is the box of the frame where it should be. `within` is the largest distance that counts.
    `where` is an SQL condition on its row, which goes by the name `regions`, or rows that name the regions that it may be.
    """

    query: Any
    box: Sequence[float] | None = None
    at: Sequence[float] | None = None
    within: float | None = None
    where: Any = None


def _one_color(query: Any, example: Example) -> str | None:
    colors = [query] if isinstance(query, str) else query
    is_one = "adcs" in example.column_sql and len(colors) == 1
    return next(iter(colors)) if is_one else None


def _stands_for_family(color: str, rgb: list[float]) -> bool:
    """All but the name of a particular shade that photos really have, such as navy or tan."""
    is_name = color.strip().replace(" ", "").isalpha()
    return not is_name or color.strip().lower() in BASIC_COLORS or (max(rgb) > 0.9 and min(rgb) < 0.1)


def _slot(session: Session, part: Any, absent: bool) -> Slot:
    part = part if isinstance(part, Part) else Part(part)
    examples = region_examples(session, part.query, part.box)
    look = mean_of(examples, lambda each: region_terms(session, each, {}, by_look=True), has_company=not absent)
    example, extra, conditions = examples[0], [], condition(part.where)
    within = math.inf if part.within is None else amount("within", part.within)
    if len(examples) > 1 and absent and part.within is None:
        raise ArgumentError("an absent part with several examples needs a within")
    if len(examples) == 1 and example.words:
        within *= look[0].example.factor  # It is given as a meaning_dist.
        if absent and part.within is None:
            look, within = (Term(SHOWS, 1.0, example), *named_terms(session, example, -1 / _SURE_ENOUGH)), 0.0
    for query, each in zip(several(part.query), examples, strict=True):
        if color := _one_color(query, each):
            term, rgb = color_facts(session, color)
            family = Example({"term": term}, column_sql={"term": literal(term)})
            extra.append(Term(FAMILY, FAMILY_WEIGHT, family))
            if absent and part.within is None and _stands_for_family(color, rgb):
                look, within = (Term(FAMILY, 1.0, family),), _OVER_HALF
    if absent and within == math.inf:
        within = round(LOOKALIKE_WITHIN * sum(each.weight for each in look), 6) if example.row_sql else ABSENT_WITHIN
    if part.at is not None:
        xmin, ymin, xmax, ymax = checked_box(part.at)
        place = {"cx": (xmin + xmax) / 2, "cy": (ymin + ymax) / 2, "area": (xmax - xmin) * (ymax - ymin)}
        place = {name: round(value, 6) for name, value in place.items()}
        box = Example(place, column_sql={name: literal(value) for name, value in place.items()})
        extra += [Term(CENTROID, CENTROID.weight, box), Term(SIZE, SIZE_WEIGHT, box)]
        conditions += [f"cx BETWEEN {xmin:g} AND {xmax:g}", f"cy BETWEEN {ymin:g} AND {ymax:g}"] if absent else []
    # Colours are of regions. Words, and things that are given by id, may be found in either table.
    table = session.contents.parts if any(each.words or _is_object(session, each) for each in examples) else REGIONS
    extra += [*scene_terms(look), *class_terms(session, look)]
    return Slot(
        look, () if absent else tuple(extra), within, Conditions(table, conditions) if conditions else None, table
    )


def _is_object(session: Session, example: Example) -> bool:
    if not (isinstance(example.value, int) and session.contents.parts.is_joint):
        return False
    return bool(scalar(session.connection, f"SELECT count(*) FROM {only(session.contents.objects, [example.value])}"))


def _same_kinds(wanted: Sequence[Slot]) -> list[Relation]:
    """One horse may be a region and an object in several layers. Two horses are two rows of one layer."""
    kinds = [
        singulars(words[-1])
        if (words := plain_words(slot.look[0].example.words or ""))
        else {slot.look[0].example.row_sql}
        for slot in wanted
    ]
    pairs = combinations((place for place, slot in enumerate(wanted) if slot.table.is_joint), 2)
    return [Relation(a, SAME_LAYER, b) for a, b in pairs if kinds[a] & kinds[b] - {None}]


def _named(parts: Any, first: int, argument: str) -> dict[str, Any]:
    if isinstance(parts, Mapping):
        return {str(name): part for name, part in parts.items()}
    if not isinstance(parts, list | tuple):
        raise ArgumentError(f"{argument} must be a list or a dict of regions, not {parts!r:.60}")
    return {str(number): part for number, part in enumerate(parts, first)}


def _relation(relation: Any, names: list[str]) -> Relation:
    """From "sky above field" or ("sky", "above", "field")."""
    words = relation.split() if isinstance(relation, str) else relation
    if not isinstance(words, list | tuple) or len(words) < 3:
        raise ArgumentError(f"a relation reads 'sky above field', not {relation!r}")
    a, *middle, b = map(str, words)
    kind = "_".join(middle).replace(" ", "_").replace("-", "_").lower()
    if kind not in RELATIONS:
        raise ArgumentError(f"unknown relation {kind!r}: choose from {', '.join(RELATIONS)}")
    for name in (a, b):
        if name not in names:
            raise ArgumentError(f"no region is named {name!r}: the names are {', '.join(names)}")
    if a == b:
        raise ArgumentError(f"a relation needs two different regions, and has {a!r} twice")
    return Relation(names.index(a), kind, names.index(b))


def composition(session: Session, want: Any, without: Any, relations: Any, k: int, where: Any) -> Composition:
    present = _named(want, 1, "want")
    lacking = _named(without, len(present) + 1, "without")
    if not 1 <= len(present) <= MAX_WANTED or len(lacking) > MAX_ABSENT:
        raise ArgumentError(f"want takes 1 to {MAX_WANTED} regions, and without at most {MAX_ABSENT}")
    if both := present.keys() & lacking.keys():
        raise ArgumentError(f"the name {both.pop()!r} is in both want and without")
    links = [
        _relation(each, [*present, *lacking]) for each in ([relations] if isinstance(relations, str) else relations)
    ]
    if any(min(a, b) >= len(present) for a, _, b in links):
        raise ArgumentError("a relation cannot join two absent regions")
    wanted = [_slot(session, part, False) for part in present.values()]
    same_kinds = _same_kinds(wanted)
    for place in {end for a, _, b in same_kinds for end in (a, b)}:
        slot = wanted[place]
        wanted[place] = slot._replace(
            extra=(
                *(term for term in slot.extra if term.cue is not NAMED),
                *class_terms(session, slot.look, COUNTING_GAIN),
            )
        )
    return Composition(
        tuple(wanted),
        tuple(_slot(session, part, True) for part in lacking.values()),
        (*links, *same_kinds),
        whole_number("k", k),
        Conditions(IMAGES, conditions) if (conditions := condition(where, images_of=session.connection)) else None,
    )
