"""A search for the regions nearest to a target."""

from dataclasses import dataclass

from ..errors import ArgumentError
from ..storage.statements import literal
from ..udfs.compare.weights import DEFAULT_WEIGHTS, Terms
from .arguments import amount, condition, named_weights, where_clause, whole_number
from .targets import Target


@dataclass(frozen=True)
class RegionSearch:
    target: Target
    weights: Terms
    k: int
    where: str | None = None
    max_area_diff: float | None = None
    max_centroid_dist: float | None = None

    def __post_init__(self) -> None:
        whole_number("k", self.k)
        for name in ("max_area_diff", "max_centroid_dist"):
            if getattr(self, name) is not None:
                amount(name, getattr(self, name))
                if self.target.only_colors:
                    raise ArgumentError(f"a palette has no area or position, so it takes no {name}")

    def conditions(self) -> list[str]:
        query, found = self.target.sql, condition(self.where)
        if self.max_area_diff is not None:
            found.append(f"abs(regions.area - {query}.area) <= {literal(self.max_area_diff)}")
        if self.max_centroid_dist is not None:
            apart = f"sqrt((regions.cx - {query}.cx) ** 2 + (regions.cy - {query}.cy) ** 2)"
            found.append(f"{apart} <= {literal(self.max_centroid_dist)}")
        return found

    def sql(self) -> str:
        return (
            f"SELECT region_id, image_id, path,\n  {self.target.distance('regions', self.weights)} AS distance\n"
            f"FROM regions JOIN images USING (image_id){where_clause(self.conditions())}\n"
            f"ORDER BY distance, region_id LIMIT {self.k}"
        )


def batch_sql(ids: list[int] | None, weights: Terms, k: int, max_distance: float | None, other_images: bool) -> str:
    """What `similar_regions_batch` answers, as a full scan."""
    conditions = [] if ids is None else [f"q.region_id IN (SELECT unnest('{ids}'::BIGINT[]))"]
    conditions += ["r.image_id != q.image_id"] if other_images else []
    conditions += [] if max_distance is None else [f"distance <= {literal(max_distance)}"]
    return (
        "SELECT q.region_id AS query_id, r.region_id, r.image_id, path,\n"
        f"  region_dist(r, q{named_weights(weights, DEFAULT_WEIGHTS)}) AS distance\n"
        f"FROM regions q, regions r JOIN images ON images.image_id = r.image_id{where_clause(conditions)}\n"
        f"QUALIFY row_number() OVER (PARTITION BY q.region_id ORDER BY distance, r.region_id) <= {k}\n"
        "ORDER BY query_id, distance, r.region_id"
    )
