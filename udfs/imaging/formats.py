"""Which files are images, and how large they may be. This module imports no decoder."""

import re

FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "PPM")
FORMAT_NAMES = "JPEG, PNG, TIFF, WebP, AVIF, HEIC, GIF, BMP or PNM"
SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".avif", ".heic", ".heif",
    ".hif", ".gif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm",
})  # fmt: skip
MAX_PIXELS = 300_000_000
# A raster is never in memory whole.
MAX_RASTER_PIXELS = 100_000_000_000

NO_VALID_PIXEL = "has no valid pixel: all are transparent or nodata"

_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG\r\n|II[*+]\0|MM\0[*+]|RIFF.{4}WEBP|GIF8[79]a|BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"
    rb"|.{4}ftyp(avi[fs]|hei[cxms]|hev[cx]|m[is]f1)|P[1-6]\s+(#|\d+\s+\d)",
    re.DOTALL,
)


def looks_like_image(head: bytes) -> bool:
    """Whether a file's first 32 bytes announce one of our formats."""
    return bool(_SIGNATURE.match(head))


def unknown_content(head: bytes) -> str:
    """Why a file that starts with `head` was not taken for an image."""
    if not head:
        return "is empty"
    if looks_like_image(head):
        return "has a damaged header, or a pixel layout that is not supported"
    if re.search(rb"<(!doctype html|html|head|body)", head, re.IGNORECASE):
        return "is a web page, not an image"
    return f"is not a {FORMAT_NAMES} image"
