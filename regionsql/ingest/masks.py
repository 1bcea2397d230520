"""Finding each image's mask by its name."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, ImageError
from ..storage.settings import settle
from ..udfs.imaging.formats import SUFFIXES
from ..udfs.names import path_to_text, text_to_path
from ..udfs.settings import Settings
from .files import Entry, Listing, hash_file, walk

# What labelling tools add to an image's name.
_TAG = re.compile(r"[._-](cp_masks|masks?|labels?|gt|seg|segmentation)$", re.IGNORECASE)


def _stem(name: str) -> str:
    return PurePath(name).stem if PurePath(name).suffix.lower() in SUFFIXES else name


class Masks:
    """A folder of label images, or a mapping from images' names to arrays or paths."""

    def __init__(self, source: Any) -> None:
        self.folder = None
        if isinstance(source, str | os.PathLike):
            self.folder = os.path.realpath(Path(source).expanduser())
            if not Path(self.folder).is_dir():
                raise ArgumentError(f"masks must be a folder, and {path_to_text(source)} is not one")
            source = {path: text_to_path(path) for path in walk([self.folder]).entries}
        elif not isinstance(source, Mapping):
            raise ArgumentError(f"masks must be a folder, or a dict of arrays by image name, not {source!r:.40}")
        self._exact: dict[str, list[tuple[PurePath, Any]]] = defaultdict(list)
        self._tagged: dict[str, list[tuple[PurePath, Any]]] = defaultdict(list)
        for key, mask in source.items():
            name = PurePath(path_to_text(key) if isinstance(key, os.PathLike) else str(key))
            self._exact[_stem(name.name)].append((name, mask))
            self._tagged[_TAG.sub("", _stem(name.name))].append((name, mask))

    def tell_from_images(self, listing: Listing) -> None:
        """A file that was listed as both is a mask if its name has a tag, and otherwise an image."""
        for path in list(listing.entries) if self.folder else ():
            name, stem = PurePath(path), _stem(PurePath(path).name)
            if any(name == other for other, _ in self._exact.get(stem, ())):
                if _TAG.search(stem):
                    listing.skip(listing.entries.pop(path).path)
                else:
                    for table in (self._exact, self._tagged):
                        table[stem] = [pair for pair in table[stem] if pair[0] != name]

    def attach(self, entry: Entry) -> None:
        """Give an entry its mask, or raise ImageError."""
        mask = self._find(PurePath(entry.path))
        if isinstance(mask, str | os.PathLike):
            entry.mask = Path(mask).absolute()
            try:
                entry.mask_hash = hash_file(entry.mask)
            except OSError as error:
                raise ImageError(f"its mask {path_to_text(mask)} cannot be read: {error.strerror}") from None
        else:
            entry.mask = np.ascontiguousarray(mask)
            entry.mask_hash = hashlib.sha256(
                f"{entry.mask.dtype}{entry.mask.shape}".encode() + entry.mask.tobytes()
            ).hexdigest()

    def _find(self, image: PurePath) -> Any:
        names = (image.name, _stem(image.name))
        found = next((table[name] for table in (self._exact, self._tagged) for name in names if table.get(name)), [])
        # A mask in a subfolder belongs to an image whose own folders have that name, where one has.
        ranks = [(_common_folders(image, name), name.name == image.name) for name, _ in found]
        best = [candidate for candidate, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if not best:
            where = f"in {path_to_text(self.folder)}" if self.folder else "among those given"
            raise ImageError(f"has no mask: none {where} is named {_stem(image.name)}")
        if len(best) > 1:
            raise ImageError(f"has more than one mask: {best[0][0]} and {best[1][0]}")
        return best[0][1]


def _common_folders(image: PurePath, mask: PurePath) -> int:
    pairs = zip(image.parent.parts[::-1], mask.parent.parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def with_masks(
    connection: DuckDBPyConnection, masks: Any, asked: dict[str, Any], rescan: bool
) -> tuple[Settings, Masks | None]:
    """The settings of an ingest, and its masks: those given, or the folder that the library remembers."""
    if masks is not None:
        if asked["segmenter"] not in (None, "masks"):
            raise ArgumentError(f"give masks or segmenter={asked['segmenter']!r}, not both")
        asked = asked | {"segmenter": "masks"}
    settings = settle(connection, asked, rescan)
    if settings.segmenter != "masks":
        return replace(settings, masks=None), None
    if masks is None and settings.masks is None:
        raise ArgumentError("this library's regions come from masks: give masks for the new images too")
    found = Masks(settings.masks if masks is None else masks)
    return replace(settings, masks=found.folder or settings.masks), found
