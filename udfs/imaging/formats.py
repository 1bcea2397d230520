"""Which files are images, and how large they may be. This module imports no decoder."""

import re
from importlib.util import find_spec

from ..errors import ImageError

FORMAT_NAMES = "JPEG, PNG, TIFF, WebP, AVIF, HEIC, JPEG XL, JPEG 2000, GIF, BMP, PNM or camera RAW"
RAW_SUFFIXES = frozenset({
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos", ".mrw",
    ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f",
})  # fmt: skip
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif",
    ".hif", ".gif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jxl", ".jp2", ".jpf", ".jpx", ".j2k", ".j2c",
    ".jpc", ".jph", *RAW_SUFFIXES,
})  # fmt: skip
MAX_PIXELS = 300_000_000
# A raster is never in memory whole.
MAX_RASTER_PIXELS = 100_000_000_000
MAX_BANDS = 1000

TRUNCATED = "is truncated: some of its pixels are missing"
NO_VALID_PIXEL = "has no valid pixel: all are transparent or nodata"

TIFF_SIGNATURE = re.compile(rb"II[*+]\0|MM\0[*+]")
VRT_START = re.compile(rb"<VRTDataset\b")
ASCII_GRID_START = re.compile(rb"\s*ncols\s+\d", re.IGNORECASE)
# GeoPackage, netCDF, HDF 5 and 4, GRIB, NITF and Surfer.
_OTHER_RASTER = re.compile(
    rb"SQLite format 3\0.{52}GP|CDF[\x01\x02\x05]|\x89HDF|\x0e\x03\x13\x01|GRIB|NITF0|DS(AA|BB|RB)", re.DOTALL
)
ERDAS_START = b"EHFA_HEADER_TAG\0"
# Canon's three, Olympus, Panasonic, Fujifilm, Minolta, Sigma and Phase One. The other makers' files start as any TIFF.
RAW_SIGNATURE = re.compile(
    rb"II\*\0.{4}CR\x02|.{4}ftypcrx |II.{4}HEAPCCDR|IIR[OS]\x08\0|MMOR\0\0|IIU\0|FUJIFILMCCD|\0MRM|FOVb|II\*\0.{4}IIII",
    re.DOTALL,
)
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n",
    "TIFF": TIFF_SIGNATURE.pattern,
    "WEBP": rb"RIFF.{4}WEBP",
    "HEIF": rb".{4}ftyp(avi[fs]|hei[cxms]|hev[cxms]|m[is]f1)",
    "JXL": rb"\xff\x0a|\0\0\0\x0cJXL \r\n",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  \r\n",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PPM": rb"P[1-6fF]\s*#|P[1-6fF]\s+\d+\s+[#\d]",
}
_SIGNATURE = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), each) for name, each in _SIGNATURES.items()), re.DOTALL
)


def format_of(head: bytes) -> str | None:
    """The format that a file's first bytes announce. AVIF counts as HEIF."""
    found = _SIGNATURE.match(head)
    return found.lastgroup if found else None


def looks_like_image(head: bytes) -> bool:
    """Whether a file's first 32 bytes announce one of our formats."""
    return bool(format_of(head) or RAW_SIGNATURE.match(head))


def missing_extra(suffix: str) -> str | None:
    """The extra that files with this suffix need, unless it is installed."""
    return "raw" if suffix.lower() in RAW_SUFFIXES and find_spec("rawpy") is None else None


def unknown_content(head: bytes) -> str:
    """Why a file that starts with `head` was not taken for an image."""
    if not head:
        return "is empty"
    if looks_like_image(head):
        return "has a damaged header, or a pixel layout that is not supported"
    if VRT_START.search(head):
        return "is a VRT, which is read only from a plain local file whose name ends in .vrt"
    if head.startswith(b"ENVI"):
        return "is an ENVI header with no data file beside it: name the data file, which has the header's name"
    if ASCII_GRID_START.match(head):
        return "is an ASCII grid, which is read only from a file whose name ends in .asc"
    if _OTHER_RASTER.match(head):
        return "is in one of GDAL's formats that are not read: convert a raster with gdal_translate -co TILED=YES FILE out.tif"
    if re.search(rb"<(!doctype html|html|head|body)", head, re.IGNORECASE):
        return "is a web page, not an image"
    return f"is not a {FORMAT_NAMES} image"


def check_bands(count: int) -> None:
    if count > MAX_BANDS:
        raise ImageError(f"has {count:,} bands, over the limit of {MAX_BANDS:,}")


def check_pixels(width: int, height: int, most: int) -> None:
    if width * height > most:
        raise ImageError(f"is {width:,} × {height:,} pixels, over the limit of {most:,}")
