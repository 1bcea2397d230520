"""How much the shapes on a raster share with its regions, or with a layer's objects. All is measured in its pixels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from duckdb import DuckDBPyConnection

from ..annotations.parts import LINE, POINT, POLYGON, parts_of
from ..db.statements import among
from ..format.layout import Layout
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.describe.outlines import multipolygons
from ..udfs.describe.tracing import Corners, all_corners, trace
from ..udfs.imaging.encode import decode_labels
from .columns import grouped, label_maps
from .corners import corners_of_mask, corners_on_surface
from .placing import DECIMALS, Placed
from .surfaces import Tile

# An overlap is a border that rounding has moved, if its area for each unit of its perimeter is less than so many pixels,
# and less than this share of the shape's own.
_SLIVER = 0.005
_NUDGE = 10.0**-DECIMALS / 2
# A point on a region's border is in the pixel to its right and below. It has this share until it is known that no region holds that.
_ON_BORDER = -1.0
_AT_ONCE = 256


class Shares(NamedTuple):
    """A row for each region and part that meet. `parts` are places in `Placed.parts`."""

    region_ids: np.ndarray
    parts: np.ndarray
    shares: np.ndarray


def shares_on(connection: DuckDBPyConnection, placed: Placed, objects: str | None) -> Shares:
    """Of the regions, or of the objects that meet a condition."""
    found = _of_regions(connection, placed) if objects is None else _of_objects(connection, placed, objects)
    none = Shares(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    ids, parts, shares = map(np.concatenate, zip(none, *found, strict=True))
    is_kept, on_border = shares > 0, np.flatnonzero(shares == _ON_BORDER)
    if objects is None:  # As on the raster's far edge, or beside pixels with no data.
        homeless = on_border[~np.isin(parts[on_border], parts[is_kept])]
        is_kept[homeless[np.unique(parts[homeless], return_index=True)[1]]] = True
    return Shares(ids[is_kept], parts[is_kept], np.abs(shares[is_kept]).clip(max=1))


def _of_regions(connection: DuckDBPyConnection, placed: Placed) -> Iterator[Shares]:
    boxes = placed.raster.boxes()
    parts, tiles = shapely.STRtree(boxes).query(placed.parts, "intersects")
    by_tile = list(grouped(tiles).items())
    shapely.prepare(placed.parts)
    for batch in (by_tile[start : start + _AT_ONCE] for start in range(0, len(by_tile), _AT_ONCE)):
        image_ids = placed.raster.tiles[[place for place, _ in batch], 0].tolist()
        maps = label_maps(connection, image_ids)
        found = f"SELECT image_id, region_id, label FROM regions WHERE {in_images(image_ids)}"
        regions = connection.execute(found).fetchnumpy()
        by_image = grouped(regions["image_id"])
        for place, pairs in batch:
            tile, near = Tile(*placed.raster.tiles[place].tolist()), parts[pairs]
            if (own := by_image.get(tile.image_id)) is None:
                continue
            ids, covers = regions["region_id"][own], shapely.covers(placed.parts[near], boxes[place])
            yield from (Shares(ids, np.full(len(ids), part), np.ones(len(ids))) for part in near[covers])
            if not covers.all():
                corners = corners_on_surface(decode_labels(maps[tile.image_id]), regions["label"][own], tile)
                yield _shares(ids, _polygons(corners), placed, near[~covers], boxes[place])


def _of_objects(connection: DuckDBPyConnection, placed: Placed, chosen: str) -> Iterator[Shares]:
    """An object may reach far from its own tile, so they are chosen by their boxes."""
    corners = {image_id: (x, y) for image_id, x, y, *_ in placed.raster.tiles.tolist()}
    ids, *box = (
        connection.execute(
            f"""SELECT region_id, _rq_x + object_mask.x AS _rq_left, _rq_y + object_mask.y AS _rq_top,
                _rq_left + object_mask.width, _rq_top + object_mask.height
            FROM {Layout.of(connection).objects.rows} JOIN (
                SELECT image_id, coalesce(tile_x, 0) AS _rq_x, coalesce(tile_y, 0) AS _rq_y FROM images
                WHERE {among("image_id", list(corners))}
            ) USING (image_id) WHERE {chosen} ORDER BY image_id, region_id"""
        )
        .fetchnumpy()
        .values()
    )
    near = ids[np.unique(shapely.STRtree(shapely.box(*box)).query(placed.parts, "intersects")[1])]
    tree, batch = shapely.STRtree(placed.parts), 16 * _AT_ONCE
    for start in range(0, len(near), batch):
        rows = stored_objects(connection, among("region_id", near[start : start + batch]))
        masks = (row["mask"].moved(*corners[row["image_id"]]) for row in rows)
        polygons = _polygons(all_corners(list(map(corners_of_mask, masks))))
        box = shapely.box(*shapely.total_bounds(polygons))
        yield _shares(np.array([row["region_id"] for row in rows]), polygons, placed, tree.query(box), box)


def _polygons(corners: Corners) -> np.ndarray:
    count = len(corners.starts) - 1
    return multipolygons(trace(corners, np.arange(count), np.arange(count + 1)))


def _shares(ids: np.ndarray, polygons: np.ndarray, placed: Placed, near: np.ndarray, box: shapely.Polygon) -> Shares:
    """Of some regions within a box, and the parts that are `near`."""
    wholes, around = placed.parts[near], box.buffer(1, join_style="mitre")
    # Each region would otherwise be held against all of a coastline.
    cut, is_beyond = wholes.copy(), ~shapely.covers(around, shapely.envelope(wholes))
    cut[is_beyond] = shapely.intersection(wholes[is_beyond], around)
    pieces, owners = parts_of(cut)
    is_same_kind = shapely.get_dimensions(pieces) == shapely.get_dimensions(wholes)[owners]
    pieces, owners = pieces[is_same_kind], owners[is_same_kind]
    shapely.prepare(pieces)
    which, regions = shapely.STRtree(polygons).query(pieces, "intersects")
    pieces, polygons, owners = pieces[which], polygons[regions], owners[which]
    shares, kinds = np.empty(len(which)), shapely.get_dimensions(pieces)
    points, lines, areas = (kinds == kind for kind in (POINT, LINE, POLYGON))
    holds = shapely.contains_xy(polygons[points], shapely.get_coordinates(pieces[points]) + _NUDGE)
    shares[points] = np.where(holds, 1, _ON_BORDER)
    shares[lines] = _lengths_inside(pieces[lines], polygons[lines]) / placed.lengths[near[owners[lines]]]
    widths = shapely.area(wholes) / np.maximum(shapely.length(wholes), _NUDGE)
    shares[areas] = _shares_covered(pieces[areas], polygons[areas], _SLIVER * widths[owners[areas]].clip(max=1))
    return Shares(ids[regions], near[owners], shares)


def _lengths_inside(lines: np.ndarray, regions: np.ndarray) -> np.ndarray:
    held, along_border = (
        shapely.length(shapely.intersection(lines, each)) for each in (regions, shapely.boundary(regions))
    )
    return np.where(held - along_border > _NUDGE, held - along_border, 0)


def _shares_covered(shapes: np.ndarray, regions: np.ndarray, thinnest: np.ndarray) -> np.ndarray:
    shares, partly = np.ones(len(shapes)), ~shapely.contains_properly(shapes, regions)
    overlaps = shapely.intersection(shapes[partly], regions[partly])
    # Borders that the two merely share come with an overlap, as lines.
    pieces, owners = shapely.get_parts(overlaps, return_index=True)
    areas = shapely.area(pieces)
    areas[areas <= thinnest[partly][owners] * shapely.length(pieces)] = 0
    shares[partly] = np.bincount(owners, areas, len(overlaps)) / shapely.area(regions[partly])
    return shares
