"""Checks on a search's arguments, with errors that name them."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

from ..errors import ArgumentError
from ..storage.statements import literal
from ..udfs.compare.weights import GraphTerms, Terms

Weights = TypeVar("Weights", Terms, GraphTerms)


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


def where_clause(conditions: list[str], indent: str = "") -> str:
    return f"\n{indent}WHERE " + f"\n{indent}  AND ".join(conditions) if conditions else ""


def chosen_weights(defaults: Weights, chosen: Mapping[str, float | None]) -> Weights:
    given = {name: amount(f"the {name} weight", value) for name, value in chosen.items() if value is not None}
    weights = defaults._replace(**given)
    if not any(weights):
        raise ArgumentError("at least one weight must be above 0")
    return weights


def named_weights(weights: Weights, defaults: Weights) -> str:
    """The SQL arguments for the weights that differ from the function's defaults."""
    changed = [row for row in zip(weights._fields, weights, defaults, strict=True) if row[1] != row[2]]
    return "".join(f", {name} := {literal(weight)}" for name, weight, _ in changed)
