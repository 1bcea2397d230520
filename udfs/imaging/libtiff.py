"""Many of a TIFF's strips or tiles in one call of libtiff.

Its LZW is twice as fast as tifffile's, and a file often has a strip for each row. imagecodecs gives it only whole
files, so the segments are handed over as the strips of a TIFF of their own.
"""

import struct
from itertools import accumulate

import numpy as np
from imagecodecs import tiff_decode
from PIL.ExifTags import Base
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

_CODECS = (COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_HEADER_SIZE, _LONG = 8, 4


def can_stack(page: TiffPage) -> bool:
    is_plain = page.bitspersample in (8, 16) and page.sampleformat == 1 and page.fillorder == 1 and page.tiledepth == 1
    return is_plain and page.compression in _CODECS and page.photometric != PHOTOMETRIC.YCBCR


def stacked(page: TiffPage, segments: list[memoryview], rows: int, shape: tuple[int, int, int]) -> np.ndarray:
    """Segments of `rows` rows, one below the other, as (rows, columns, samples) of this shape."""
    order, sizes = page.parent.byteorder, list(map(len, segments))
    *starts, table_start = accumulate(sizes, initial=_HEADER_SIZE)
    tags = {
        Base.ImageWidth: shape[1],
        Base.ImageLength: shape[0],
        Base.BitsPerSample: page.bitspersample,
        Base.Compression: page.compression,
        Base.PhotometricInterpretation: PHOTOMETRIC.MINISBLACK,
        # One number stands in its entry, and more in a table.
        Base.StripOffsets: table_start if len(sizes) > 1 else starts[0],
        Base.SamplesPerPixel: shape[2],
        Base.RowsPerStrip: rows,
        Base.StripByteCounts: table_start + 4 * len(sizes) if len(sizes) > 1 else sizes[0],
        Base.Predictor: page.predictor,
    }
    counts = dict.fromkeys((Base.StripOffsets, Base.StripByteCounts), len(sizes))
    entries = [struct.pack(f"{order}HHII", tag, _LONG, counts.get(tag, 1), value) for tag, value in tags.items()]
    table = struct.pack(f"{order}{2 * len(sizes)}I", *starts, *sizes)
    header = struct.pack(f"{order}2sHI", b"II" if order == "<" else b"MM", 42, table_start + len(table))
    directory = [struct.pack(f"{order}H", len(entries)), *entries, bytes(4)]
    return tiff_decode(b"".join([header, *segments, table, *directory])).reshape(shape)
