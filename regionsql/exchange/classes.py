"""What a query says of each row's regions and objects: their class, or else one measurement."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from ..db.statements import identifier
from ..db.types import INTEGERS
from ..errors import ArgumentError
from ..format.layout import Layout
from ..storage.named_rows import KEYS, SCORES, columns_of, region_ids
from .columns import our_columns
from .tabular import is_nested

_NUMBERS = (*INTEGERS, "float", "double", "decimal")
_CLASS_COLUMNS = ("class", "tag", "subject")
# The class of a region that has none, and of an object.
UNNAMED = ("region", "object")
# As a number prints, also one that pandas has made a float. "007" is a name.
WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.0+)?")


@dataclass(frozen=True)
class Values:
    """Each row's list of regions, and its value as text. `column` and `kind` are the name and the SQL type that it had."""

    groups: pa.ChunkedArray
    texts: pa.ChunkedArray
    column: str = "class"
    kind: DuckDBPyType = field(default_factory=lambda: VARCHAR)
    # For each row, if the query gives a confidence or a score.
    given_scores: pa.ChunkedArray | None = None
    # Those of the rows that have neither a region nor a class, as an outer join gives.
    bare_images: Collection[int] = ()

    @cached_property
    def rows(self) -> list[tuple[list[int], str]]:
        return list(zip(self.groups.to_pylist(), self.texts.to_pylist(), strict=True))

    @cached_property
    def scores(self) -> list[float | None] | None:
        return None if self.given_scores is None else self.given_scores.to_pylist()


class _Table(NamedTuple):
    """Some columns of the rows that have regions, as text, by their names in lower case. Empty ones are left out."""

    groups: pa.ChunkedArray
    filled: dict[str, pa.ChunkedArray]
    kinds: dict[str, DuckDBPyType]
    scores: pa.ChunkedArray | None
    bare_images: Collection[int]

    def values(self, name: str) -> Values:
        is_kept = self.filled[name].is_valid()
        scores = None if self.scores is None else self.scores.filter(is_kept)
        texts = self.filled[name].filter(is_kept)
        return Values(self.groups.filter(is_kept), texts, name, self.kinds[name], scores, self.bare_images)


def classes(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Values:
    return _classes(connection, _read(rows, _CLASS_COLUMNS))


def classes_or_measurements(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Values:
    """With no class, the one other column that the query gives."""
    names = {name.lower() for name in rows.columns}
    incidental = {*KEYS, "path", *(["area_m2"] if {"region_ids", "outline"} <= names else [])}  # As dissolve adds.
    regions, objects, images = (our_columns(connection, table).keys() for table in ("regions", "objects", "images"))
    for ours in (regions, objects - regions, images):
        if 2 * len(names.intersection(ours)) > len(ours):  # The rows are that table's, as a star gives them.
            incidental.update(ours)
    kinds = {name.lower(): kind for name, kind in zip(rows.columns, rows.types, strict=True)}
    own = [name for name in kinds if name not in (*incidental, *_CLASS_COLUMNS) and kinds[name].id != "blob"]
    others = [name for name in own if not is_nested(kinds[name])]
    table = _read(rows, [*_CLASS_COLUMNS, *others])
    given = [name for name in _CLASS_COLUMNS if name in table.filled]
    measured = [name for name in others if name in table.filled]
    if len(table.groups) and not table.filled and own and names.isdisjoint(_CLASS_COLUMNS):
        cause = "is NULL in every row" if own[0] in others else "has several values, and a pixel holds one: select that"
        raise ArgumentError(f"{own[0]} {cause}")
    if not measured or not incidental.issuperset(given):
        return _classes(connection, table)
    if len(rivals := [*given[:1], *measured]) > 1:
        raise ArgumentError(
            f"a pixel holds one value, and the query gives {', '.join(rivals)}: select only the ids and one of them"
        )
    return table.values(measured[0])


def _read(rows: DuckDBPyRelation, wanted: Collection[str]) -> _Table:
    """In one pass, since a query may give other rows each time."""
    kinds = {name: kind for name, kind in zip(rows.columns, rows.types, strict=True) if name.lower() in wanted}
    numeric = {name.lower() for name, kind in zip(rows.columns, rows.types, strict=True) if kind.id in _NUMBERS}
    score = next((name for name in SCORES if name in numeric), None)
    image = "TRY_CAST(image_id AS BIGINT)" if "image_id" in numeric else "NULL"
    texts = (f"{identifier(name)}::VARCHAR" for name in kinds)
    every = rows.project(", ".join([region_ids(rows), image, f"{score or 'NULL'}::DOUBLE", *texts])).to_arrow_table()
    has_regions = pc.greater(pc.list_value_length(every[0]), 0)
    found, others = every.filter(has_regions), every.filter(pc.invert(has_regions))
    if len(others) and not len(found):
        raise ArgumentError("none of these rows has a region: for those of whole images, join regions by image_id")
    columns = {name.lower(): found[place] for place, name in enumerate(kinds, 3)}
    bare = zip(others[1].to_pylist(), *(each.to_pylist() for each in others.columns[3:]), strict=True)
    return _Table(
        groups=found[0],
        filled={name: values for name, values in columns.items() if values.null_count < len(values)},
        kinds={name.lower(): kind for name, kind in kinds.items()},
        scores=found[2] if score else None,
        bare_images={image_id for image_id, *own in bare if image_id is not None and not any(own)},
    )


def _classes(connection: DuckDBPyConnection, table: _Table) -> Values:
    """Among classes that the query itself gives, NULL leaves a row out. A region that merely has none stored stays."""
    layout, given = Layout.of(connection), [name for name in _CLASS_COLUMNS if name in table.filled]
    names = f"{layout.column('class')}::VARCHAR, {layout.column('subject')}::VARCHAR"
    of_regions, of_objects = (f"{names}, '{unnamed}'" for unnamed in UNNAMED)
    found = columns_of(connection, pc.list_element(table.groups, 0).to_numpy(), of_regions, of_objects)
    stored = {"class": found[0], "subject": found[1]}
    if given and not (given[0] in stored and table.filled[given[0]].equals(stored[given[0]])):
        return table.values(given[0])
    choices = [pc.if_else(pc.equal(each, ""), None, each) for each in (*map(table.filled.get, given), stored["class"])]
    return Values(
        table.groups, pc.coalesce(*choices, found[2]), given_scores=table.scores, bare_images=table.bare_images
    )


def numbered(values: Values) -> dict[str, int]:
    """Whole numbers keep their values, as text too, and false and true are 0 and 1. Names count from 1, in their order."""
    names = sorted(values.texts.unique().to_pylist())
    if values.kind.id == "boolean":
        return {name: int(name == "true") for name in names}
    own = {int(found[1]): name for name in names if (found := WHOLE_NUMBER.fullmatch(name))}
    return {name: number for number, name in (sorted(own.items()) if len(own) == len(names) else enumerate(names, 1))}
