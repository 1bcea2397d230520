"""A map's shapes in the pixels of each raster that they meet."""

from collections import defaultdict
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import shapely
from duckdb import DuckDBPyConnection
from rasterio.crs import CRS
from shapely.affinity import translate

from ..annotations.crs import WGS84, bounds_in, is_in_degrees, mended, reprojected
from ..annotations.features import Features
from ..annotations.parts import LINE, POINT, parts_of
from ..errors import ArgumentError
from ..wording import counted
from .surfaces import Tile

# A straight side bends when it is reprojected, so none stays longer than this many pixels.
_LONGEST_SIDE = 32
# Shapes are cut off at this share of a raster's extent beyond it. Far away, a map may have no place for them.
_MARGIN = 0.05
# So many places across a raster, and as many down, tell where it lies in another system.
_PROBES = 17
_EARTH_RADIUS = 6_371_000
# Of a pixel. A corner that was on the grid is on it again, whatever arithmetic it has been through.
DECIMALS = 6


class PlacedRaster(NamedTuple):
    """`tiles` has a row for each, as `Tile` has it. `to_map` leads from the raster's pixels to its map."""

    path: str
    tiles: np.ndarray
    to_map: np.ndarray

    @property
    def size(self) -> tuple[int, int]:
        """As far as its tiles reach."""
        width, height = (self.tiles[:, 1:3] + self.tiles[:, 3:]).max(axis=0).tolist()
        return width, height

    def boxes(self) -> np.ndarray:
        _, xs, ys, widths, heights = self.tiles.T
        return shapely.box(xs, ys, xs + widths, ys + heights)

    def footprint(self) -> shapely.Polygon:
        return _mapped(shapely.box(0, 0, *self.size), self.to_map)


class Placed(NamedTuple):
    """The parts of shapes that meet a raster's tiles, in its pixels, with the number of each one's feature.

    `lengths` are those of whole lines, of which the far ends may have been cut off.
    """

    raster: PlacedRaster
    parts: np.ndarray
    numbers: np.ndarray
    lengths: np.ndarray


def placed(connection: DuckDBPyConnection, features: Features, images: str = "true") -> list[Placed]:
    """On the rasters that meet a condition on `images`. It is an error if the shapes miss them all."""
    if not (by_crs := _rasters(connection, images)):
        cause = _without_crs(connection, images) or "the library has none"
        raise ArgumentError(f"shapes have a place only on georeferenced rasters, and {cause}")
    tree, found = shapely.STRtree(features.geometries), list[Placed]()
    for name, rasters in by_crs.items():
        crs = CRS.from_user_input(name)
        found += filter(None, (_on_raster(features, tree, each, crs) for each in rasters))
    if not found:
        ours = [
            _extent(np.array([each.footprint() for each in own]), CRS.from_user_input(crs))
            for crs, own in by_crs.items()
        ]
        lack = _without_crs(connection, images)
        raise ArgumentError(
            f"no shape of {features.title} meets a raster. The shapes span {_extent(features.geometries, features.crs)}, "
            f"and the rasters {' and '.join(ours[:3])}{' and more' * (len(ours) > 3)}. Check the shapes' coordinate system"
            + (f". Also, {lack}" if lack else "")
        )
    return found


def _without_crs(connection: DuckDBPyConnection, images: str) -> str | None:
    """Words for the rasters that have coordinates, as from a world file, but no system for them."""
    [(path, count)] = connection.execute(
        f"SELECT min(path), count(DISTINCT path) FROM images WHERE crs IS NULL AND transform IS NOT NULL AND {images}"
    ).fetchall()
    if not count:
        return None
    others = f". The same goes for {counted(count - 1, 'other raster')}" if count > 1 else ""
    return (
        f"{path} has coordinates but no coordinate system: put its WKT in {PurePath(path).stem}.prj beside it, "
        f"and ingest it again{others}"
    )


def _rasters(connection: DuckDBPyConnection, images: str) -> dict[str, list[PlacedRaster]]:
    rows = connection.execute(
        f"""SELECT crs, path, arg_min(transform, image_id),
            list([image_id, coalesce(tile_x, 0), coalesce(tile_y, 0), width, height] ORDER BY image_id)
        FROM images WHERE crs IS NOT NULL AND transform IS NOT NULL AND {images} GROUP BY crs, path ORDER BY min(image_id)"""
    ).fetchall()
    by_crs = defaultdict(list)
    for crs, path, transform, tiles in rows:
        if np.linalg.det(to_map := Tile(*tiles[0]).from_surface(transform)):
            by_crs[crs].append(PlacedRaster(path, np.array(tiles), to_map))
    return by_crs


def _extent(shapes: np.ndarray, crs: CRS) -> str:
    bounds = shapely.total_bounds(shapes)
    if (degrees := bounds_in(WGS84, crs, bounds)) is None:
        return "x {0:.8g} to {2:.8g}, y {1:.8g} to {3:.8g} in {4!s:.40}".format(*bounds, crs)
    return "longitude {0:.5f} to {2:.5f}, latitude {1:.5f} to {3:.5f}".format(*degrees)


def _mapped(shapes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return shapely.transform(shapes, lambda points: points @ matrix[:2, :2].T + matrix[:2, 2])


def _on_raster(features: Features, tree: shapely.STRtree, raster: PlacedRaster, crs: CRS) -> Placed | None:
    """Each raster has its own cut of the shapes, since those of one system may lie continents apart."""
    bounds = shapely.bounds(raster.footprint())
    if (reach := _reach(bounds, crs, features.crs)) is None:
        return None
    numbers, shapes = _cut(tree, reach, is_in_degrees(features.crs))
    if not len(numbers):
        return None
    kept_shares = _kept_shares(shapes, features.geometries[numbers], features.crs)
    if features.crs != crs:
        shapes = _on_map(shapes, features.crs, raster, crs)
    in_pixels = _mapped(shapes, np.linalg.inv(raster.to_map))
    own, owners = parts_of(mended(shapely.transform(in_pixels, lambda points: points.round(DECIMALS))))
    if not (meets := _meet(own, raster.boxes())).any():
        return None
    return Placed(raster, own[meets], numbers[owners[meets]], shapely.length(own[meets]) / kept_shares[owners[meets]])


def _reach(bounds: np.ndarray, crs: CRS, target: CRS) -> np.ndarray | None:
    """The bounds in another system, or None if they have no place there."""
    reach = bounds_in(target, crs, bounds)
    if target == crs or (reach is not None and is_in_degrees(target)):
        return reach
    # The rim of a world map says nothing of where its inside lies in a country's grid.
    inside = np.meshgrid(*np.linspace(bounds[:2], bounds[2:], _PROBES).T)
    probes = [
        *reprojected(shapely.points(*inside).ravel(), crs, target),
        None if reach is None else shapely.box(*reach),
    ]
    return found if np.isfinite(found := shapely.total_bounds(probes)).all() else None


def _meet(parts: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Which parts lie on any of the boxes. Only a point does so by touching."""
    meets, is_point = np.zeros(len(parts), bool), shapely.get_dimensions(parts) == POINT
    inner = shapely.buffer(boxes, -(10.0**-DECIMALS) / 2, join_style="mitre")
    for chosen, tiles in ((is_point, boxes), (~is_point, inner)):
        meets[np.flatnonzero(chosen)[shapely.STRtree(tiles).query(parts[chosen], "intersects")[0]]] = True
    return meets


def _kept_shares(cut: np.ndarray, wholes: np.ndarray, crs: CRS) -> np.ndarray:
    """Of the length of each shape's lines."""
    shares = np.ones(len(cut))
    is_mixed = shapely.get_type_id(wholes) == shapely.GeometryType.GEOMETRYCOLLECTION
    for place in np.flatnonzero(
        (is_mixed | (shapely.get_dimensions(wholes) == LINE)) & ~shapely.equals_exact(cut, wholes)
    ):
        if kept := _line_length(cut[place : place + 1], crs):
            shares[place] = kept / _line_length(wholes[place : place + 1], crs)
    return shares


def _on_map(shapes: np.ndarray, source: CRS, raster: PlacedRaster, crs: CRS) -> np.ndarray:
    pixel = abs(np.linalg.det(raster.to_map)) ** 0.5 * _unit_in_metres(crs)
    shapes = reprojected(shapely.segmentize(shapes, _LONGEST_SIDE * pixel / _unit_in_metres(source)), source, crs)
    if is_in_degrees(crs):  # A raster may count its longitudes on past 180.
        middle = raster.footprint().centroid.x
        shapes = shapely.transform(shapes, lambda points: points - np.rint((points[:, :1] - middle) / 360) * [360, 0])
    return shapes


def _unit_in_metres(crs: CRS) -> float:
    """That of an angle along a meridian."""
    return float(crs.units_factor[1] * (_EARTH_RADIUS if crs.is_geographic else 1))


def _cut(tree: shapely.STRtree, bounds: np.ndarray, are_degrees: bool) -> tuple[np.ndarray, np.ndarray]:
    """The places of the shapes in and around the bounds, and what lies there of each.

    In degrees, that is also what lies a lap to the east or the west.
    """
    margin = _MARGIN * (bounds[2:] - bounds[:2])
    if are_degrees:
        margin[0] = min(margin[0], max(0, (360 - bounds[2] + bounds[0]) / 2))
    box = shapely.box(*(bounds[:2] - margin), *(bounds[2:] + margin))
    laps = {lap: tree.query(translate(box, lap)) for lap in ((0, 360, -360) if are_degrees else (0,))}
    numbers = np.unique(np.concatenate(list(laps.values())))
    found = np.full(len(numbers), None)
    for lap, near in laps.items():
        there, pieces, places = translate(box, lap), tree.geometries[near], np.searchsorted(numbers, near)
        is_beyond = ~shapely.covers(there, shapely.envelope(pieces))
        pieces[is_beyond] = shapely.intersection(pieces[is_beyond], there)
        if lap:
            pieces = _mapped(pieces, np.array([[1, 0, -lap], [0, 1, 0]]))
            is_second = ~shapely.is_missing(found[places])
            pieces[is_second] = shapely.union(pieces[is_second], found[places][is_second])
        found[places] = pieces
    return numbers, found


def _line_length(shape: np.ndarray, crs: CRS) -> float:
    """Of the lines in one shape, in any unit that is the same east and north."""
    parts = parts_of(shape).geometries
    lines = shapely.get_parts(parts[shapely.get_dimensions(parts) == LINE])
    points, owners = shapely.get_coordinates(lines, return_index=True)
    steps = np.diff(points, axis=0)
    if is_in_degrees(crs):
        steps[:, 0] *= np.cos(np.radians(points[1:, 1] - steps[:, 1] / 2))
    return float(np.hypot(*steps.T)[owners[1:] == owners[:-1]].sum())
