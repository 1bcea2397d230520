"""Whether a file is the one that was ingested."""

import hashlib
import os
from pathlib import Path

from ..udfs.files.virtual import VirtualFile
from ..udfs.values import Row


def hash_file(path: str | os.PathLike[str]) -> str:
    if isinstance(path, VirtualFile):
        return path.content_hash()
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_unchanged(path: str | os.PathLike[str], size: int, modified_ns: int | None, content_hash: str | None) -> bool:
    """Whether a file is still the one that was ingested: it has that size, and that time or else that hash."""
    status = os.stat(path)  # noqa: PTH116
    if status.st_size != size:
        return False
    return status.st_mtime_ns == modified_ns or (content_hash is not None and hash_file(path) == content_hash)


def holds_no_pixels(path: str) -> bool:
    return Path(path).suffix.lower() == ".vrt"


def pixels_hash(image: Row) -> str:
    """By these columns of `images`. The pixels of a stack or a VRT lie in other files too."""
    has_parts = image.get("band_files") or holds_no_pixels(image["path"])
    return f"{image['content_hash']}+{image['side_hash']}" if has_parts else image["content_hash"]
