"""The examples that `classify` learns from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyRelation

from ..db.statements import identifier, literal
from ..errors import ArgumentError
from ..search.text import Text
from ..storage.named_rows import CLASS_COLUMNS, KEYS, region_ids
from ..udfs.tables import REGIONS
from .chosen import Chosen, chosen

_NO_CLASSES = (*KEYS, "share")
_SAY_WHICH = "say which column holds the class with --by (in Python, by=)"
# The class of rows that have nothing but their ids.
_ONLY_CLASS = "example"
# The learner takes one of each class at least, and its work grows with the cube of their number.
MAX_EXAMPLES = 1000


class Given(NamedTuple):
    """The examples of one class. `shares` says, by id, how much of each is of that class, where that is known."""

    stored: Chosen
    words: Sequence[Text] = ()
    shares: Mapping[int, float] | None = None


def _label(rows: DuckDBPyRelation, name: str) -> str:
    """SQL for a column as text. Whole numbers are written as such, so that a map of the classes has those values."""
    column = identifier(name)
    if rows.types[rows.columns.index(name)].id in ("float", "double", "decimal"):
        column = f"if(isnan({column}), NULL, {column})"
        if not _has_any(rows, f"{column} IS DISTINCT FROM TRY_CAST({column} AS BIGINT)"):
            return f"{column}::BIGINT::VARCHAR"
    return f"nullif(trim({column}::VARCHAR), '')"


def _has_any(rows: DuckDBPyRelation, condition: str) -> bool:
    return bool(rows.filter(condition).limit(1).fetchall())


def _own_columns(rows: DuckDBPyRelation) -> dict[str, str]:
    return {name.lower(): name for name in rows.columns if name.lower() not in _NO_CLASSES}


def named_if_bare(rows: DuckDBPyRelation, name: str) -> DuckDBPyRelation:
    """Rows with no value that could be a class are all of the class `name`."""
    own = _own_columns(rows).values()
    if any(_has_any(rows, f"{_label(rows, each)} IS NOT NULL") for each in own):
        return rows
    kept = [identifier(each) for each in rows.columns if each not in own]
    return rows.project(f"{', '.join(kept)}, {literal(name)} AS class")


def _class_column(rows: DuckDBPyRelation, by: Any) -> str:
    columns = _own_columns(rows)
    if by is not None:
        found = columns.get(str(by).lower())
    elif len(columns) == 1:
        [found] = columns.values()
    else:
        usual = filter(None, map(columns.get, CLASS_COLUMNS))
        found = next((name for name in usual if _has_any(rows, f"{_label(rows, name)} IS NOT NULL")), None)
    if found:
        return found
    asked = _SAY_WHICH if by is None else f"the examples have no column {by!r}"
    raise ArgumentError(f"{asked}: they have {', '.join(columns.values()) or 'none but their ids'}")


def _has_shares(rows: DuckDBPyRelation) -> bool:
    return "share" in map(str.lower, rows.columns)


def _shares_by_class(rows: DuckDBPyRelation, label: str) -> dict[str, dict[int, float]]:
    """A row with no class, no region or no share is no example."""
    share = "TRY_CAST(share AS DOUBLE)" if _has_shares(rows) else "1::DOUBLE"
    each = rows.project(f"{label} AS name, unnest({region_ids(rows)}) AS id, {share} AS part")
    kept = each.filter("name IS NOT NULL AND id IS NOT NULL AND part > 0 AND isfinite(part)")
    found: dict[str, dict[int, float]] = {}
    for own, region_id, part in kept.aggregate("name, id, sum(part)").order("1, 2").fetchall():
        found.setdefault(own, {})[region_id] = part
    return found


def of_one_class(rows: DuckDBPyRelation) -> Given:
    if not _has_shares(rows):
        return Given(chosen(rows))
    shares = _shares_by_class(rows, literal(_ONLY_CLASS)).get(_ONLY_CLASS, {})
    return Given(Chosen(REGIONS, list(shares)), (), shares)


def by_class(rows: DuckDBPyRelation, by: Any) -> dict[str, Given]:
    if by is None and not _own_columns(rows):
        rows = named_if_bare(rows, _ONLY_CLASS)
    label = _label(rows, name := _class_column(rows, by))
    found, has_shares = _shares_by_class(rows, label), _has_shares(rows)
    if not found:
        raise ArgumentError(f"no example has a value in the column {name}" + " and a share above 0" * has_shares)
    if len(found) > MAX_EXAMPLES:
        raise ArgumentError(
            f"the column {name} has {len(found):,} different values, and classify takes {MAX_EXAMPLES:,} classes at most: "
            f"{_SAY_WHICH}"
        )
    return {
        own: Given(Chosen(REGIONS, list(shares)), (), shares if has_shares else None) for own, shares in found.items()
    }
