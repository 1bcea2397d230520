"""Opening a raster or a stack with rasterio, and what its samples mean."""

import base64
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from tifffile import PHOTOMETRIC

from ..errors import ImageError
from ..values import Row, Source
from . import envi, jpeg_2000
from .acquisition import acquired_at
from .amended import Amended, Mixed, said_by_prj
from .band_form import BandForm
from .color_space import named_space
from .formats import MAX_PIXELS, MAX_RASTER_PIXELS, check_pixels
from .gdal_files import OPTIONS, GdalFiles, known_driver, naming
from .kept_open import KeptOpen
from .opening import mapped, reading_errors
from .side_files import Siblings, prj_of, siblings_of
from .sources import Stack
from .stack_member import Member
from .stacked import Stacked
from .tiff_form import Form
from .tiff_page import first_page
from .visible_bands import bands_of, visible_bands

# These drivers read a window of bare samples with no decoding.
_BARE = ("ENVI", "EHdr")
_LARGEST_CACHE = 2**30
# In pixels.
_MOST_REOPENED = 4096**2

# A file's size, time and `side_hash`.
Version = tuple[int, int | None, str | None]


class Opened(NamedTuple):
    """`dataset` is rasterio's, or reads as one. `facts` are the columns of `images` that all of its tiles share."""

    dataset: Any
    form: BandForm
    facts: Row


kept_open = KeptOpen[Opened](seconds=10)


@contextmanager
def open_dataset(source: Source, cache_mb: int, version: Version | None = None) -> Iterator[Opened]:
    """Any failure, also while the dataset is in use, is an ImageError.

    A caller that comes back for each part of a file gives its `version`. One that is slow to start on then stays open.
    """
    try:
        import rasterio
    except ImportError:
        raise ImageError(
            "is an aerial raster, which needs the geo extra: install regionsql[geo]", lasting=False
        ) from None
    with (
        reading_errors(),
        warnings.catch_warnings(action="ignore"),
        rasterio.Env(GDAL_CACHEMAX=cache_mb * 2**20, **OPTIONS),
    ):
        opened, held = kept_open.take((source, version)) or (None, ExitStack())
        with held:
            opened = opened or (_stack(source, held) if isinstance(source, Stack) else _file(source, held))
            yield opened
            if version and any(map(_is_slow_to_start, _files_of(opened.dataset))):
                kept_open.keep((source, version), opened, held)


def _files_of(dataset: Any) -> list[Any]:
    return [member.dataset for member in dataset.members] if isinstance(dataset, Stacked) else [dataset]


def _is_slow_to_start(dataset: Any) -> bool:
    """A JPEG, a PNG or an ASCII grid is decoded from its top, and a VRT has all its sources checked."""
    return dataset.driver in ("JPEG", "PNG", "AAIGrid", "VRT") and dataset.width * dataset.height > _MOST_REOPENED


def _stack(stack: Stack, held: ExitStack) -> Opened:
    members, opened = [], []
    for file in stack.files:
        with naming("band file", file):
            opened.append(_file(file, held))
            members.append(Member(file, opened[-1].dataset))
    dataset = Stacked(members)
    kind = np.dtype(dataset.dtypes[0])
    form = BandForm(
        kind, max(each.form.bits for each in opened) if kind == np.uint8 else 8 * kind.itemsize, dataset.visible
    )
    return Opened(dataset, form, opened[0].facts | {"band_files": list(stack.band_files)})


def _file(source: Source, held: ExitStack) -> Opened:
    driver, files = known_driver(source), GdalFiles(held)
    # Before the file is opened, which clears the error that GDAL keeps from a bad one.
    beside = {} if isinstance(source, bytes) else _said_by_prj(os.fspath(source), siblings_of(source))
    if driver == "GTiff":
        dataset, form = held.enter_context(_tiff(source, files))
    else:
        dataset, form = _jpeg_2000(source, files) if driver == "JP2OpenJPEG" else _other(source, driver, files)
    _check_size(dataset, files.size)
    if beside and not dataset.crs:
        dataset = Amended(dataset, **beside)
    return Opened(dataset, form, {"taken_at": acquired_at(dataset)})


def _said_by_prj(path: str, siblings: Siblings) -> dict[str, Any]:
    return said_by_prj(prj, siblings.read(prj)) if (prj := prj_of(path, siblings)) else {}


@contextmanager
def _tiff(source: Source, files: GdalFiles) -> Iterator[tuple[Any, BandForm]]:
    with first_page(source) as page:
        form = Form(page)
        # GDAL would convert inks and Lab in its own way, and only at 8 bits.
        raw = form.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
        dataset = files.open(source, "GTiff", "GTIFF_RAW:" if raw else "")
        if form.photometric == PHOTOMETRIC.YCBCR and dataset.colorinterp[0].name == "red":
            form.photometric = PHOTOMETRIC.RGB
        yield dataset, form


def _jpeg_2000(source: Source, files: GdalFiles) -> tuple[Any, BandForm]:
    with mapped(source) as content:
        jpeg_2000.whole_codestream(content)
        notes = jpeg_2000.color_notes(content)
    dataset = files.open(source, "JP2OpenJPEG")
    return dataset, _form(dataset, [1, 2, 3] if dataset.count >= 3 else [1], notes)


def _other(source: Source, driver: str, files: GdalFiles) -> tuple[Any, BandForm]:
    dataset = files.open(source, driver)
    if odd := next((kind for kind in dataset.dtypes if kind.startswith("complex")), None):
        raise ImageError(f"holds {odd} samples, which are not colours")
    if len(set(dataset.dtypes)) > 1:
        dataset = Mixed(dataset)
    if driver == "ENVI":
        dataset = Amended(dataset, descriptions=envi.band_names(dataset))
    profile = dataset.tags(ns="COLOR_PROFILE").get("SOURCE_ICC_PROFILE")
    notes = {"icc_profile": base64.b64decode(profile)} if profile else {}
    return dataset, _form(dataset, visible_bands(bands_of(dataset)), notes)


def _form(dataset: Any, bands: list[int], color_notes: dict[str, Any]) -> BandForm:
    carrier, kind = Image.new("1", (0, 0)), np.dtype(dataset.dtypes[0])
    carrier.info.update(color_notes.items())
    bits = int(dataset.tags(1, ns="IMAGE_STRUCTURE").get("NBITS", 8 * kind.itemsize))
    return BandForm(kind, bits, bands, named_space(carrier))


def make_room_for_strips(dataset: Any, rows: int) -> None:
    """Widen GDAL's cache, until the dataset's context ends, to the strips under so many rows.

    Strips that do not fit are decoded again for every band of every tile.
    """
    from rasterio.env import get_gdal_config, set_gdal_config

    striped = (
        each for each in _files_of(dataset) if each.block_shapes[0][1] >= each.width and each.driver not in _BARE
    )
    needed = sum(
        min(rows + each.block_shapes[0][0], each.height) * each.width * each.count * _sample_bytes(each)
        for each in striped
    )
    if get_gdal_config("GDAL_CACHEMAX") < (wanted := needed * 5 // 4) <= _LARGEST_CACHE:
        set_gdal_config("GDAL_CACHEMAX", wanted)


def _sample_bytes(dataset: Any) -> int:
    """With the byte of its mask."""
    return np.dtype(dataset.dtypes[0]).itemsize + (dataset.nodata is not None)


def _check_size(dataset: Any, file_size: int) -> None:
    width, height = dataset.width, dataset.height
    check_pixels(width, height, MAX_RASTER_PIXELS)
    if width * height > max(10**9, 2000 * file_size):
        raise ImageError(f"declares {width:,} × {height:,} pixels, but holds only {file_size:,} bytes")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > 4 * MAX_PIXELS:
        raise ImageError(f"is stored in blocks of {columns:,} × {rows:,} pixels, too large to read: save it tiled")
