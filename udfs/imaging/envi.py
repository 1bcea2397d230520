"""What GDAL's ENVI driver leaves undone."""

import os
from typing import Any

import numpy as np

from ..errors import ImageError
from ..values import Source
from .formats import TRUNCATED
from .opening import binary_file


def header_fields(dataset: Any) -> dict[str, str]:
    """Named in lower case, with underscores."""
    return {name.lower(): value for name, value in dataset.tags(ns="ENVI").items()}


def check_length(dataset: Any, source: Source) -> None:
    """GDAL takes a short file for a sparse one, and reads zeros."""
    fields, samples = header_fields(dataset), dataset.width * dataset.height * dataset.count
    length = int(fields.get("header_offset") or 0) + samples * np.dtype(dataset.dtypes[0]).itemsize
    with binary_file(source) as file:
        if fields.get("file_compression", "0").strip() == "0":
            is_whole = file.seek(0, os.SEEK_END) >= length
        else:  # gzip ends with the low bits of the length.
            file.seek(-4, os.SEEK_END)
            is_whole = int.from_bytes(file.read(), "little") == length % 2**32
    if not is_whole:
        raise ImageError(TRUNCATED)


def band_names(dataset: Any) -> tuple[str | None, ...]:
    """GDAL's descriptions have the wavelength added."""
    names = [name.strip() for name in header_fields(dataset).get("band_names", "").strip("{} ").split(",")]
    return tuple(names) if len(names) == dataset.count and all(names) else dataset.descriptions
