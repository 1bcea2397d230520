"""The libraries that shapes need."""

from importlib.util import find_spec

from ..errors import RegionSQLError


def need_geo() -> None:
    if not all(map(find_spec, ("shapely", "rasterio", "pyogrio"))):
        raise RegionSQLError("shapes need the geo extra: install regionsql[geo]")
