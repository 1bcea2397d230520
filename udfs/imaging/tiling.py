"""Which files are rasters, to be cut into tiles: those with a place and, with the geo extra, those of bands."""

import os
from contextlib import suppress
from importlib.util import find_spec

from PIL.ExifTags import Base
from tifffile import TiffPage

from ..errors import ImageError
from ..settings import Settings
from ..values import Source
from . import jpeg_2000
from .direction import Turn
from .drivers import ONLY_RASTERS
from .opening import driver_at, mapped, reading_errors
from .side_files import is_placed_photo, siblings_of, side_hash
from .sources import Stack, stays_a_photo
from .tiff_form import Form
from .tiff_page import NODATA_TAG, first_page

# GeoTIFF's pixel scale, tie points, transformation and keys.
_GEO_TAGS = (33550, 33922, 34264, 34735)


def is_raster(source: Source, settings: Settings) -> bool:
    if isinstance(source, Stack) or (driver := driver_at(source)) in ONLY_RASTERS:
        return True
    if driver in ("JPEG", "PNG"):
        with reading_errors():
            if isinstance(source, bytes) or stays_a_photo(source):
                return False
            return is_placed_photo(os.fspath(source), siblings_of(source))
    with suppress(ImageError):  # The reader says what is wrong with a damaged file.
        if driver == "GTiff":
            with first_page(source) as page:
                return is_raster_page(page, source, settings)
        if driver == "JP2OpenJPEG":
            return _is_raster_jpeg_2000(source, settings)
    return False


def is_raster_page(page: TiffPage, source: Source, settings: Settings) -> bool:
    if any(tag in page.tags for tag in _GEO_TAGS) or _has_side_files(source):
        return True
    with suppress(ImageError):
        form = Form(page)
        has_bands = (
            form.asked_bands(settings) or form.is_many_band or (NODATA_TAG in page.tags and len(form.bands) == 1)
        )
        is_photo = Base.Make in page.tags or any(Turn.to_upright(page.tags.valueof(Base.Orientation)))
        return bool(has_bands and form.is_light and not is_photo and find_spec("rasterio"))
    return False


def _is_raster_jpeg_2000(source: Source, settings: Settings) -> bool:
    with mapped(source) as content:
        if jpeg_2000.is_placed(content) or _has_side_files(source):
            return True
        count = jpeg_2000.band_count(content)
    has_bands = count > 4 or 0 < max(settings.band_numbers, default=0) <= count
    return bool(has_bands and find_spec("rasterio"))


def _has_side_files(source: Source) -> bool:
    return not isinstance(source, bytes) and side_hash(source) is not None
