"""Checks on a search's arguments, with errors that name them."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from ..db.statements import Executes, among, scalar
from ..errors import ArgumentError
from ..format.layout import Layout
from ..udfs.tables import IMAGES, REGIONS
from .given_rows import ids_in


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**62:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ArgumentError(f"{name} must be a number, 0 or more, not {value!r}")
    return float(value)


def condition(where: Any, images_of: Executes | None = None) -> list[str]:
    """A user's SQL condition, wrapped so that it joins with others, or one that picks the ids in some rows.

    For a condition on `images`, give the library as `images_of`. Regions and objects then stand for the images that hold them.
    """
    if where is None or isinstance(where, str):
        return [f"({where}\n)" if "--" in where else f"({where})"] if where and where.strip() else []
    key, ids = ids_in(where)
    if images_of is not None and key == REGIONS.key:
        rows = Layout.of(images_of).regions_and_objects.rows
        holding = f"SELECT list(DISTINCT image_id ORDER BY image_id) FROM {rows} WHERE {among(key, ids)}"
        key, ids = IMAGES.key, np.array(scalar(images_of, holding) or [])
    return [f"({among(key, ids)})"]


def chosen_weights(defaults: Mapping[str, float], chosen: Mapping[str, float | None]) -> dict[str, float]:
    if unknown := chosen.keys() - defaults.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}: the weights are {', '.join(defaults)}")
    given = {name: amount(f"the {name} weight", value) for name, value in chosen.items() if value is not None}
    weights = {**defaults, **given}
    if not any(weights.values()):
        raise ArgumentError("at least one weight must be above 0")
    return weights
