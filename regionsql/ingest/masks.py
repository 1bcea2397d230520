"""Finding each image's mask by its name."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..annotations.coco import read_coco
from ..annotations.objects import Objects
from ..annotations.stacks import is_stack, read_stack
from ..annotations.text import read_names
from ..annotations.yolo import label_files, read_yolo
from ..errors import ArgumentError, ImageError
from ..storage.settings import settle
from ..udfs.imaging.formats import SUFFIXES
from ..udfs.names import path_to_text, text_to_path
from ..udfs.settings import Settings
from .files import Entry, Listing, hash_file, walk
from .report import Report

# What labelling tools add to an image's name.
_TAG = re.compile(r"[._-](cp_masks|masks?|labels?|gt|seg|segmentation)$", re.IGNORECASE)


def _stem(name: str) -> str:
    return PurePath(name).stem if PurePath(name).suffix.lower() in SUFFIXES else name


class Masks:
    """A folder of label images or of YOLO files, a COCO file, or a mapping from images' names to masks."""

    def __init__(self, source: Any, settings: Settings) -> None:
        # Where they come from, if from files; and the folder of label images, which are not images to ingest.
        self.source: str | None = None
        self.folder: str | None = None
        self._is_yolo, self._used = False, set[PurePath]()
        options = settings.classes, settings.ignore, settings.instances
        self._options = repr(options) if any(options) else ""
        if isinstance(source, str | os.PathLike):
            self.source = os.path.realpath(Path(source).expanduser())
            source = self._read(Path(self.source), settings)
        elif not isinstance(source, Mapping):
            raise ArgumentError(
                f"masks must be a folder, a COCO file, or a dict of arrays by image name, not {source!r:.40}"
            )
        self._exact: dict[str, list[tuple[PurePath, Any]]] = defaultdict(list)
        self._tagged: dict[str, list[tuple[PurePath, Any]]] = defaultdict(list)
        for key, mask in source.items():
            name = PurePath(path_to_text(key) if isinstance(key, os.PathLike) else str(key))
            self._exact[_stem(name.name)].append((name, mask))
            self._tagged[_TAG.sub("", _stem(name.name))].append((name, mask))

    def _read(self, path: Path, settings: Settings) -> Mapping[Any, Any]:
        is_yaml = path.suffix.lower() in (".yaml", ".yml")
        if path.is_file() and not is_yaml:
            found = read_coco(path)
            folders = {str(each.panoptic.parent) for each in found.values() if each.panoptic} - {str(path.parent)}
            self.folder = min(folders, default=None)
            return found
        if not path.exists():
            raise ArgumentError(f"masks must be a folder or a COCO file, and {path_to_text(path)} is not one")
        folder = path.parent if path.is_file() else path
        if files := label_files(folder):
            self._is_yolo = True
            labels = read_yolo(folder, files, settings.classes or (read_names(path) if path.is_file() else None))
            return {file.with_suffix(".png"): objects for file, objects in labels.items()}
        self.folder = str(folder)
        return {each: text_to_path(each) for each in walk([self.folder]).entries}

    def add_findings(self, report: Report, stored: Iterable[str]) -> None:
        report.errors |= self._unmatched([*stored, *report.errors])

    def _unmatched(self, stored: Iterable[str]) -> dict[str, str]:
        """By name: why each annotated image is not in the library. One that lies beside the others was left out on purpose."""
        paths = [PurePath(path) for path in stored]
        known, folders = {_stem(path.name) for path in paths}, {path.parent for path in paths}
        beside = {_stem(name) for folder in folders if Path(folder).is_dir() for name in os.listdir(folder)}  # noqa: PTH208
        return {
            str(name.with_suffix(".txt") if self._is_yolo else name): "is annotated, but there is no such image"
            for stem, found in self._exact.items()
            for name, mask in found
            if isinstance(mask, Objects)
            and mask.shapes
            and name not in self._used
            and stem not in known
            and stem not in beside
        }

    def tell_from_images(self, listing: Listing) -> None:
        """A file that was listed as both is a mask if its name has a tag, and otherwise an image."""
        for path in list(listing.entries) if self.folder and self.folder == self.source else ():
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
            entry.mask_hash = _hash_mask(entry.mask)
        elif isinstance(mask, Objects) or is_stack(mask):
            entry.mask = objects = mask if isinstance(mask, Objects) else read_stack(mask)
            entry.mask_hash = _hash(repr((objects[:2], objects.panoptic and _hash_mask(objects.panoptic))).encode())
        else:
            entry.mask = np.ascontiguousarray(mask)
            entry.mask_hash = _hash(f"{entry.mask.dtype}{entry.mask.shape}".encode() + entry.mask.tobytes())
        if self._options:
            entry.mask_hash = _hash(f"{entry.mask_hash}{self._options}".encode())

    def _find(self, image: PurePath) -> Any:
        names = (image.name, _stem(image.name))
        found = next((table[name] for table in (self._exact, self._tagged) for name in names if table.get(name)), [])
        # A mask in a subfolder belongs to an image whose own folders have that name, where one has.
        ranks = [(_common_folders(image, name), name.name == image.name) for name, _ in found]
        best = [candidate for candidate, rank in zip(found, ranks, strict=True) if rank == max(ranks)]
        if not best and self._is_yolo:  # There, an image with no object needs no file.
            return Objects([])
        if not best:
            where = f"in {path_to_text(self.source)}" if self.source else "among those given"
            raise ImageError(f"has no mask: none {where} is named {_stem(image.name)}")
        if len(best) > 1:
            raise ImageError(f"has more than one mask: {best[0][0]} and {best[1][0]}")
        self._used.add(best[0][0])
        return best[0][1]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _hash_mask(file: Path) -> str:
    try:
        return hash_file(file)
    except OSError as error:
        raise ImageError(f"its mask {path_to_text(file)} cannot be read: {error.strerror}") from None


def _common_folders(image: PurePath, mask: PurePath) -> int:
    """YOLO keeps train/images beside train/labels."""
    folders = ([part for part in path.parent.parts[::-1] if part not in ("images", "labels")] for path in (image, mask))
    pairs = zip(*folders, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def with_masks(
    connection: DuckDBPyConnection, masks: Any, asked: dict[str, Any], rescan: bool
) -> tuple[Settings, Masks | None]:
    """The settings of an ingest, and its masks: those given, or the folder that the library remembers."""
    if masks is not None:
        if asked["segmenter"] not in (None, "masks"):
            raise ArgumentError(f"give masks or segmenter={asked['segmenter']!r}, not both")
        asked = asked | {"segmenter": "masks"}
    if isinstance(asked["classes"], str | os.PathLike):
        asked = asked | {"classes": read_names(Path(asked["classes"]).expanduser())}
    settings = settle(connection, asked, rescan)
    if settings.segmenter != "masks":
        if settings.classes or settings.ignore or settings.instances:
            raise ArgumentError("classes, ignore and instances go with masks")
        return replace(settings, masks=None), None
    if masks is None and settings.masks is None:
        raise ArgumentError("this library's regions come from masks: give masks for the new images too")
    found = Masks(settings.masks if masks is None else masks, settings)
    return replace(settings, masks=found.source or settings.masks), found
