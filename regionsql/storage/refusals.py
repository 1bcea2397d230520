"""Changes that a constraint of the user's forbids."""

from collections.abc import Callable
from typing import TypeVar

import duckdb

from ..errors import one_line

Item = TypeVar("Item")


def refusal(error: duckdb.ConstraintException) -> str:
    """Why a file's rows could not change, without DuckDB's advice."""
    cause = one_line(error).removeprefix("Constraint Error: ").partition(". If this")[0]
    return f"a constraint of yours keeps its rows from changing: {cause}"


def change_what_can(items: list[Item], change: Callable[[list[Item]], None]) -> list[tuple[Item, str]]:
    """Gives the items that were refused, which halving finds, each with the reason. `change` is one transaction."""
    try:
        change(items)
    except duckdb.ConstraintException as error:
        if not items:
            raise
        if len(items) == 1:
            return [(items[0], refusal(error))]
        half = len(items) // 2
        return change_what_can(items[:half], change) + change_what_can(items[half:], change)
    return []
