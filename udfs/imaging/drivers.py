"""Which of GDAL's drivers reads a file. Left to itself, GDAL would also try those that reach the network."""

from pathlib import Path

from .formats import ASCII_GRID_START, ERDAS_START, format_of
from .side_files import ASCII_GRID, ON_DISK, Siblings, header_of
from .vrt import is_vrt

_FOR_THE_FORMAT: dict[str | None, str] = {
    "TIFF": "GTiff",
    "JPEG2000": "JP2OpenJPEG",
    "JPEG": "JPEG",
    "PNG": "PNG",
    "WEBP": "WEBP",
    "GIF": "GIF",
    "BMP": "BMP",
    "PPM": "PNM",
}
# No photo comes in these.
ONLY_RASTERS = ("VRT", "ENVI", "EHdr", "HFA", "AAIGrid")


def driver_of(head: bytes, path: str | None = None, siblings: Siblings = ON_DISK) -> str | None:
    """By a file's first 32 bytes and what lies beside it. A blob has no path."""
    driver = _FOR_THE_FORMAT.get(format_of(head))
    if head.startswith(ERDAS_START):
        return "HFA"
    # ENVI writes headers for TIFFs too. But bare samples may start as another format does by chance.
    if path is None or driver in ("GTiff", "JP2OpenJPEG", "PNG"):
        return driver
    if path.lower().endswith(ASCII_GRID) and ASCII_GRID_START.match(head):
        return "AAIGrid"
    if header := header_of(path, siblings):
        return header[1]
    return driver or ("VRT" if is_vrt(Path(path)) else None)
