"""The numbers that one run of a query gives its searches: literals, parameters and ids."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from ..index.unsuited import Unsuited
from ..udfs.cues import Cue, default_weights
from ..udfs.cues.graph import Graph
from ..udfs.values import TIE
from .recognize import Top
from .sums import Call
from .tree import Node, is_slot


def _by_name(parameters: Any) -> dict[str, Any]:
    if isinstance(parameters, Mapping):
        return {str(name).lower(): value for name, value in parameters.items()}
    if parameters is None or (isinstance(parameters, Sequence) and not isinstance(parameters, str | bytes)):
        return {str(number): value for number, value in enumerate(parameters or (), 1)}
    raise Unsuited("its parameters are not a list or a dict")


class Given:
    def __init__(self, ids: dict[str, str], parameters: Any) -> None:
        """`ids` are by their slots."""
        self._ids, self.values = ids, _by_name(parameters)

    def number(self, node: Node) -> float:
        try:
            text = self._ids[node["column_names"][0]] if is_slot(node) else node.get("literal", {}).get("text")
            value = float(text) if text else self.values[node["identifier"].lower()]
        except ValueError:
            value = None
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1e15:
            raise Unsuited("a limit, radius or weight is not a plain number, 0 or more")
        return float(value)

    def counts(self, search: Top) -> list[int]:
        counts = [self.number(count) for count in search.counts]
        if not counts[0] or not all(count.is_integer() for count in counts):
            raise Unsuited("its LIMIT is not a whole number above 0")
        return list(map(int, counts))

    def margin(self, search: Top) -> float:
        return 10 * TIE + (10 ** -self.number(search.decimals) if search.decimals else 0)

    def weights(self, call: Call, cues: list[Cue]) -> list[tuple[Cue, float]]:
        """`cues` are those that `region_dist` would weigh."""
        divisor = math.prod(map(self.number, call.divisors))
        given = {name: self.number(node) for name, node in call.weights.items()}
        known = call.cue.weights._fields if isinstance(call.cue, Graph) else () if call.cue else default_weights()
        if not divisor or given.keys() - known:
            raise Unsuited("a distance has unknown arguments, or is divided by 0")
        factor = math.prod(map(self.number, call.factors)) / divisor
        if call.cue:
            return [(Graph(call.cue.weights._replace(**given)) if isinstance(call.cue, Graph) else call.cue, factor)]
        return [(cue, factor * weight) for cue in cues if (weight := given.get(cue.name, cue.weight))]
