"""Checks on a search's arguments, with errors that name them."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import duckdb

from ..errors import ArgumentError, ImageError, ModelError, one_line
from ..storage.interrupts import was_interrupted
from ..storage.statements import only, scalar


class QueryError(ArgumentError, duckdb.InvalidInputException):
    """A mistake that SQL could have found too, such as an unknown id. It is the same on every route."""


class QueryImageError(ImageError, duckdb.InvalidInputException):
    """A query's file that cannot be read."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's complaints about a search, without the SQL around them."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        if isinstance(error, QueryError | QueryImageError) or was_interrupted(error):
            raise
        kinds = {"ImageError": QueryImageError, "ModelError": ModelError}
        raise next((kinds[name] for name in kinds if name in str(error)), QueryError)(one_line(error)) from None


def check_ids(connection: duckdb.DuckDBPyConnection, table: str, ids: list[int]) -> None:
    found = scalar(connection, f"SELECT list({table[:-1]}_id) FROM {only(table, ids)}") or []
    if unknown := set(ids) - set(found):
        raise QueryError(f"no {table[:-1]} has the id {min(unknown)}")


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**62:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ArgumentError(f"{name} must be a number, 0 or more, not {value!r}")
    return float(value)


def condition(where: str | None) -> list[str]:
    """A user's SQL condition, wrapped so that it joins with others."""
    if where is not None and not isinstance(where, str):
        raise ArgumentError(f"where must be an SQL condition, not {where!r}")
    return [f"({where}\n)" if "--" in where else f"({where})"] if where and where.strip() else []


def chosen_weights(defaults: Mapping[str, float], chosen: Mapping[str, float | None]) -> dict[str, float]:
    if unknown := chosen.keys() - defaults.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}: the weights are {', '.join(defaults)}")
    given = {name: amount(f"the {name} weight", value) for name, value in chosen.items() if value is not None}
    weights = {**defaults, **given}
    if not any(weights.values()):
        raise ArgumentError("at least one weight must be above 0")
    return weights
