"""Whether a file has the pixels that were stored for it. Those of a stack or a VRT lie in other files too."""

from typing import NamedTuple

from ..pixels.identity import holds_no_pixels, pixels_hash
from ..udfs.values import Row


class Hashes(NamedTuple):
    """These columns of a stored image."""

    content_hash: str
    side_hash: str | None

    def is_same_file(self, path: str, content_hash: str | None, side_hash: str | None) -> bool:
        """Whether it is that picture, however it is read now. A stack's first file vouches for it, and a VRT does not."""
        return self.content_hash == content_hash and (self.side_hash == side_hash or not holds_no_pixels(path))

    def has_same_pixels(self, file: Row) -> bool:
        """By the columns of a new image."""
        return self.of_pixels(file) == pixels_hash(file)

    def of_pixels(self, file: Row) -> str:
        """For a file that is read as this new one is."""
        return pixels_hash(file | self._asdict())
