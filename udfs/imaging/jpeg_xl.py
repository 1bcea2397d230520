"""JPEG XL files, through libjxl."""

import io
from contextlib import suppress
from importlib.util import find_spec
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from ..errors import ImageError
from .boxes import boxes
from .deep import is_hdr, to_bytes
from .formats import MAX_PIXELS, check_pixels
from .jpeg import open_jpeg
from .jpeg_xl_header import read_header
from .signals import LINEAR, Signals

_CODESTREAM = b"\xff\x0a"


def open_jpeg_xl(file: BinaryIO) -> Image.Image:
    import imagecodecs

    content = file.read()
    parts = [(b"jxlc", memoryview(content))] if content.startswith(_CODESTREAM) else list(boxes(memoryview(content)))
    # Given only this, the decoder cannot stumble over metadata.
    codestream = b"".join(body[4:] if name == b"jxlp" else body for name, body in parts if name in (b"jxlc", b"jxlp"))
    header = read_header(codestream)
    check_pixels(*header.size, MAX_PIXELS)
    if any(name == b"jbrd" for name, _ in parts):  # A repacked JPEG, which decodes faster as what it was.
        with suppress(imagecodecs.JpegxlError, RuntimeError, ValueError):
            return open_jpeg(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(content, numthreads=1)))
    try:
        samples = imagecodecs.jpegxl_decode(codestream, index=0)
    except (imagecodecs.JpegxlError, RuntimeError) as error:
        raise ImageError(f"is truncated or damaged ({error})") from None
    channels = (1 if header.is_grey else 3) + header.has_alpha
    frame = samples
    if samples.ndim == 3:
        samples = samples[..., 0] if channels == 1 else samples[..., :channels]
    full_scale = 1 if samples.dtype.kind == "f" else 2**header.depth - 1
    image = Image.fromarray(to_bytes(samples, full_scale))
    image.info.update(signals=header.signals, deep=lambda: (samples, full_scale), highlights=is_hdr(samples))
    # Only the search for copies asks for these.
    image.info.update(
        bit_depth=header.depth, has_more=lambda: frame.size > samples.size or _is_animated(codestream, frame)
    )
    if header.signals is None and header.is_xyb:  # libjxl does not convert to a profile's space.
        image.info["signals"] = Signals(transfer=LINEAR)
    elif header.signals is None:
        image.info["icc_profile"] = _profile(codestream)
    with suppress(Exception):  # Damaged EXIF does not spoil the pixels.
        image.info["exif"] = _exif(parts)
        image.getexif().pop(Base.Orientation, None)  # The codestream's own counts, and the decoder applied it.
    return image


def _is_animated(codestream: bytes, frame: np.ndarray) -> bool:
    """Room for one frame is too little for an animation, which is then refused and not decoded."""
    from imagecodecs import jpegxl_decode

    try:
        jpegxl_decode(codestream, out=np.empty_like(frame))
    except ValueError:
        return True
    return False


def _profile(codestream: bytes) -> bytes:
    """The profile is entropy-coded, and imagecodecs does not hand it over."""
    if find_spec("pillow_jxl") is None:
        raise ImageError(
            "is a lossless JPEG XL with an ICC profile, which needs the jxl extra: install regionsql[jxl]",
            lasting=False,
        )
    from pillow_jxl import Decoder

    return bytes(Decoder(num_threads=0)(codestream)[3])


def _exif(parts: list[tuple[bytes, memoryview]]) -> bytes:
    from imagecodecs import brotli_decode

    for name, body in parts:
        if name == b"Exif" or (name == b"brob" and body[:4] == b"Exif"):
            content = bytes(body if name == b"Exif" else brotli_decode(bytes(body[4:])))
            return content[4 + int.from_bytes(content[:4]) :]
    return b""
