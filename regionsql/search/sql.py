"""A request as SQL that the user can print and paste. It is also how a full scan runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np

from ..db.statements import among as ids_among
from ..db.statements import literal
from ..db.tokens import named_in, pieces
from ..format.additions import added_columns
from ..format.layout import Layout
from ..index.session import Session
from ..udfs.cues import REGION_CUES
from ..udfs.functions import SAME_LAYER
from ..udfs.tables import IMAGES, REGIONS, Table
from .request import Batch, Composition, Filter, Marks, Search, Slot, Term

# A composition's distances are rounded to so many decimals, so that their sums are exact and ties break alike.
DECIMALS = 9


@dataclass(frozen=True)
class Conditions:
    """The API's filter: SQL conditions on a table's rows, and on their images. They may name `distance`."""

    table: Table
    sql: list[str]
    distance: str | None = None
    with_images: bool = False

    @property
    def is_costly(self) -> bool:
        return any(name == "distance" or name.endswith("_dist") for name in named_in(" ".join(self.sql)))

    def passing(self, session: Session, among: np.ndarray | None, most: int | None = None) -> np.ndarray:
        source = self.table.source if among is None else f"{session.layout.only(self.table, among)} AS {self.table}"
        source += " JOIN images USING (image_id)" * self.with_images
        distance = f", {self.distance} AS distance" if self.distance and self.is_costly else ""
        rows = f"SELECT {self.table}.{self.table.key} AS _rq_id{distance} FROM {source}{_where(self.sql)}"
        return session.table(f"SELECT _rq_id FROM ({rows}\n) LIMIT {most or 'ALL'}")[0].to_numpy()


def _conditions(found: Filter | None) -> list[str]:
    return found.sql if isinstance(found, Conditions) else []


def _where(conditions: list[str], indent: str = "") -> str:
    return f"\n{indent}WHERE " + f"\n{indent}  AND ".join(conditions) if conditions else ""


def _times(weight: float, distance: str) -> str:
    return distance if weight == 1 else f"{literal(weight)} * {distance}"


def distance_sql(terms: Sequence[Term], row: Table | str, layout: Layout) -> str:
    """From a row. A term on its image reads a row named images."""

    def column(name: str) -> str:
        if name in added_columns():
            return layout.column(name, row if added_columns()[name].table == REGIONS.name else None)
        return f"{row}._rq_score" if name == "score" and isinstance(row, Table) and row.is_joint else f"{row}.{name}"

    parts = []
    for example, own in ((example, list(own)) for example, own in groupby(terms, lambda term: term.example)):
        if example.row_sql and all(term.cue in REGION_CUES for term in own):
            weights = {term.cue: term.weight for term in own}
            changed = (
                cue for cue in REGION_CUES if weights.get(cue, 0.0) != cue.weight and cue.name not in example.lacks
            )
            named = "".join(f", {cue.name} := {literal(weights.get(cue, 0.0))}" for cue in changed)
            parts.append(_times(example.factor, f"region_dist({row}, {example.row_sql}{named})"))
        else:
            parts += [
                _times(weight * example.factor, cue.distance_sql(column, example.column)) for cue, weight, _ in own
            ]
    sql = "\n    + ".join(parts)
    theirs = layout.renamed & {"meaning_dist", "shows"}
    return "".join(layout.name(each) if each in theirs else each for each in pieces(sql)) if theirs else sql


def marks_sql(marks: Marks, layout: Layout) -> str:
    total = "\n      + ".join(mark.sql(distance_sql(mark.terms, marks.table, layout)) for mark in marks.each)
    if marks.floor is not None:
        total = f"greatest({literal(marks.floor)},\n      {total})"
    for sign, ids in (("-", marks.right), ("+", marks.wrong)):
        if ids:
            is_marked = f"{marks.table}.{marks.table.key} IN ({literal(ids)[1:-1]})"
            total += f"\n    {sign} if({is_marked}, {literal(marks.step)}, 0)"
    return total


def marked_sql(search: Search, layout: Layout) -> str:
    """A search's whole distance."""
    distance = distance_sql(search.terms, search.table, layout)
    return f"{distance}\n    + {marks_sql(search.marks, layout)}" if search.marks else distance


def _embedded(terms: Sequence[Term], layout: Layout, row: Table | str) -> list[str]:
    """Conditions that keep out the rows whose distance would be NULL."""
    cues = dict.fromkeys(term.cue for term in terms if term.cue.needs_model)
    return [f"{IMAGES if cue.table == IMAGES else row}.{layout.name(cue.columns[0])}.model IS NOT NULL" for cue in cues]


def _rank(partition: str, distance: str, key: str, most: int) -> str:
    """The distance is spelt out, since a user's column of that name would come before an alias."""
    return f"row_number() OVER (PARTITION BY {partition} ORDER BY {distance}, {key}) <= {most}"


def search_sql(search: Search, layout: Layout) -> str:
    distance, key = marked_sql(search, layout), f"{search.table}.region_id"
    where = _where(_conditions(search.filter) + _embedded(search.all_terms, layout, search.table))
    if search.table == IMAGES:
        return f"SELECT image_id, path, {distance} AS distance\nFROM images{where}\nORDER BY distance, image_id LIMIT {search.k}"
    qualify = f"\nQUALIFY {_rank('image_id', distance, key, search.per_image)}" if search.per_image else ""
    return (
        f"SELECT {'' if search.as_images else f'{key}, '}image_id, images.path,\n  {distance} AS distance\n"
        f"FROM {search.table.source} JOIN images USING (image_id){where}{qualify}\n"
        f"ORDER BY distance, {key} LIMIT {search.k}"
    )


def batch_sql(batch: Batch, layout: Layout) -> str:
    search, distance = batch.search, distance_sql(batch.search.terms, "r", layout)
    conditions = [] if batch.ids is None else [ids_among("q.region_id", batch.ids)]
    conditions += ["r.image_id != q.image_id"] if batch.other_images else []
    conditions += [] if search.radius == math.inf else [f"{distance} <= {literal(search.radius)}"]
    conditions += _embedded(search.terms, layout, "q") + _embedded(search.terms, layout, "r")
    if own := _conditions(search.filter):
        conditions.append(
            f"r.region_id IN (SELECT regions.region_id FROM regions JOIN images USING (image_id){_where(own, '  ')})"
        )
    pairs = (
        "SELECT q.region_id AS query_id, r.region_id, r.image_id, images.path,\n"
        f"  {distance} AS distance\n"
        f"FROM regions q, regions r JOIN images ON images.image_id = r.image_id{_where(conditions)}"
    )
    if search.per_image:
        pairs += f"\nQUALIFY {_rank('q.region_id, r.image_id', distance, 'r.region_id', search.per_image)}"
    nearest = _rank("query_id", "distance", "region_id", search.k or 0)
    return f"FROM (\n{pairs}\n)\nQUALIFY {nearest}\nORDER BY query_id, distance, region_id"


def _slot_rows(slot: Slot, layout: Layout) -> str:
    conditions = _conditions(slot.filter) + _embedded(slot.look + slot.extra, layout, slot.table)
    if slot.within < math.inf:
        conditions = [*conditions, f"{distance_sql(slot.look, slot.table, layout)} <= {literal(slot.within)}"]
    source = slot.table.source
    if any(term.cue.table == IMAGES for term in slot.extra):
        source += f"\n  JOIN (SELECT image_id, {layout.name('scene_meaning')} FROM images) AS images USING (image_id)"
    return f"FROM {source}{_where(conditions, '  ')}"


def _link(kind: str, a: str, b: str) -> str:
    return f"{a}._rq_layer IS NOT DISTINCT FROM {b}._rq_layer" if kind == SAME_LAYER else f"{kind}({a}, {b})"


def composition_sql(composition: Composition, layout: Layout) -> str:
    # The user's names stay out of the SQL.
    wanted = [f"r{number}" for number in range(1, len(composition.wanted) + 1)]
    absent = [f"absent{number}" for number in range(1, len(composition.absent) + 1)]
    names, steps = wanted + absent, []
    links = [({names[a], names[b]}, _link(kind, names[a], names[b])) for a, kind, b in composition.relations]
    for name, slot in zip(wanted, composition.wanted, strict=True):
        distance = f"({distance_sql(slot.look + slot.extra, slot.table, layout)})::DECIMAL(18, {DECIMALS})"
        rows = f"SELECT {distance} AS distance, *\n  {_slot_rows(slot, layout)}"
        if not any(name in ends for ends, _ in links):
            # The others can take only so many of its best, so the rest are never needed.
            rows += f"\n  QUALIFY {_rank('image_id', distance, 'region_id', len(wanted))}"
        steps.append(f"{name} AS (\n  {rows}\n)")
    conditions = [f"{a}.region_id != {b}.region_id" for a, b in combinations(wanted, 2)]
    conditions += [link for ends, link in links if ends.isdisjoint(absent)]
    for name, slot in zip(absent, composition.absent, strict=True):
        steps.append(f"{name} AS (\n  {_slot_rows(slot, layout)}\n)")
        own = " AND ".join([f"{name}.image_id = r1.image_id", *(link for ends, link in links if name in ends)])
        conditions.append(f"NOT EXISTS (FROM {name} WHERE {own})")
    joins = "".join(f" JOIN {name} USING (image_id)" for name in wanted[1:])
    total, ids = " + ".join(f"{name}.distance" for name in wanted), ", ".join(f"{name}.region_id" for name in wanted)
    steps.append(
        f"matches AS (\n  SELECT image_id, min({{total: {total}, ids: [{ids}]}}) AS best\n"
        f"  FROM r1{joins}{_where(conditions, '  ')}\n  GROUP BY image_id\n)"
    )
    return (
        "WITH " + ",\n".join(steps) + "\n"
        f"SELECT image_id, path, matches.best.ids AS region_ids, matches.best.total::DOUBLE / {len(wanted)} AS distance\n"
        f"FROM matches JOIN images USING (image_id){_where(_conditions(composition.filter))}\n"
        f"ORDER BY distance, image_id LIMIT {composition.k}"
    )
