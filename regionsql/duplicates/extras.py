"""Whether a file holds more than the one picture, of eight bits, that is read and compared."""

import re
from contextlib import suppress

from PIL import Image

from ..udfs.imaging import jpeg_2000
from ..udfs.imaging.formats import format_of
from ..udfs.imaging.opening import binary_file, mapped
from ..udfs.imaging.tiff_page import first_page
from ..udfs.values import Source

# So many bytes name a format, which may do so in a box like a video's.
_WITH_FRAMES = ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "AVIF", "HEIF"]
_HEAD = 32
_MP_ENTRIES = 0xB002
# The box that starts an MP4 or a QuickTime file, and the one that starts the index of any.
_VIDEO = re.compile(rb"ftyp(?<=\0\0\0.ftyp)", re.DOTALL), re.compile(rb"mvhd(?<=moov\0\0\0.mvhd)", re.DOTALL)
_JPEG_END = re.compile(rb"\xff\xd9")
# Phones leave notes of up to so many bytes after a JPEG's end.
_LONGEST_NOTE = 4096
# In Google's XMP: the picture before its background was blurred, or the other eye's, and a recording.
_IN_XMP = (b"GImage:Data", b"GAudio:Data")
_PHOTOSHOP_LAYERS = 37724


def holds_more(image: Image.Image, source: Source, head_size: int) -> bool:
    """`image` is not yet decoded, and opening it read so many bytes."""
    if _is_deep(image):
        return True
    with mapped(source) as content:
        match format_of(bytes(content[:_HEAD])):
            case "JPEG" if any(name in body for _, body in getattr(image, "applist", ()) for name in _IN_XMP):
                return True
            case "JPEG" if "mp" not in image.info:
                return _has_trailer(content, head_size)
            case "JXL" if "has_more" in image.info and image.info["has_more"]():
                return True
            case "JPEG2000" if image.mode != "P" and jpeg_2000.band_count(content) > len(image.getbands()):
                return True
            case "TIFF" if _has_more_in_page(source):
                return True
        return any(box.search(content, _HEAD) for box in _VIDEO) or _has_more_pictures(source)


def _is_deep(image: Image.Image) -> bool:
    if "bit_depth" in image.info:
        return bool(image.info["bit_depth"] > 8)
    layout = next((tile.args for tile in getattr(image, "tile", ())), None)
    if image.format == "PPM" and isinstance(layout, tuple):  # It ends with the highest level.
        return bool(layout[-1] > 255) or image.mode[0] in "IF"
    return "deep" in image.info or image.mode[0] in "IF" or (image.format == "PNG" and ";16" in str(layout))


def _has_trailer(content: memoryview, head_size: int) -> bool:
    """Such as a motion photo's video, a sound or an archive. Padding does not count."""
    # A file with damaged metadata was read to its end. Its thumbnail's end then counts, which errs on the safe side.
    end = _JPEG_END.search(content, head_size if head_size < len(content) else 0)
    return end is not None and len(bytes(content[end.end() :]).strip(b"\0\xff")) > _LONGEST_NOTE


def _has_more_in_page(source: Source) -> bool:
    with first_page(source) as page:
        colors = {"RGB": 3, "YCBCR": 3, "CIELAB": 3, "SEPARATED": 4}.get(getattr(page.photometric, "name", ""), 1)
        has_alpha = any(page.extrasamples[:1])
        return (
            page.bitspersample > 8
            or page.samplesperpixel > colors + has_alpha
            or page.imagedepth > 1
            or _PHOTOSHOP_LAYERS in page.tags
            or any(not getattr(each, "is_reduced", False) for each in page.pages or ())
            # ImageJ and others describe a whole stack in its first page.
            or page.parent.series[0].size > page.size
        )


def _has_more_pictures(source: Source) -> bool:
    """Our readers see only a first frame. A phone's JPEG has previews too, and grey maps of gain or depth."""
    with (
        suppress(OSError),
        binary_file(source) as file,
        Image.open(file, formats=_WITH_FRAMES) as image,
    ):
        for frame in range(1, getattr(image, "n_frames", 1)):
            image.seek(frame)
            entries = getattr(image, "mpinfo", {}).get(_MP_ENTRIES)
            if not entries or not (image.mode == "L" or "Thumbnail" in entries[frame]["Attribute"]["MPType"]):
                return True
    return False
