"""Picking the rows of a searchable table by their ids."""

from collections.abc import Sequence

import numpy as np

from ..udfs.tables import Table
from .errors import QueryError
from .statements import Executes, among, scalar


def only(table: Table, ids: Sequence[int] | np.ndarray) -> str:
    """SQL for some rows. The LIMIT keeps DuckDB from scoring rows before it picks them."""
    # Through the primary key, DuckDB fetches 50 ids from a subquery. A list in the text may be longer, but binds slowly.
    test = f"{table.key} IN {tuple(np.asarray(ids).tolist())}" if 50 < len(ids) <= 400 else among(table.key, ids)
    return f"(FROM {table} WHERE {test} LIMIT {len(ids)})"


def unknown_id(table: Table, wanted: int) -> QueryError:
    return QueryError(f"no {table.noun} has the id {wanted}")


def check_ids(connection: Executes, table: Table, ids: Sequence[int]) -> None:
    found = scalar(connection, f"SELECT list({table.key}) FROM {only(table, ids)}") or []
    if unknown := set(ids) - set(found):
        raise unknown_id(table, min(unknown))
