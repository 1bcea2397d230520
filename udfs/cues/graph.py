"""Whole images: `graph_dist`, which has weights of its own."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from ..arrow import GRAPH, frozen, graphs
from ..tables import IMAGES
from ..values import Graphs
from ..weights import DEFAULT_GRAPH_WEIGHTS, GraphTerms
from .base import Batch, Columns, Cue


class Graph(Cue):
    name, title, table, function = "graph", "scene", IMAGES, "graph_dist"
    fields = {"graph": GRAPH}

    def __init__(self, weights: GraphTerms = DEFAULT_GRAPH_WEIGHTS) -> None:
        self.weights = weights

    def distance_sql(self, a: Columns, b: Columns) -> str:
        changed = zip(self.weights._fields, self.weights, DEFAULT_GRAPH_WEIGHTS, strict=True)
        named = "".join(f", {name} := {weight!r}" for name, weight, default in changed if weight != default)
        return f"graph_dist({a('graph')}, {b('graph')}{named})"

    def load(self, batches: Iterable[Batch]) -> Graphs:
        return graphs(pa.chunked_array([column for (column,) in batches], GRAPH))

    def pick(self, held: Graphs, row: int) -> Graphs:
        nodes = slice(held.offsets[row], held.offsets[row + 1])
        ends = frozen(np.array([0, nodes.stop - nodes.start]))
        return Graphs(held.color[row : row + 1], held.texture[row : row + 1], ends, *(each[nodes] for each in held[3:]))

    def score(self, held: Graphs, rows: np.ndarray, wanted: Graphs) -> np.ndarray:
        from ..compare.graph import to_rows

        return to_rows(held, rows, wanted, *self.weights)

    def add_bounds(self, held: Graphs, wanted: Graphs, weight: float, start: int, out: np.ndarray) -> None:
        from ..compare.appearance import add_appearance

        if weight < 0:  # Nothing cheap bounds the layout from above.
            super().add_bounds(held, wanted, weight, start, out)
        else:
            add_appearance(held, wanted, weight * self.weights.color, weight * self.weights.texture, start, out)
