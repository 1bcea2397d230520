"""A TIFF's first page, and its samples as they are stored, a few rows at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np
from imagecodecs import jpeg8_decode
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from ..errors import ImageError
from ..values import Source
from .formats import MAX_PIXELS, TIFF_SIGNATURE, unknown_content
from .opening import binary_file, reading_errors

_PIXELS_AT_ONCE = 2**20
JPEGS = (COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)

# Without a handler, Python prints tifffile's remarks on odd tags in the middle of the progress bar.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(source: Source) -> bool:
    with reading_errors(), binary_file(source) as file:
        return bool(TIFF_SIGNATURE.match(file.read(4)))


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
        yield page


def decodes_to_rgb(page: TiffPage) -> bool:
    """Whether the page's codec undoes YCbCr itself."""
    return page.compression in JPEGS and page.planarconfig == 1


def needs_libtiff(page: TiffPage) -> bool:
    """Fax and a few obsolete codecs, which Pillow's libtiff reads in all their variants."""
    if page.parent.is_bigtiff and page.parent.byteorder == ">":  # Pillow cannot open these.
        return False
    return page.compression in (2, 3, 4, COMPRESSION.OJPEG) or page.compression not in TIFF.DECOMPRESSORS


def strips(page: TiffPage) -> Iterator[np.ndarray]:
    """From top to bottom, (rows, columns, samples) in this machine's byte order."""
    step = max(1, _PIXELS_AT_ONCE // page.imagewidth)
    for block in _uncompressed(page, step) if page.is_final and not _subsampling(page) else _decoded(page, step):
        block = block.view(np.uint8) if block.dtype == bool else block
        yield from (block[top : top + step] for top in range(0, len(block), step))


def _uncompressed(page: TiffPage, step: int) -> Iterator[np.ndarray]:
    """Such a file is often one strip, which need not be in memory whole."""
    planes, depth, height, width, samples = page.shaped
    kind = np.dtype(page.dtype).newbyteorder(page.parent.byteorder)
    for top in range(0, height, step):
        rows, parts = min(step, height - top), []
        for plane in range(planes):
            start = page.dataoffsets[0] + (plane * depth * height + top) * width * samples * kind.itemsize
            size = rows * width * samples * kind.itemsize
            if len(content := _bytes(page, start, size)) < size:
                raise ImageError("is truncated")
            parts.append(np.frombuffer(content, kind).reshape(rows, width, samples))
        yield np.concatenate(parts, axis=2, dtype=page.dtype)


def _decoded(page: TiffPage, step: int) -> Iterator[np.ndarray]:
    planes, depth, height, width, samples = page.shaped
    rows, columns = (page.tilelength, page.tilewidth) if page.is_tiled else (min(page.rowsperstrip, height), width)
    if rows * max(width, columns) * planes * samples * np.dtype(page.dtype).itemsize > 4 * MAX_PIXELS:
        raise ImageError(f"is stored in blocks of {columns:,} × {rows:,} pixels, too large to read: save it tiled")
    across, down, layers = -(-width // columns), -(-height // rows), -(-depth // page.tiledepth)
    step = rows * max(1, step // rows)
    for top in range(0, height, step):
        block = np.full((min(step, height - top), width, planes * samples), page.nodata, page.dtype)
        for plane, y, x in product(range(planes), range(0, len(block), rows), range(0, width, columns)):
            index = (plane * layers * down + (top + y) // rows) * across + x // columns
            if page.databytecounts[index]:  # A sparse file leaves empty blocks out.
                target = block[y : y + rows, x : x + columns, plane * samples : (plane + 1) * samples]
                target[:] = _segment(page, index, columns)[: len(target), : target.shape[1]]
        yield block


def _bytes(page: TiffPage, start: int, count: int) -> bytes:
    file = page.parent.filehandle
    file.seek(start)
    return file.read(max(0, min(count, file.size - start)))


def _segment(page: TiffPage, index: int, columns: int) -> np.ndarray:
    content = _bytes(page, page.dataoffsets[index], page.databytecounts[index])
    if len(content) < page.databytecounts[index] and page.compression in JPEGS:  # libjpeg would fill in grey.
        raise ImageError("is truncated")
    if factors := _subsampling(page):
        return _from_subsampled(bytes(TIFF.DECOMPRESSORS[page.compression](content)), columns, *factors)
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
