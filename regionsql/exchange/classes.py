"""What a query says of each row's regions and objects: their class, or else one measurement."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from ..db.statements import identifier
from ..db.types import INTEGERS
from ..errors import ArgumentError
from ..format.layout import Layout
from ..storage.named_rows import KEYS, SCORES, by_row, look_up
from .columns import our_columns
from .tabular import is_nested

_NUMBERS = (*INTEGERS, "float", "double", "decimal")
_CLASS_COLUMNS = ("class", "tag", "subject")
# The class of a region that has none, and of an object.
UNNAMED = ("region", "object")
# As a number prints, also one that pandas has made a float. "007" is a name.
WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.0+)?")


class Values(NamedTuple):
    """Each row's regions, and its value as text. `column` and `kind` are the name and the SQL type that it had."""

    rows: list[tuple[list[int], str]]
    column: str = "class"
    kind: DuckDBPyType = VARCHAR
    # For each row, if the query gives a confidence or a score.
    scores: list[float | None] | None = None
    # Those of the rows that have neither a region nor a class, as an outer join gives.
    bare_images: Collection[int] = ()


class _Table(NamedTuple):
    """Some columns of the rows that have regions, as text, by their names in lower case. Empty ones are left out."""

    groups: Sequence[list[int]]
    filled: dict[str, Sequence[str | None]]
    kinds: dict[str, DuckDBPyType]
    scores: list[float | None] | None
    bare_images: Collection[int]

    def values(self, name: str) -> Values:
        kept = [(place, value) for place, value in enumerate(self.filled[name]) if value is not None]
        scores = self.scores and [self.scores[place] for place, _ in kept]
        rows = [(self.groups[place], value) for place, value in kept]
        return Values(rows, name, self.kinds[name], scores, self.bare_images)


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
    if table.groups and not table.filled and own and names.isdisjoint(_CLASS_COLUMNS):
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
    every = by_row(rows, image, f"{score or 'NULL'}::DOUBLE", *(f"{identifier(name)}::VARCHAR" for name in kinds))
    found = [row for row in every if row[0]]
    columns: dict[str, Any] = {name.lower(): [row[place] for row in found] for place, name in enumerate(kinds, 3)}
    return _Table(
        groups=[row[0] for row in found],
        filled={name: values for name, values in columns.items() if values.count(None) < len(values)},
        kinds={name.lower(): kind for name, kind in kinds.items()},
        scores=[row[2] for row in found] if score else None,
        bare_images={row[1] for row in every if not row[0] and row[1] is not None and not any(row[3:])},
    )


def _classes(connection: DuckDBPyConnection, table: _Table) -> Values:
    """Among classes that the query itself gives, NULL leaves a row out. A region that merely has none stored stays."""
    layout, given = Layout.of(connection), [name for name in _CLASS_COLUMNS if name in table.filled]
    firsts = [ids[0] for ids in table.groups]
    names = f"{layout.column('class')}, {layout.column('subject')}"
    of_regions, of_objects = (f"[{names}, '{unnamed}']" for unnamed in UNNAMED)
    found = dict(look_up(connection, of_regions, set(firsts), of_objects))
    stored = {name: [found[each][place] for each in firsts] for place, name in enumerate(("class", "subject"))}
    if given and table.filled[given[0]] != stored.get(given[0]):
        return table.values(given[0])
    choices = zip(*(table.filled[name] for name in given), stored["class"], strict=True)
    rows = [(ids, next(filter(None, own), found[ids[0]][2])) for ids, own in zip(table.groups, choices, strict=True)]
    return Values(rows, scores=table.scores, bare_images=table.bare_images)


def numbered(values: Values) -> dict[str, int]:
    """Whole numbers keep their values, as text too, and false and true are 0 and 1. Names count from 1, in their order."""
    names = sorted({name for _, name in values.rows})
    if values.kind.id == "boolean":
        return {name: int(name == "true") for name in names}
    own = {int(found[1]): name for name in names if (found := WHOLE_NUMBER.fullmatch(name))}
    return {name: number for number, name in (sorted(own.items()) if len(own) == len(names) else enumerate(names, 1))}
