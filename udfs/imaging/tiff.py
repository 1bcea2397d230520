"""Which reader a TIFF needs."""

import os
from contextlib import suppress

from PIL import TiffImagePlugin

from ..values import Source
from .opening import binary_file, pillow_guarded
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
