"""The text by which `images.crs` names a coordinate system: its code if it truly has one, and otherwise its WKT.

GDAL gives a system with no code the nearest one, whose datum may lie hundreds of metres off.
"""

import re
from functools import lru_cache
from typing import Any

import numpy as np

# About a millimetre.
_SAME_DEGREES = 1e-8
_DATUM = re.compile(r'\b(?:DATUM|ENSEMBLE)\["([^"]*)"')


def crs_name(crs: Any, x: np.ndarray, y: np.ndarray) -> str:
    """`crs` is rasterio's. A code must put these points on the map where it does."""
    wkt = crs.to_wkt()
    name, named = _nearest(wkt)
    if (theirs := named.to_wkt()) == wkt:
        return name
    # Two datums may agree on the way to WGS 84, and differ on the way to that of some shapes.
    return name if _DATUM.findall(theirs)[:1] == _DATUM.findall(wkt)[:1] and _agree(crs, named, x, y) else wkt


def is_same_system(stored: str | None, new: str | None) -> bool:
    """Up to version 0.2.0, the nearest code was stored."""
    return stored == new or bool(stored and new and "[" in new and _nearest(new)[0] == stored)


@lru_cache(256)
def _nearest(wkt: str) -> tuple[str, Any]:
    """GDAL searches its database for it, which takes longer than cutting a small raster."""
    from rasterio.crs import CRS

    name = CRS.from_wkt(wkt).to_string()
    return name, CRS.from_user_input(name)


def _agree(crs: Any, other: Any, x: np.ndarray, y: np.ndarray) -> bool:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    try:
        ours, theirs = (transform(each, "EPSG:4326", x.tolist(), y.tolist()) for each in (crs, other))
    except CPLE_BaseError:
        return False
    return bool(np.allclose(ours, theirs, rtol=0, atol=_SAME_DEGREES))
