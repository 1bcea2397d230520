"""The outline of some regions and objects together.

They are joined in pixels, where borders and seams meet exactly. Their stored outlines would leave slivers.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
import shapely
from duckdb import DuckDBPyConnection
from rasterio.crs import CRS

from ..db.statements import among
from ..storage.named_rows import columns_of
from ..udfs.describe.globe import to_globe
from ..udfs.describe.outlines import LONGEST_SIDE, multipolygons
from ..udfs.describe.tracing import Corners, Shapes, all_corners, trace, with_short_sides
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.picture import WORKING_SIDE
from ..udfs.records import starts_of
from .columns import Places, grouped, label_maps
from .corners import corners_of_mask, corners_on_surface
from .masks import Masks
from .patches import members
from .surfaces import Tile

Groups = Sequence[Sequence[int]]


class _Image(NamedTuple):
    width: int
    height: int
    crs: str | None
    transform: list[float] | None


class _Patches(NamedTuple):
    """Patch i is places[starts[i]:starts[i + 1]], which lie on one surface. The first one's image places them on the map."""

    places: Places
    starts: np.ndarray
    # The group that each is of.
    owners: np.ndarray

    @classmethod
    def of(cls, places: Places, owners: np.ndarray) -> "_Patches":
        """`owners` has the group of each place."""
        order = np.lexsort((places.surface, owners))
        places, owners = places.at(order), owners[order]
        starts = np.flatnonzero(np.append(True, (np.diff(owners) != 0) | (np.diff(places.surface) != 0)))
        return cls(places, np.append(starts, len(owners)), owners[starts])

    @property
    def firsts(self) -> Places:
        return self.places.at(self.starts[:-1])

    def ids(self, patch: int) -> np.ndarray:
        return self.places.region_id[self.starts[patch] : self.starts[patch + 1]]

    def chosen(self, is_chosen: np.ndarray) -> "_Patches":
        sizes = np.diff(self.starts)
        return _Patches(self.places.at(is_chosen.repeat(sizes)), starts_of(sizes[is_chosen]), self.owners[is_chosen])


def joined(connection: DuckDBPyConnection, groups: Groups, of_photos: bool = False) -> list[bytes | None]:
    """For each group, WKB in longitude and latitude. Regions with no place give none, or their pixels if `of_photos`."""
    ids, owners = _flat(groups)
    outlines = np.full(len(groups), None)
    is_alone = np.bincount(owners)[owners] == 1
    stored = columns_of(connection, ids[is_alone], "outline")[0]
    outlines[owners[is_alone]] = stored.to_numpy()
    is_left = ~is_alone
    if of_photos:
        is_left[is_alone] = pc.is_null(stored).to_numpy()
    elif is_left.any():
        is_left[~is_alone] = columns_of(connection, ids[~is_alone], "outline IS NOT NULL")[0].to_numpy()
    if is_left.any():
        patches = _Patches.of(Places.of(connection, ids[is_left]), owners[is_left])
        _fill(outlines, patches.owners, _on_globe(connection, patches))
    return outlines.tolist()


def on_own_grid(connection: DuckDBPyConnection, groups: Groups) -> tuple[list[bytes | None], set[str]]:
    """For each group, WKB in its raster's coordinates, with every corner on its grid. Then the systems that those are in."""
    ids, owners = _flat(groups)
    outlines, places = np.full(len(groups), None), Places.of(connection, ids)
    images = _images(connection, places)
    if (is_placed := np.isin(places.image_id, [key for key, image in images.items() if image.crs])).any():
        patches = _Patches.of(places.at(is_placed), owners[is_placed])
        pixels = _traced(connection, patches, images, at_full_size=True)
        _fill(outlines, patches.owners, shapely.orient_polygons(_on_map(pixels, patches.firsts, images)))
    return outlines.tolist(), {image.crs for image in images.values() if image.crs}


def _flat(groups: Groups) -> tuple[np.ndarray, np.ndarray]:
    """All the ids, and the group of each."""
    return np.fromiter(chain.from_iterable(groups), np.int64), np.arange(len(groups)).repeat(list(map(len, groups)))


def _fill(outlines: np.ndarray, owners: np.ndarray, shapes: np.ndarray) -> None:
    """A group that lies on several surfaces has a shape on each."""
    is_only = np.bincount(owners)[owners] == 1
    outlines[owners[is_only]] = shapely.to_wkb(shapes[is_only])
    for owner, own in grouped(owners[~is_only]).items():
        outlines[owner] = union(shapes[~is_only][own]).wkb


def _on_globe(connection: DuckDBPyConnection, patches: _Patches) -> np.ndarray:
    images, firsts = _images(connection, patches.places), patches.firsts
    shapes = np.empty(len(patches.owners), object)
    for crs in {image.crs for image in images.values()}:
        is_own = np.isin(firsts.image_id, [key for key, image in images.items() if image.crs == crs])
        own = firsts.at(is_own)
        pixels = _traced(connection, patches.chosen(is_own), images)
        if crs:
            sides = _of_images(own, {key: max(image.width, image.height) for key, image in images.items()})
            fine = with_short_sides(pixels, sides * LONGEST_SIDE / WORKING_SIDE)
            shapes[is_own] = to_globe(_on_map(fine, own, images), CRS.from_user_input(crs))
        else:
            has_none = columns_of(connection, own.region_id, "outline IS NULL")[0].to_numpy()
            shapes[np.flatnonzero(is_own)[has_none]] = multipolygons(pixels)[has_none]
    # These cannot be traced again: they reach off the Earth, or the user has set their outlines.
    for patch in np.flatnonzero(shapely.is_missing(shapes)).tolist():
        parts = shapely.from_wkb(columns_of(connection, patches.ids(patch), "outline")[0].drop_null().to_numpy())
        shapes[patch] = union(shapely.make_valid(parts, method="structure", keep_collapsed=False))
    return shapes


def _images(connection: DuckDBPyConnection, places: Places) -> dict[int, _Image]:
    theirs = among("image_id", np.unique(places.image_id))
    rows = connection.execute(f"SELECT image_id, width, height, crs, transform FROM images WHERE {theirs}").fetchall()
    return {image_id: _Image(*rest) for image_id, *rest in rows}


def _of_images(places: Places, by_image: dict[int, Any]) -> np.ndarray:
    """For each place, the value of its image."""
    image_ids, which = np.unique(places.image_id, return_inverse=True)
    return np.array([by_image[each] for each in image_ids.tolist()])[which]


def _traced(
    connection: DuckDBPyConnection, patches: _Patches, images: dict[int, _Image], at_full_size: bool = False
) -> Shapes:
    """In the pixels of their surfaces. Corners add up only where nothing overlaps, so a patch with objects is one mask."""
    places, sizes = patches.places, np.diff(patches.starts)
    is_merged = np.logical_or.reduceat(places.is_object, patches.starts[:-1])
    is_plain = ~is_merged.repeat(sizes)
    # For each place, which of the corners below are its own. A merged patch has its mask's in its first place.
    numbers, corners, count = np.full(len(is_plain), -1), list[Corners](), 0
    plain = np.flatnonzero(is_plain)
    for rows, labels, tile in _tiles(connection, places.at(plain), images, at_full_size):
        wanted, which = np.unique(places.label[plain[rows]], return_inverse=True)
        corners.append(corners_on_surface(labels, wanted, tile))
        numbers[plain[rows]], count = count + which, count + len(wanted)
    if merged := np.flatnonzero(is_merged).tolist():
        known, masks = members(connection, set(places.region_id[~is_plain].tolist())), Masks(connection)
        corners += [corners_of_mask(masks.of(known[each] for each in patches.ids(patch).tolist())) for patch in merged]
        numbers[patches.starts[merged]] = count + np.arange(len(merged))
    return trace(all_corners(corners), numbers[numbers >= 0], starts_of(np.where(is_merged, 1, sizes)))


def _tiles(
    connection: DuckDBPyConnection, places: Places, images: dict[int, _Image], at_full_size: bool
) -> Iterator[tuple[np.ndarray, np.ndarray, Tile]]:
    """For each image: the rows of its places, its label map, and where it lies on its surface."""
    by_image = grouped(places.image_id)
    maps = label_maps(connection, list(by_image))
    for image_id, rows in by_image.items():
        size = images[image_id].width, images[image_id].height
        tile = Tile(image_id, places.x[rows[0]], places.y[rows[0]], *size)
        yield rows, decode_labels(maps[image_id], size if at_full_size else None), tile


def _on_map(pixels: Shapes, firsts: Places, images: dict[int, _Image]) -> np.ndarray:
    x, y = (pixels.points - np.column_stack([firsts.x, firsts.y]).repeat(pixels.sizes, axis=0)).T
    transforms = _of_images(firsts, {key: image.transform for key, image in images.items()})
    a, b, c, d, e, f = transforms.T.repeat(pixels.sizes, axis=1)
    return multipolygons(pixels._replace(points=np.column_stack([a * x + b * y + c, d * x + e * y + f])))


def union(shapes: Sequence[Any] | np.ndarray) -> shapely.MultiPolygon:
    return shapely.orient_polygons(shapely.MultiPolygon(list(shapely.get_parts(shapely.union_all(shapes)))))
