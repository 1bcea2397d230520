"""Letting DuckDB see the variables of whoever called us."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

_CALL = compile("_rq_call()", __file__, "eval")


def as_caller(method: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    """A query may name a data frame, which DuckDB looks for in the nearest Python frame. That must not be ours."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "regionsql":
        frame = frame.f_back
    return eval(_CALL, frame.f_globals, {**frame.f_locals, "_rq_call": partial(method, *arguments, **options)})
