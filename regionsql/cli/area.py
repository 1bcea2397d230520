"""The area of interest that `--within` gives, as a filter."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import ArgumentError

if TYPE_CHECKING:
    from ..library import Library


class Area(NamedTuple):
    """The options `--within`, `--shapes-crs` and `--shapes-layer`. With no file, it is everywhere."""

    file: Path | None
    crs: str | None
    shapes_layer: str | None

    def where(self, db: "Library", where: str | None = None, *, of_images: bool = False) -> str | None:
        """That condition, and that the region or object lies in the area, or that the image holds a region that does."""
        if self.file is None:
            if self.crs or self.shapes_layer:
                raise ArgumentError("--shapes-crs and --shapes-layer go with a vector file, such as that of --within")
            return where
        from ..search.arguments import condition

        inside = condition(self._met(db, and_objects=not of_images), images_of=db if of_images else None)
        return " AND ".join([*condition(where), *inside])

    def rows(self, db: "Library", query: str) -> Any:
        """Those of a query that lie in the area. A row of several regions stays whole if any of them does."""
        if self.file is None:
            return self.where(db, query)
        from ..storage.named_rows import KEYS

        rows = db.rows(query)
        names = set() if rows is None else {name.lower() for name in rows.columns}
        if rows is None or (key := next(filter(names.__contains__, KEYS), None)) is None:
            raise ArgumentError("with --within, the query must give a region_id, region_ids or image_id")
        inside = self.where(db, of_images=key == "image_id")
        if key == "region_ids":
            inside = f"EXISTS (FROM unnest(region_ids) _rq_own(region_id) WHERE {inside})"
        return rows.filter(f"coalesce({inside}, false)")  # Bare, it would become a join, which may reorder the rows.

    def _met(self, db: Any, and_objects: bool) -> Any:
        from ..ground.geo_extra import need_geo

        need_geo()
        from ..annotations.features import read_features
        from ..ground.regions_in import regions_in

        return regions_in(db, read_features(self.file, self.crs, self.shapes_layer), None, and_objects)
