"""What a fast search is asked, and what it answers."""

from typing import Any, NamedTuple

import numpy as np

from ..storage.statements import literal
from ..udfs.arrow import GRAPH, SHADES, sql_type
from ..udfs.compare.weights import GraphTerms, Terms
from ..udfs.values import TIE, Row

COLOR_ALONE = Terms(1.0, 0.0, 0.0, 0.0)
# Up to this many rows, scoring each is faster than any bound.
FEW = 3000
_ADCS = f"STRUCT(shades {sql_type(SHADES)}, self DOUBLE, sketch FLOAT[])"
_TYPES = {
    "adcs": _ADCS,
    "region": f"STRUCT(adcs {_ADCS}, texture STRUCT(cues UTINYINT[]), area DOUBLE, cx DOUBLE, cy DOUBLE)",
    "graph": sql_type(GRAPH),
}


class Query(NamedTuple):
    """A constant of the kind "adcs", "region" or "graph", as DuckDB gives it, and its weights."""

    kind: str
    value: Row
    weights: Terms | GraphTerms

    @property
    def table(self) -> str:
        return "images" if self.kind == "graph" else "regions"

    def region(self) -> Row:
        """The fields that `region_dist` reads. With colour alone, the others are of no account."""
        if self.kind == "adcs":
            return {"adcs": self.value, "texture": {"cues": None}, "area": 0.0, "cx": 0.0, "cy": 0.0}
        place = {name: self.value[name] for name in ("area", "cx", "cy")}
        return {"adcs": self.value["adcs"], "texture": {"cues": self.value["texture"]["cues"]}, **place}

    def sql(self, kind: str | None = None) -> str:
        """The constant as one string and a cast, which binds far faster than its parts would."""
        kind = kind or self.kind
        return f"{literal(_text(self.region() if kind == 'region' else self.value))}::{_TYPES[kind]}"


def _text(value: Any) -> str:
    return repr(value).replace("None", "NULL").replace("'", "")


class Hits(NamedTuple):
    """Ids and their distances, nearest first and then by id."""

    ids: np.ndarray
    distances: np.ndarray


def ranked(ids: np.ndarray, distances: np.ndarray, k: int, limit: float) -> Hits:
    """The k nearest within `limit`, with any that tie with the last. k = 0 keeps all within it."""
    order = np.lexsort((ids, distances))
    ids, distances = ids[order], distances[order]
    if 0 < k < len(ids):
        limit = min(limit, distances[k - 1] + TIE)
    count = np.searchsorted(distances, limit, "right")
    return Hits(ids[:count], distances[:count])


class Unsuited(Exception):
    """The fast path does not apply, for the reason given. The query runs as typed."""
