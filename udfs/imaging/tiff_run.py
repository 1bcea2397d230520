"""A run of a TIFF's strips or tiles, read at once and decoded in one call of libtiff.

Its LZW is twice as fast as tifffile's, and a file often has a strip for each row. imagecodecs gives it only whole
files, so the segments are read in behind a header that makes them the strips of a TIFF of their own.
"""

import operator
import struct
from itertools import accumulate

import numpy as np
from imagecodecs import tiff_decode
from PIL.ExifTags import Base
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

_CODECS = (COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_LONG = 4
# The header and the directory lie before this, and the tables of starts and sizes after it.
_TABLES = 256


class Run:
    def __init__(self, page: TiffPage, first: int, count: int) -> None:
        self._page, file, room = page, page.parent.filehandle, _TABLES + 8 * count
        offsets, sizes = page.dataoffsets[first : first + count], page.databytecounts[first : first + count]
        if (end := max(map(operator.add, offsets, sizes))) > file.size:
            end, sizes = file.size, tuple(min(size, file.size - at) for at, size in zip(offsets, sizes, strict=True))
        if end - (begin := min(offsets)) <= 2 * sum(sizes):  # They lie together, as they nearly always do.
            starts, reads = [room + at - begin for at in offsets], [(begin, room, end - begin)]
        else:
            starts = list(accumulate(sizes[:-1], initial=room))
            reads = list(zip(offsets, starts, sizes, strict=True))
        self._starts, self._sizes = starts, sizes
        self._content = np.empty(room + sum(size for _, _, size in reads), np.uint8).data
        for at, start, size in reads:
            file.seek(at)
            if file.readinto(self._content[start : start + size]) < size:  # type: ignore[arg-type]
                raise EOFError("the file has become shorter")

    def segments(self) -> list[memoryview]:
        """As they are coded. A sparse file has empty ones."""
        return [self._content[start : start + size] for start, size in zip(self._starts, self._sizes, strict=True)]

    @property
    def can_stack(self) -> bool:
        page = self._page
        is_plain = page.bitspersample in (8, 16) and page.sampleformat == page.fillorder == page.tiledepth == 1
        return is_plain and page.compression in _CODECS and page.photometric != PHOTOMETRIC.YCBCR and all(self._sizes)

    def stacked(self, rows: int, shape: tuple[int, int, int]) -> np.ndarray:
        """Segments of `rows` rows, one below the other, as (rows, columns, samples) of this shape."""
        page, order, count = self._page, self._page.parent.byteorder, len(self._sizes)
        tags = {
            Base.ImageWidth: shape[1],
            Base.ImageLength: shape[0],
            Base.BitsPerSample: page.bitspersample,
            Base.Compression: page.compression,
            Base.PhotometricInterpretation: PHOTOMETRIC.MINISBLACK,
            # One number stands in its entry, and more in a table.
            Base.StripOffsets: _TABLES if count > 1 else self._starts[0],
            Base.SamplesPerPixel: shape[2],
            Base.RowsPerStrip: rows,
            Base.StripByteCounts: _TABLES + 4 * count if count > 1 else self._sizes[0],
            Base.Predictor: page.predictor,
        }
        counts = dict.fromkeys((Base.StripOffsets, Base.StripByteCounts), count)
        head = struct.pack(f"{order}2sHIH", b"II" if order == "<" else b"MM", 42, 8, len(tags))
        head += b"".join(
            struct.pack(f"{order}HHII", tag, _LONG, counts.get(tag, 1), value) for tag, value in tags.items()
        )
        struct.pack_into(f"{order}{_TABLES}s{2 * count}I", self._content, 0, head, *self._starts, *self._sizes)
        return tiff_decode(self._content).reshape(shape)  # type: ignore[arg-type]
