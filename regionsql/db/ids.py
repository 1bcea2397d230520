"""Picking the rows of a searchable table by their ids."""

from collections.abc import Sequence

import numpy as np

from ..udfs.tables import Table
from .errors import QueryError
from .statements import Executes, among, scalar

# DuckDB fetches the ids of a list through the primary key, if it is no longer than this.
_LONGEST_LIST = 2048
# To fetch a row costs as much as to scan so many.
_FETCH_COST = 250
# And as much as to scan so many ids alone.
_IDS_PER_FETCH = 2000
# So few ids are always fetched, and so many never.
_FEW, _MANY = 400, 16_000


def only(table: Table, ids: Sequence[int] | np.ndarray) -> str:
    """SQL for some rows. The LIMIT keeps DuckDB from scoring rows before it picks them."""
    ids = np.unique(np.asarray(ids, np.int64))
    picked = (f"FROM {table.rows} WHERE {test}" for test in listed(table.key, ids))
    return f"({' UNION ALL '.join(picked)} LIMIT {len(ids)})"


def listed(key: str, ids: np.ndarray) -> list[str]:
    """Conditions, one of which each of these distinct ids meets."""
    if len(ids) > _FEW and (len(ids) * _FETCH_COST > np.ptp(ids) or len(ids) > _MANY):
        return [among(key, ids)]
    lists = np.split(ids, range(_LONGEST_LIST, len(ids), _LONGEST_LIST))
    return [f"list_contains('{each.tolist()}'::BIGINT[], {key})" for each in lists]


def ids_are_quicker_scanned(wanted: int, rows: int) -> bool:
    """For a query that reads nothing but the ids of some of a table's rows."""
    return wanted * _IDS_PER_FETCH > rows


def unknown_id(table: Table, wanted: int) -> QueryError:
    return QueryError(f"no {table.noun} has the id {wanted}")


def check_ids(connection: Executes, table: Table, ids: Sequence[int]) -> None:
    found = scalar(connection, f"SELECT list({table.key}) FROM {only(table, ids)}") or []
    if unknown := set(ids) - set(found):
        raise unknown_id(table, min(unknown))
