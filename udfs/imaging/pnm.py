"""PBM, PGM, PPM and PFM files."""

import re
from typing import BinaryIO

import numpy as np
from PIL import Image

from ..errors import ImageError
from .deep import is_linear, to_bytes, unsure_median
from .formats import MAX_PIXELS, TRUNCATED, check_pixels
from .signals import LINEAR, Signals

_COLOR_FLOATS = re.compile(rb"PF\s+(\d+)\s+(\d+)\s+(-?)\S+\s")


def open_pnm(file: BinaryIO) -> Image.Image:
    header = _COLOR_FLOATS.match(file.read(100))
    if not header:  # Pillow reads all the others.
        return Image.open(file, formats=["PPM"])
    width, height = int(header[1]), int(header[2])
    check_pixels(width, height, MAX_PIXELS)
    file.seek(header.end())
    content = file.read(12 * width * height)
    if len(content) < 12 * width * height:
        raise ImageError(TRUNCATED)
    samples = np.frombuffer(content, "<f4" if header[3] else ">f4").reshape(height, width, 3)[::-1]
    image = Image.fromarray(to_bytes(samples, 1))
    if is_linear(samples):
        image.info.update(signals=Signals(transfer=LINEAR), deep=lambda: (samples, 1))
    if unsure_median(samples) is not None:
        taken = "dark enough to be linear light" if is_linear(samples) else "bright enough to be sRGB"
        image.info["doubt"] = (
            f"has floats and no profile, and is {taken}: if it is not, save it as a TIFF with its profile"
        )
    return image
