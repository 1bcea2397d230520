"""Opening a TIFF or a JPEG 2000 with rasterio, and what its samples mean."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from tifffile import PHOTOMETRIC

from ..errors import ImageError
from ..values import Row, Source
from . import jpeg_2000
from .band_form import BandForm
from .color_space import named_space
from .formats import MAX_PIXELS, MAX_RASTER_PIXELS
from .opening import check_pixels, mapped, reading_errors
from .tiff_form import Form
from .tiff_page import first_page, is_tiff


class Opened(NamedTuple):
    """`dataset` is rasterio's. `facts` are the columns of `images` that all of its tiles share."""

    dataset: Any
    form: BandForm
    facts: Row


@contextmanager
def open_dataset(source: Source, cache_mb: int) -> Iterator[Opened]:
    """Any failure, also while the dataset is in use, is an ImageError."""
    try:
        import rasterio
    except ImportError:
        raise ImageError(
            "is an aerial raster, which needs the geo extra: install regionsql[geo]", lasting=False
        ) from None
    with reading_errors(), warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        # Workers already take every core.
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=cache_mb * 2**20, GDAL_NUM_THREADS="1"))
        if isinstance(source, bytes):
            name, size = stack.enter_context(rasterio.MemoryFile(source)).name, len(source)
        else:
            path = Path(source).absolute()
            if any("\udc80" <= letter <= "\udcff" for letter in os.fspath(path)):  # GDAL takes only UTF-8 names.
                link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "raster")
                link.symlink_to(path)
                path = link
            name, size = os.fspath(path), path.stat().st_size
        dataset, form = stack.enter_context((_tiff if is_tiff(source) else _jpeg_2000)(source, name))
        _check_size(dataset, size)
        yield Opened(dataset, form, {})


@contextmanager
def _tiff(source: Source, name: str) -> Iterator[tuple[Any, BandForm]]:
    import rasterio

    with first_page(source) as page:
        form = Form(page)
        # GDAL would convert inks and Lab in its own way, and only at 8 bits.
        raw = form.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
        with rasterio.open(f"GTIFF_RAW:{name}" if raw else name, driver="GTiff") as dataset:
            if form.photometric == PHOTOMETRIC.YCBCR and dataset.colorinterp[0].name == "red":
                form.photometric = PHOTOMETRIC.RGB
            yield dataset, form


@contextmanager
def _jpeg_2000(source: Source, name: str) -> Iterator[tuple[Any, BandForm]]:
    import rasterio

    carrier = Image.new("1", (0, 0))
    with mapped(source) as content:
        jpeg_2000.whole_codestream(content)
        carrier.info.update(jpeg_2000.color_notes(content))
    with rasterio.open(name, driver="JP2OpenJPEG") as dataset:
        kind = np.dtype(dataset.dtypes[0])
        bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8 * kind.itemsize))
        yield dataset, BandForm(kind, bits, [1, 2, 3] if dataset.count >= 3 else [1], named_space(carrier))


def _check_size(dataset: Any, file_size: int) -> None:
    width, height = dataset.width, dataset.height
    check_pixels(width, height, MAX_RASTER_PIXELS)
    if width * height > max(10**9, 2000 * file_size):
        raise ImageError(f"declares {width:,} × {height:,} pixels, but holds only {file_size:,} bytes")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > 4 * MAX_PIXELS:
        raise ImageError(f"is stored in blocks of {columns:,} × {rows:,} pixels, too large to read: save it tiled")
