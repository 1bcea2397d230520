"""The files beside a TIFF or a JPEG 2000 that say where it lies, or which of its pixels count."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

_FOR_THE_SUFFIX = {
    **dict.fromkeys(("tif", "tiff"), (".tfw", ".tifw", ".tiffw", ".wld", ".tab")),
    "jp2": (".j2w", ".jp2w", ".wld", ".tab"),
    "j2k": (".jkw", ".j2kw", ".wld", ".tab"),
}
_AFTER_THE_SUFFIX = (".aux.xml", ".msk")
# A GIS adds statistics to .aux.xml whenever it shows the raster. Those change nothing here.
_MEANING = re.compile(rb"<(SRS|GeoTransform|NoDataValue|ColorInterp|ColorTable|Description)\b.*?</\1>", re.DOTALL)


def side_hash(path: str, exists: Callable[[str], bool] = os.path.exists) -> str | None:
    """A digest of what the side files say, or None if they say nothing."""
    stem, _, suffix = path.rpartition(".")
    if suffix.lower() not in _FOR_THE_SUFFIX:
        return None
    digests = []
    for base, endings in ((stem, _FOR_THE_SUFFIX[suffix.lower()]), (path, _AFTER_THE_SUFFIX)):
        for ending in endings:
            if name := next(filter(exists, (base + ending, base + ending.upper())), None):
                content = Path(name).read_bytes()
                if ending == ".aux.xml":
                    content = b"".join(found[0] for found in _MEANING.finditer(content))
                digests += [hashlib.sha256(content).digest()] if content else []
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else None
