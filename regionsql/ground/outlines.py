"""The outline of some regions together.

They are joined in pixels, where borders and seams meet exactly. Their stored outlines would leave slivers.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import shapely
from duckdb import DuckDBPyConnection
from rasterio.crs import CRS

from ..db.statements import among
from ..storage.chosen import look_up
from ..udfs.describe.globe import OffTheEarthError, to_globe
from ..udfs.describe.outlines import LONGEST_SIDE, shapes_by_label
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.picture import WORKING_SIDE
from .patches import placed


class _Region(NamedTuple):
    image_id: int
    label: int
    surface: int
    x: int
    y: int
    outline: bytes | None


def _as_stored(regions: list[_Region]) -> Any:
    """For outlines that cannot be traced again, such as those that the user has set."""
    outlines = shapely.from_wkb([each.outline for each in regions if each.outline])
    return shapely.union_all(shapely.make_valid(outlines, method="structure", keep_collapsed=False))


class _Joiner:
    def __init__(self, connection: DuckDBPyConnection, image_ids: list[int]) -> None:
        theirs = among("image_id", image_ids)
        found = connection.execute(
            f"SELECT image_id, width, height, crs, transform FROM images WHERE {theirs}"
        ).fetchall()
        self._images = {image_id: rest for image_id, *rest in found}
        self._maps = dict(connection.execute(f"SELECT image_id, label_map FROM previews WHERE {theirs}").fetchall())
        self._shapes = lru_cache(256)(self._trace)

    def _trace(self, image_id: int) -> dict[int, Any]:
        """By label, in the image's own pixels."""
        labels, size = decode_labels(self._maps[image_id]), self._images[image_id][:2]
        return {
            label: shapely.transform(shape, lambda points: points * size / labels.shape[::-1])
            for label, shape in shapes_by_label(labels, labels >= 0).items()
        }

    def on_one_surface(self, regions: list[_Region]) -> Any:
        parts = [
            shapely.transform(self._shapes(each.image_id)[each.label], lambda points, each=each: points + each[3:5])
            for each in regions
        ]
        pixels, first = shapely.union_all(shapely.get_parts(parts)), regions[0]
        width, height, crs, transform = self._images[first.image_id]
        if not crs:
            return _as_stored(regions) if first.outline else pixels
        to_map, longest = np.reshape(transform, (2, 3)), max(width, height) * LONGEST_SIDE / WORKING_SIDE
        on_map = shapely.transform(
            shapely.segmentize(pixels, longest), lambda points: (points - first[3:5]) @ to_map[:, :2].T + to_map[:, 2]
        )
        try:
            return to_globe(on_map, CRS.from_user_input(crs))
        except OffTheEarthError:
            return _as_stored(regions)

    def join(self, regions: list[_Region]) -> bytes:
        by_surface = defaultdict(list)
        for region in regions:
            by_surface[region.surface].append(region)
        shapes = list(map(self.on_one_surface, by_surface.values()))
        whole = shapes[0] if len(shapes) == 1 else shapely.union_all(shapes)
        return shapely.to_wkb(shapely.orient_polygons(shapely.multipolygons(shapely.get_parts(whole))))


def joined(
    connection: DuckDBPyConnection, groups: Sequence[Sequence[int]], of_photos: bool = False
) -> list[bytes | None]:
    """For each group, WKB in longitude and latitude. Regions with no place give none, or their pixels if `of_photos`."""
    row = f"({placed(connection)}, outline)"
    found = {key: _Region(*each) for key, each in look_up(connection, row, {each for ids in groups for each in ids})}
    members = [[found[each] for each in ids if of_photos or found[each].outline] for ids in groups]
    is_stored = [not own or (len(own) == 1 and own[0].outline is not None) for own in members]
    traced = {each.image_id for own, stored in zip(members, is_stored, strict=True) if not stored for each in own}
    joiner = _Joiner(connection, sorted(traced))
    return [
        (own[0].outline if own else None) if stored else joiner.join(own)
        for own, stored in zip(members, is_stored, strict=True)
    ]
