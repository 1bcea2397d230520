"""The outline of some regions and objects together.

They are joined in pixels, where borders and seams meet exactly. Their stored outlines would leave slivers.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from duckdb import DuckDBPyConnection
from rasterio.crs import CRS

from ..db.statements import among
from ..errors import LibraryError
from ..storage.named_rows import look_up
from ..udfs.describe.globe import to_globe
from ..udfs.describe.outlines import LONGEST_SIDE, multipolygons
from ..udfs.describe.tracing import Corners, Shapes, all_corners, corners_of, starts_of, trace, with_short_sides
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.picture import WORKING_SIDE
from ..udfs.objects.mask import Mask
from .masks import Masks
from .patches import Member, members


class _Image(NamedTuple):
    width: int
    height: int
    crs: str | None
    transform: list[float] | None
    label_map: bytes


# Members on one surface. The first one's image places them on the map.
_Patch = list[Member]


def joined(
    connection: DuckDBPyConnection, groups: Sequence[Sequence[int]], of_photos: bool = False
) -> list[bytes | None]:
    """For each group, WKB in longitude and latitude. Regions with no place give none, or their pixels if `of_photos`."""
    found = members(connection, {each for ids in groups for each in ids})
    stored: dict[int, bytes | None] = dict(look_up(connection, "outline", found))
    outlines: list[bytes | None] = [None] * len(groups)
    patches: dict[tuple[int, int], _Patch] = defaultdict(list)
    for place, ids in enumerate(groups):
        own = [each for each in ids if of_photos or stored[each]]
        if len(own) == 1 and stored[own[0]] is not None:
            outlines[place] = stored[own[0]]
        else:
            for each in own:
                patches[place, found[each].surface].append(found[each])
    if patches:
        by_group = defaultdict(list)
        for (place, _), shape in zip(patches, _shapes(connection, list(patches.values()), stored), strict=True):
            by_group[place].append(shape)
        wholes = [shapes[0] if len(shapes) == 1 else _union(shapes) for shapes in by_group.values()]
        for place, outline in zip(by_group, shapely.to_wkb(wholes), strict=True):
            outlines[place] = outline
    return outlines


def _shapes(connection: DuckDBPyConnection, patches: list[_Patch], stored: dict[int, bytes | None]) -> np.ndarray:
    images = _images(connection, {region.image_id for patch in patches for region in patch})
    by_crs = defaultdict(list)
    for place, patch in enumerate(patches):
        by_crs[images[patch[0].image_id].crs].append(place)
    shapes = np.empty(len(patches), object)
    for crs, places in by_crs.items():
        own = [patches[place] for place in places]
        pixels = _traced(own, images, Masks(connection))
        if crs:
            shapes[places] = to_globe(multipolygons(_on_map(pixels, own, images)), CRS.from_user_input(crs))
        else:
            for place, patch, shape in zip(places, own, multipolygons(pixels), strict=True):
                shapes[place] = None if stored[patch[0].region_id] else shape
    # These cannot be traced again: they reach off the Earth, or the user has set their outlines.
    for place in np.flatnonzero(shapely.is_missing(shapes)).tolist():
        parts = shapely.from_wkb([outline for each in patches[place] if (outline := stored[each.region_id])])
        shapes[place] = _union(shapely.make_valid(parts, method="structure", keep_collapsed=False))
    return shapes


def _images(connection: DuckDBPyConnection, ids: set[int]) -> dict[int, _Image]:
    theirs = among("image_id", sorted(ids))
    rows = connection.execute(f"SELECT image_id, width, height, crs, transform FROM images WHERE {theirs}").fetchall()
    maps = dict(connection.execute(f"SELECT image_id, label_map FROM previews WHERE {theirs}").fetchall())
    images = {image_id: _Image._make([*rest, maps[image_id]]) for image_id, *rest in rows if image_id in maps}
    if absent := ids - images.keys():
        raise LibraryError(f"image {min(absent)} has no label map to trace: check the library")
    return images


def _traced(patches: list[_Patch], images: dict[int, _Image], masks: Masks) -> Shapes:
    """In the pixels of their surfaces. Corners add up only where nothing overlaps, so a patch with objects is one mask."""
    merged = {place: masks.of(patch) for place, patch in enumerate(patches) if any(each.box for each in patch)}
    by_image: dict[int, dict[int, Member]] = defaultdict(dict)
    for place, patch in enumerate(patches):
        for region in () if place in merged else patch:
            by_image[region.image_id][region.region_id] = region
    corners = [_corners(images[image_id], list(own.values())) for image_id, own in by_image.items()]
    numbers = {region_id: n for n, region_id in enumerate(each for own in by_image.values() for each in own)}
    of_masks = {place: [n] for n, place in enumerate(merged, len(numbers))}
    parts = [of_masks.get(place) or [numbers[each.region_id] for each in patch] for place, patch in enumerate(patches)]
    everything = all_corners([*corners, *map(_corners_of_mask, merged.values())])
    return trace(everything, np.array([n for own in parts for n in own]), starts_of(list(map(len, parts))))


def _corners_of_mask(mask: Mask) -> Corners:
    """Each run is a rectangle, and the corners that two share cancel."""
    stride = mask.width + 1
    places, which = np.unique(np.concatenate([mask.edges, mask.edges + stride]), return_inverse=True)
    upper = np.tile([1, -1], len(mask.edges) // 2)
    weights = np.bincount(which, np.concatenate([upper, -upper])).astype(np.int8)
    rows, columns = np.divmod(places[weights != 0], stride)
    points = np.column_stack([columns + mask.x, rows + mask.y]).astype(float)
    return Corners(starts_of([len(points)]), points, weights[weights != 0])


def _corners(image: _Image, regions: list[Member]) -> Corners:
    labels = decode_labels(image.label_map)
    corners = corners_of(labels, [region.label for region in regions])
    # Dividing last puts the far edge exactly on the seam.
    points = corners.points * (image.width, image.height) / labels.shape[::-1] + (regions[0].x, regions[0].y)
    return corners._replace(points=points)


def _on_map(pixels: Shapes, patches: list[_Patch], images: dict[int, _Image]) -> Shapes:
    tiles = [images[patch[0].image_id] for patch in patches]
    fine = with_short_sides(pixels, np.array([max(t.width, t.height) * LONGEST_SIDE / WORKING_SIDE for t in tiles]))
    x, y = (fine.points - np.repeat([(patch[0].x, patch[0].y) for patch in patches], fine.sizes, axis=0)).T
    a, b, c, d, e, f = np.repeat(np.array([tile.transform for tile in tiles]).T, fine.sizes, axis=1)
    return fine._replace(points=np.column_stack([a * x + b * y + c, d * x + e * y + f]))


def _union(shapes: Sequence[Any]) -> shapely.MultiPolygon:
    return shapely.orient_polygons(shapely.MultiPolygon(list(shapely.get_parts(shapely.union_all(shapes)))))
