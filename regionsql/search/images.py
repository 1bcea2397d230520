"""A search for the images nearest to a scene."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

from ..errors import ArgumentError
from ..storage.statements import literal
from ..udfs.compare.weights import DEFAULT_GRAPH_WEIGHTS, GraphTerms
from ..udfs.settings import Settings
from .arguments import chosen_weights, condition, named_weights, where_clause, whole_number
from .targets import is_image, source_literal, value_sql


@dataclass(frozen=True)
class ImageSearch:
    graph: str
    weights: GraphTerms
    k: int
    where: str | None
    candidates: int | None

    @classmethod
    def of(
        cls,
        query: Any,
        read_settings: Callable[[], Mapping[str, Any]],
        weights: Mapping[str, float | None],
        k: int,
        where: str | None,
        candidates: int | None,
    ) -> Self:
        query = getattr(query, "image_id", query)  # A row of results.
        if isinstance(query, str) or is_image(query):
            # The query is cut as the library's images were. It has no mask, so there the default serves.
            settings = read_settings()
            options = [
                f", {name} := {literal(settings[name])}"
                for name in ("segmenter", "granularity")
                if settings.get(name, "masks") not in (getattr(Settings, name), "masks")
            ]
            graph = f"graph_of({source_literal(query)}{''.join(options)})"
        elif isinstance(query, Mapping):
            graph = value_sql("graph", query)
        elif isinstance(query, Integral) and not isinstance(query, bool):
            graph = f"image({int(query)}).graph"
        else:
            raise ArgumentError(f"cannot search for {query!r:.80}: give an image's id, path or bytes")
        if candidates is not None:
            candidates = whole_number("candidates", candidates, 1)
        return cls(graph, chosen_weights(DEFAULT_GRAPH_WEIGHTS, weights), whole_number("k", k), where, candidates)

    def _distance(self, weights: GraphTerms) -> str:
        return f"graph_dist(graph, {self.graph}{named_weights(weights, DEFAULT_GRAPH_WEIGHTS)})"

    def sql(self) -> str:
        conditions = condition(self.where)
        if self.candidates:
            appearance = self._distance(self.weights._replace(layout=0.0))
            first = f"SELECT image_id FROM images{where_clause(conditions, '  ')}"
            conditions = [f"image_id IN (\n  {first}\n  ORDER BY {appearance}, image_id LIMIT {self.candidates}\n)"]
        return (
            f"SELECT image_id, path, {self._distance(self.weights)} AS distance\n"
            f"FROM images{where_clause(conditions)}\n"
            f"ORDER BY distance, image_id LIMIT {self.k}"
        )
