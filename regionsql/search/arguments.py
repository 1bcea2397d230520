"""Checks on a search's arguments, with errors that name them."""

import math
from numbers import Integral, Real
from typing import Any

from ..errors import ArgumentError


def whole_number(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**62:
        raise ArgumentError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def amount(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ArgumentError(f"{name} must be a number, 0 or more, not {value!r}")
    return float(value)
