"""Whether a file is the one that was ingested."""

import hashlib
import os
from pathlib import Path


def hash_file(path: str | os.PathLike[str]) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_unchanged(path: str | os.PathLike[str], size: int, modified_ns: int | None, content_hash: str | None) -> bool:
    """Whether a file is still the one that was ingested: it has that size, and that time or else that hash."""
    status = os.stat(path)  # noqa: PTH116
    if status.st_size != size:
        return False
    return status.st_mtime_ns == modified_ns or (content_hash is not None and hash_file(path) == content_hash)
