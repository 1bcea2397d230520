"""Which reader a TIFF needs."""

import os
from collections.abc import Callable
from contextlib import suppress

from PIL import TiffImagePlugin

from ..settings import Settings
from ..values import Source
from .opening import binary_file, opened, pillow_guarded
from .picture import Picture
from .side_files import side_hash

# GeoTIFF's pixel scale, tie points, transformation and keys, and GDAL's nodata.
_RASTER_TAGS = {33550, 33922, 34264, 34735, 42113}


def is_raster(source: Source, any_tiff: bool = False) -> bool:
    """Whether this is a TIFF for rasterio: one that is georeferenced, or has samples that Pillow cannot read."""
    with pillow_guarded(), binary_file(source) as file:
        head = file.read(16)
        if head[:4] not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return False
        tags = set()
        with suppress(Exception):  # The reader says what is wrong with a damaged file.
            directory = TiffImagePlugin.ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
            file.seek(directory.next)
            directory.load(file)
            tags = set(directory)
        if any_tiff or tags & _RASTER_TAGS or (not isinstance(source, bytes) and side_hash(os.fspath(source))):
            return True
        try:
            file.seek(0)
            layout = TiffImagePlugin.TiffImageFile(file).tag_v2
        except SyntaxError:
            return TiffImagePlugin.IMAGEWIDTH in tags
        # Pillow scrambles deep samples that are stored plane by plane, unless libtiff decompresses them.
        planar, bits = layout.get(TiffImagePlugin.PLANAR_CONFIGURATION), layout.get(TiffImagePlugin.BITSPERSAMPLE, [1])
        return planar == 2 and len(bits) > 1 and max(bits) > 8 and layout.get(TiffImagePlugin.COMPRESSION, 1) == 1


def read_tiff(source: Source, size_for: Callable[[int, int], tuple[int, int]], settings: Settings | None) -> Picture:
    """The first page, upright and in sRGB, at the size that `size_for` gives for its width and height."""
    from .raster import open_raster
    from .reader import _shrink

    if is_raster(source):
        with open_raster(source) as raster:
            return raster.overview(size_for(raster.width, raster.height))
    with opened(source) as image:
        return _shrink(image, size_for(*image.size))
