"""Images that hold some regions and lack others, in given relations: compiled to one query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, Self

from ..errors import ArgumentError
from ..storage.statements import literal
from ..udfs.compare.weights import AREA_SCALE
from ..udfs.functions import RELATIONS
from ..udfs.image_calls import checked_box
from ..udfs.values import BASIC_COLORS
from .arguments import amount, condition, where_clause, whole_number
from .targets import target

# The join tries every assignment of an image's regions to the wanted ones.
MAX_WANTED = 6
MAX_ABSENT = 20
# How near an absent region's like must be to rule an image out, for each unit of weight.
ABSENT_WITHIN = 0.4
LOOKALIKE_WITHIN = 0.2


@dataclass(frozen=True)
class Part:
    """One region of a composition.

    `query` and `box` are as in `similar_regions`; a region is compared by colour and texture.
    `at` is the box of the frame where it should be. `within` is the largest distance that counts.
    """

    query: Any
    box: Sequence[float] | None = None
    at: Sequence[float] | None = None
    within: float | None = None


class _Slot(NamedTuple):
    """A part as SQL. `look` and `place` are about the row `alias`."""

    alias: str
    constant: str
    look: str
    place: str
    conditions: list[str]


def _basic_color(query: Any) -> str | None:
    only = query[0] if isinstance(query, list | tuple) and len(query) == 1 else query
    return term if isinstance(only, str) and (term := only.strip().lower()) in BASIC_COLORS else None


def _slot(part: Any, alias: str, absent: bool) -> _Slot:
    part = part if isinstance(part, Part) else Part(part)
    wanted = target(part.query, part.box)
    weights = wanted.defaults._replace(area=0.0, centroid=0.0)
    look, place, conditions = wanted.distance(alias, weights), "", []
    within = None if part.within is None else amount("within", part.within)
    if absent and within is None and (term := _basic_color(part.query)):
        conditions.append(f"color_share({alias}.adcs, '{term}') > 0.5")
    elif absent and within is None:
        within = ABSENT_WITHIN if wanted.only_colors else round(LOOKALIKE_WITHIN * sum(weights), 6)
    if part.at is not None:
        xmin, ymin, xmax, ymax = checked_box(part.at)
        if absent:
            conditions += [f"{alias}.cx BETWEEN {xmin:g} AND {xmax:g}", f"{alias}.cy BETWEEN {ymin:g} AND {ymax:g}"]
        else:
            apart = f"sqrt(({alias}.cx - {(xmin + xmax) / 2:.6g}) ** 2 + ({alias}.cy - {(ymin + ymax) / 2:.6g}) ** 2)"
            size = f"abs({alias}.area - {(xmax - xmin) * (ymax - ymin):.6g})"
            place = f"\n    + 0.4 * {apart} + {0.1 / AREA_SCALE:g} * {size}"
    if within is not None:
        conditions.append(f"{look} <= {literal(within)}")
    return _Slot(alias, wanted.sql, look, place, conditions)


def _named(parts: Any, first: int, argument: str) -> dict[str, Any]:
    if isinstance(parts, Mapping):
        return {str(name): part for name, part in parts.items()}
    if not isinstance(parts, list | tuple):
        raise ArgumentError(f"{argument} must be a list or a dict of regions, not {parts!r:.60}")
    return {str(number): part for number, part in enumerate(parts, first)}


def _relation(relation: Any, slots: Mapping[str, _Slot]) -> tuple[str, str, str]:
    """(alias, function, alias) from "sky above field" or ("sky", "above", "field")."""
    words = (
        relation.split()
        if isinstance(relation, str)
        else list(map(str, relation))
        if isinstance(relation, list | tuple)
        else []
    )
    if len(words) < 3:
        raise ArgumentError(f"a relation reads 'sky above field', not {relation!r}")
    a, b, kind = words[0], words[-1], "_".join(words[1:-1]).replace(" ", "_").replace("-", "_").lower()
    if kind not in RELATIONS:
        raise ArgumentError(f"unknown relation {kind!r}: choose from {', '.join(RELATIONS)}")
    for name in (a, b):
        if name not in slots:
            raise ArgumentError(f"no region is named {name!r}: the names are {', '.join(slots)}")
    if a == b:
        raise ArgumentError(f"a relation needs two different regions, and has {a!r} twice")
    return slots[a].alias, kind, slots[b].alias


@dataclass(frozen=True)
class Composition:
    wanted: list[_Slot]
    absent: list[_Slot]
    relations: list[tuple[str, str, str]]
    k: int
    where: str | None

    @classmethod
    def of(cls, want: Any, without: Any, relations: Any, k: int, where: str | None) -> Self:
        present = _named(want, 1, "want")
        lacking = _named(without, len(present) + 1, "without")
        if not 1 <= len(present) <= MAX_WANTED or len(lacking) > MAX_ABSENT:
            raise ArgumentError(f"want takes 1 to {MAX_WANTED} regions, and without at most {MAX_ABSENT}")
        if both := present.keys() & lacking.keys():
            raise ArgumentError(f"the name {both.pop()!r} is in both want and without")
        # The user's names stay out of the SQL.
        wanted = {name: _slot(part, f"r{n}", False) for n, (name, part) in enumerate(present.items(), 1)}
        absent = {name: _slot(part, f"absent{n}", True) for n, (name, part) in enumerate(lacking.items(), 1)}
        links = [
            _relation(each, wanted | absent) for each in ([relations] if isinstance(relations, str) else relations)
        ]
        if any(a.startswith("absent") and b.startswith("absent") for a, _, b in links):
            raise ArgumentError("a relation cannot join two absent regions")
        return cls([*wanted.values()], [*absent.values()], links, whole_number("k", k), where)

    def constants(self) -> list[str]:
        return [slot.constant for slot in self.wanted + self.absent]

    def _candidates(self, slot: _Slot) -> str:
        rows = f"SELECT *, {slot.look}{slot.place} AS distance\n  FROM regions {slot.alias}"
        rows += where_clause(slot.conditions, "  ")
        if not any(slot.alias in (a, b) for a, _, b in self.relations):
            # The others can take only so many of its best, so the rest are never needed.
            rank = "row_number() OVER (PARTITION BY image_id ORDER BY distance, region_id)"
            rows += f"\n  QUALIFY {rank} <= {len(self.wanted)}"
        return f"{slot.alias} AS (\n  {rows}\n)"

    def _absence(self, slot: _Slot) -> str:
        links = [f"{kind}({a}, {b})" for a, kind, b in self.relations if slot.alias in (a, b)]
        conditions = where_clause([f"{slot.alias}.image_id = r1.image_id", *slot.conditions, *links], "      ")
        return f"NOT EXISTS (\n      FROM regions {slot.alias}{conditions}\n    )"

    def sql(self) -> str:
        aliases = [slot.alias for slot in self.wanted]
        conditions = [
            *(f"{a}.region_id != {b}.region_id" for a, b in combinations(aliases, 2)),
            *(f"{kind}({a}, {b})" for a, kind, b in self.relations if a in aliases and b in aliases),
            *map(self._absence, self.absent),
        ]
        joins = "".join(f" JOIN {alias} USING (image_id)" for alias in aliases[1:])
        mean = f"({' + '.join(f'{alias}.distance' for alias in aliases)}) / {len(aliases)}"
        ids = ", ".join(f"{alias}.region_id" for alias in aliases)
        steps = ",\n".join(map(self._candidates, self.wanted))
        return (
            f"WITH {steps},\nmatches AS (\n"
            f"  SELECT image_id, min({{distance: {mean}, ids: [{ids}]}}) AS best\n"
            f"  FROM r1{joins}{where_clause(conditions, '  ')}\n  GROUP BY image_id\n)\n"
            "SELECT image_id, path, best.ids AS region_ids, best.distance AS distance\n"
            f"FROM matches JOIN images USING (image_id){where_clause(condition(self.where))}\n"
            f"ORDER BY distance, image_id LIMIT {self.k}"
        )
