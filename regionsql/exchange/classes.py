"""What a query says of each row's regions: their class, or else one measurement."""

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from ..db.statements import identifier
from ..errors import ArgumentError
from ..format.layout import Layout
from ..storage.named_rows import KEYS, look_up, with_regions
from .columns import our_columns
from .tabular import is_nested

_CLASS_COLUMNS = ("class", "tag", "subject")
_NO_CLASS = "region"
# As a number prints, also one that pandas has made a float. "007" is a name.
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]*)(\.0+)?")


class Values(NamedTuple):
    """Each row's regions, and its value as text. `column` and `kind` are the name and the SQL type that it had."""

    rows: list[tuple[list[int], str]]
    column: str = "class"
    kind: DuckDBPyType = VARCHAR


class _Table(NamedTuple):
    """Some columns of the rows that have regions, as text, by their names in lower case. Empty ones are left out."""

    groups: Sequence[list[int]]
    filled: dict[str, Sequence[str | None]]
    kinds: dict[str, DuckDBPyType]

    def values(self, name: str) -> Values:
        pairs = zip(self.groups, self.filled[name], strict=True)
        return Values([(ids, value) for ids, value in pairs if value is not None], name, self.kinds[name])


def classes(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Values:
    return _classes(connection, _read(rows, _CLASS_COLUMNS))


def classes_or_measurements(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> Values:
    """With no class, the one other column that the query gives."""
    names = {name.lower() for name in rows.columns}
    incidental = {*KEYS, "path", *(["area_m2"] if {"region_ids", "outline"} <= names else [])}  # As dissolve adds.
    for ours in (our_columns(connection, "regions"), our_columns(connection, "images")):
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
    found = with_regions(rows, *(f"{identifier(name)}::VARCHAR" for name in kinds))
    columns: dict[str, Any] = {name.lower(): [row[place] for row in found] for place, name in enumerate(kinds, 1)}
    filled = {name: values for name, values in columns.items() if values.count(None) < len(values)}
    return _Table([row[0] for row in found], filled, {name.lower(): kind for name, kind in kinds.items()})


def _classes(connection: DuckDBPyConnection, table: _Table) -> Values:
    """Among classes that the query itself gives, NULL leaves a row out. A region that merely has none stored stays."""
    layout, given = Layout.of(connection), [name for name in _CLASS_COLUMNS if name in table.filled]
    firsts = [ids[0] for ids in table.groups]
    found = dict(look_up(connection, f"[{layout.column('class')}, {layout.column('subject')}]", set(firsts)))
    stored = {name: [found[each][place] for each in firsts] for place, name in enumerate(("class", "subject"))}
    if given and table.filled[given[0]] != stored.get(given[0]):
        return table.values(given[0])
    choices = zip(*(table.filled[name] for name in given), stored["class"], strict=True)
    return Values([(ids, next(filter(None, own), _NO_CLASS)) for ids, own in zip(table.groups, choices, strict=True)])


def numbered(values: Values) -> dict[str, int]:
    """Whole numbers keep their values, as text too, and false and true are 0 and 1. Names count from 1, in their order."""
    names = sorted({name for _, name in values.rows})
    if values.kind.id == "boolean":
        return {name: int(name == "true") for name in names}
    own = {int(found[1]): name for name in names if (found := _WHOLE_NUMBER.fullmatch(name))}
    return {name: number for number, name in (sorted(own.items()) if len(own) == len(names) else enumerate(names, 1))}
