"""The examples that `classify` learns from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from duckdb import DuckDBPyRelation

from ..db.statements import identifier
from ..errors import ArgumentError
from ..search.text import Text
from ..storage.named_rows import region_ids
from ..udfs.tables import REGIONS
from .chosen import Chosen

_USUAL_COLUMNS = ("class", "label", "tag", "name")
_NO_CLASSES = ("region_id", "region_ids", "image_id", "share")


class Given(NamedTuple):
    """The examples of one class. `shares` says, by id, how much of each is of that class, where that is known."""

    stored: Chosen
    words: Sequence[Text] = ()
    shares: Mapping[int, float] | None = None


def _class_column(rows: DuckDBPyRelation, by: Any) -> str:
    columns = {name.lower(): name for name in rows.columns if name.lower() not in _NO_CLASSES}
    wanted = [*_USUAL_COLUMNS, *(columns if len(columns) == 1 else ())] if by is None else [str(by).lower()]
    if found := next(filter(None, map(columns.get, wanted)), None):
        return found
    asked = "say with by which column holds the class" if by is None else f"the examples have no column {by!r}"
    raise ArgumentError(f"{asked}: they have {', '.join(columns.values()) or 'none but their ids'}")


def by_class(rows: DuckDBPyRelation, by: Any) -> dict[str, Given]:
    """A row with no class is no example. Whole numbers are written as such, so that a map of the classes has those values."""
    name = _class_column(rows, by)
    column, kind = identifier(name), rows.types[rows.columns.index(name)].id
    is_number = kind in ("float", "double", "decimal")
    if is_number and not rows.filter(f"{column} IS DISTINCT FROM TRY_CAST({column} AS BIGINT)").limit(1).fetchall():
        label = f"{column}::BIGINT::VARCHAR"
    else:
        label = f"nullif(trim({column}::VARCHAR), '')"
    has_shares = "share" in map(str.lower, rows.columns)
    each = rows.project(
        f"{label} AS name, unnest({region_ids(rows)}) AS id, {'share' if has_shares else 1}::DOUBLE AS part"
    )
    found: dict[str, dict[int, float]] = {}
    kept = (
        each.filter("name IS NOT NULL AND id IS NOT NULL AND part > 0").aggregate("name, id, sum(part)").order("1, 2")
    )
    for own, region_id, share in kept.fetchall():
        found.setdefault(own, {})[region_id] = share
    if not found:
        raise ArgumentError(f"no example has a value in the column {name}")
    return {
        own: Given(Chosen(REGIONS, list(shares)), (), shares if has_shares else None) for own, shares in found.items()
    }
