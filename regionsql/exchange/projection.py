"""The outlines of an export, in the coordinate system that was asked for."""

from typing import Any

import numpy as np
import shapely
from duckdb import DuckDBPyConnection

from ..annotations.crs import WGS84, checked_crs, reprojected
from ..errors import ArgumentError
from ..ground.outlines import Groups, joined, on_own_grid, union

_OWN = "raster"


class Projection:
    """Ask for `crs` last: where it is to be the raster's own, only the rows tell which that is."""

    def __init__(self, connection: DuckDBPyConnection, wanted: Any) -> None:
        self._connection, self._is_own = connection, isinstance(wanted, str) and wanted.lower() == _OWN
        self.crs = WGS84 if wanted is None or self._is_own else checked_crs(wanted)
        self._seen: set[str] = set()

    @property
    def is_usual(self) -> bool:
        """As GeoJSON and GeoParquet are unless they say otherwise."""
        return bool(self.crs == WGS84)

    def outlines(self, groups: Groups) -> list[bytes | None]:
        if self._is_own:
            return self._on_grid(groups)
        outlines = joined(self._connection, groups)
        return outlines if self.is_usual else self._moved(shapely.from_wkb(outlines), groups)

    def _on_grid(self, groups: Groups) -> list[bytes | None]:
        outlines, names = on_own_grid(self._connection, groups)
        for name in sorted(names - self._seen):
            if self._seen and checked_crs(name) != self.crs:
                raise ArgumentError(
                    f"these rows lie on rasters of several coordinate systems, such as {self.crs!s:.40} and {name:.40}: "
                    "name one as the crs, or export each raster apart"
                )
            self.crs = checked_crs(name)
            self._seen.add(name)
        return outlines

    def _moved(self, on_globe: np.ndarray, groups: Groups) -> list[bytes | None]:
        shapes, is_placed = reprojected(on_globe, WGS84, self.crs), ~shapely.is_missing(on_globe)
        if len(lost := np.flatnonzero(is_placed & shapely.is_missing(shapes))):
            raise ArgumentError(f"region {groups[lost[0]][0]} has no place in {self.crs!s:.40}: choose another crs")
        for place in np.flatnonzero(is_placed & ~shapely.is_valid(shapes)):  # As where ±180° had cut one in two.
            shapes[place] = union(
                shapely.make_valid(shapely.get_parts(shapes[place]), method="structure", keep_collapsed=False)
            )
        return shapely.to_wkb(shapely.orient_polygons(shapes)).tolist()
