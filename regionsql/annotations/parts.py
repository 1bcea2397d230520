"""Shapes of any kind as parts of one dimension each, which is what can be measured or drawn."""

from typing import NamedTuple

import numpy as np
import shapely

POINT, LINE, POLYGON = 0, 1, 2


class Parts(NamedTuple):
    """Single points, and for each shape its lines as one part and its polygons as one. `owners` are the shapes' places, in order."""

    geometries: np.ndarray
    owners: np.ndarray


def parts_of(shapes: np.ndarray) -> Parts:
    kinds = shapely.GeometryType
    is_mixed = np.isin(shapely.get_type_id(shapes), [kinds.MULTIPOINT, kinds.GEOMETRYCOLLECTION])
    plain = np.flatnonzero(~is_mixed & ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes))
    geometries, owners = list(shapes[plain]), plain.tolist()
    for place in np.flatnonzero(is_mixed).tolist():
        singles = _singles(shapes[place : place + 1])
        points, *others = (singles[shapely.get_dimensions(singles) == each] for each in (POINT, LINE, POLYGON))
        own = [*points, *(shapely.union_all(each) for each in others if len(each))]
        geometries += own
        owners += [place] * len(own)
    order = np.argsort(owners, kind="stable")
    return Parts(np.fromiter(geometries, object)[order], np.array(owners, np.int64)[order])


def _singles(shapes: np.ndarray) -> np.ndarray:
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes = shapely.get_parts(shapes)
    return shapes[~shapely.is_empty(shapes)]
