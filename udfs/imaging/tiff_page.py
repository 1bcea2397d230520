"""A TIFF's first page, and its samples as they are stored, a few rows at a time."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from imagecodecs import jpeg8_decode
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from ..errors import ImageError, RegionSQLError
from ..values import Source
from .formats import MAX_PIXELS, TRUNCATED, unknown_content
from .opening import binary_file, format_at, reading_errors
from .tiff_run import Run

# So few that they stay in the cache from one step to the next.
_PIXELS_AT_ONCE = 2**18
NODATA_TAG = 42113
_FAXES = (COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4)
JPEGS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)

# Without a handler, Python prints tifffile's remarks on odd tags in the middle of the progress bar.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(source: Source) -> bool:
    return format_at(source) == "TIFF"


@contextmanager
def first_page(source: Source) -> Iterator[TiffPage]:
    """Any failure, also while the page is in use, is an ImageError."""
    with reading_errors(), binary_file(source) as file:
        head = file.read(32)
        file.seek(0)
        try:
            # The microscope formats would have tifffile read every page.
            page = TiffFile(file, name="image.tif", is_lsm=False, is_ndpi=False, is_scanimage=False).pages.first
        except Exception:  # A damaged directory raises nearly any type.
            raise ImageError(unknown_content(head)) from None
        if not page.imagewidth or not page.imagelength or page.dtype is None:
            raise ImageError(unknown_content(head))
        size, pieces = page.parent.filehandle.size, zip(page.dataoffsets, page.databytecounts, strict=False)
        cut = [start for start, count in pieces if count and start + count > size]
        # Some writers overstate the last count, so its codec is the judge. But these would fill in what is missing.
        if cut and (max(cut) >= size or page.compression in (*JPEGS, *_FAXES)):
            raise ImageError(TRUNCATED)
        try:
            yield page
        except Exception as error:
            if cut and not isinstance(error, RegionSQLError):
                raise ImageError(TRUNCATED) from error
            raise


def decodes_to_rgb(page: TiffPage) -> bool:
    """Whether the page's codec undoes YCbCr itself."""
    return page.compression in JPEGS and page.planarconfig == 1


def needs_libtiff(page: TiffPage) -> bool:
    """Fax and a few obsolete codecs, which Pillow's libtiff reads in all their variants."""
    if page.parent.is_bigtiff and page.parent.byteorder == ">":  # Pillow cannot open these.
        return False
    return page.compression in (*_FAXES, COMPRESSION.OJPEG) or page.compression not in TIFF.DECOMPRESSORS


def strips(page: TiffPage) -> Iterator[np.ndarray]:
    """From top to bottom, (rows, columns, samples) in this machine's byte order."""
    step = max(1, _PIXELS_AT_ONCE // page.imagewidth)
    for planes in _uncompressed(page, step) if page.is_final and not _subsampling(page) else _decoded(page, step):
        block = (planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)).astype(page.dtype, copy=False)
        yield block.view(np.uint8) if block.dtype == bool else block


def _uncompressed(page: TiffPage, step: int) -> Iterator[list[np.ndarray]]:
    """Such a file is often one strip, which need not be in memory whole."""
    planes, depth, height, width, samples = page.shaped
    row_size = width * samples * np.dtype(page.dtype).itemsize
    for top in range(0, height, step):
        rows = min(step, height - top)
        starts = (page.dataoffsets[0] + (plane * depth * height + top) * row_size for plane in range(planes))
        yield [_as_stored(page, start, (rows, width, samples)) for start in starts]


def _as_stored(page: TiffPage, start: int, shape: tuple[int, int, int]) -> np.ndarray:
    kind, file = np.dtype(page.dtype).newbyteorder(page.parent.byteorder), page.parent.filehandle
    file.seek(start)
    size = math.prod(shape) * kind.itemsize
    if start + size > file.size:
        raise ImageError(TRUNCATED)
    return np.frombuffer(file.read(size), kind).reshape(shape)


def _decoded(page: TiffPage, step: int) -> Iterator[Sequence[np.ndarray]]:
    planes, depth, height, width, samples = page.shaped
    rows, columns = _segment_shape(page)
    if rows * max(width, columns) * planes * samples * np.dtype(page.dtype).itemsize > 4 * MAX_PIXELS:
        raise ImageError(f"is stored in blocks of {columns:,} × {rows:,} pixels, too large to read: save it tiled")
    across, down, layers = -(-width // columns), -(-height // rows), -(-depth // page.tiledepth)
    run_rows = rows * max(1, step // rows)
    for top in range(0, height, run_rows):
        firsts = ((plane * layers * down + top // rows) * across for plane in range(planes))
        yield from zip(*(_blocks(page, first, min(run_rows, height - top), step) for first in firsts), strict=True)


def _segment_shape(page: TiffPage) -> tuple[int, int]:
    """The rows and columns of a tile or a strip."""
    if page.is_tiled:
        return page.tilelength, page.tilewidth
    return min(page.rowsperstrip, page.imagelength), page.imagewidth


def _blocks(page: TiffPage, first: int, height: int, step: int) -> Iterator[np.ndarray]:
    """So many rows of one plane, from the segment numbered `first` on. More than `step` are one row of segments."""
    (rows, columns), (width, samples) = _segment_shape(page), page.shaped[3:]
    count = math.ceil(height / rows) * math.ceil(width / columns)
    run = Run(page, first, count)
    if not run.can_stack:
        segments = [_segment(page, each, index) if each else None for index, each in enumerate(run.segments(), first)]
    elif page.is_tiled:
        segments = list(np.split(run.stacked(rows, (count * rows, columns, samples)), count))
    else:
        block = run.stacked(rows, (height, width, samples))
        yield from (block[top : top + step] for top in range(0, height, step))
        return
    for top in range(0, height, step):
        block = np.empty((min(step, height - top), width, samples), page.dtype)
        for (y, x), segment in zip(product(range(0, height, rows), range(0, width, columns)), segments, strict=True):
            target = block[y : y + rows, x : x + columns]
            # A sparse file leaves empty segments out.
            target[:] = page.nodata if segment is None else segment[top : top + len(target), : target.shape[1]]
        yield block


def _segment(page: TiffPage, content: Any, index: int) -> np.ndarray:
    if factors := _subsampling(page):
        return _from_subsampled(bytes(TIFF.DECOMPRESSORS[page.compression](content)), _segment_shape(page)[1], *factors)
    if page.compression == COMPRESSION.JPEG and page.planarconfig == 2:  # tifffile would ask for RGB of one plane.
        return np.atleast_3d(jpeg8_decode(content, tables=page.jpegtables))
    tables = {"jpegtables": page.jpegtables, "jpegheader": page.jpegheader} if page.compression in JPEGS else {}
    return np.asarray(page.decode(content, index, **tables)[0])[0]


def _subsampling(page: TiffPage) -> tuple[int, int] | None:
    if page.photometric != PHOTOMETRIC.YCBCR or page.compression in TIFF.IMAGE_COMPRESSIONS or page.planarconfig != 1:
        return None
    # The default is 2 × 2, but Pillow omits the tag and writes every sample.
    is_whole = page.compression == COMPRESSION.NONE and sum(page.databytecounts) >= page.nbytes
    across, down = page.subsampling or ((1, 1) if is_whole else (2, 2))
    return None if across == down == 1 else (across, down)


def _from_subsampled(content: bytes, columns: int, across: int, down: int) -> np.ndarray:
    """TIFF 6.0, section 21: each unit is `down` rows of `across` lumas, then one Cb and one Cr."""
    count, size = -(-columns // across), across * down + 2
    units = np.frombuffer(content, np.uint8, len(content) // (count * size) * count * size).reshape(-1, count, size)
    luma = units[..., :-2].reshape(-1, count, down, across).swapaxes(1, 2).reshape(-1, count * across)
    return np.dstack([luma, units[..., -2:].repeat(down, axis=0).repeat(across, axis=1)])
