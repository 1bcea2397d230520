"""Giving each image of an ingest its mask, and reporting what the annotations get wrong."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..annotations.objects import Annotation, Objects, summary
from ..annotations.pairing import Pairing, as_named
from ..annotations.spellings import has_tag, stem
from ..annotations.stacks import prepared_mask
from ..annotations.text import read_names
from ..annotations.yolo import names_its_classes
from ..errors import ArgumentError, ImageError
from ..pixels.identity import hash_file
from ..storage.blobs import IS_BLOB
from ..storage.settings import settle, stored_settings
from ..udfs.files.stores import CONNECTIONS
from ..udfs.imaging.mask_reader import exif_orientation
from ..udfs.imaging.reader import read
from ..udfs.names import path_to_text, text_to_path
from ..udfs.settings import MASK_CHOICES, MASK_OPTIONS, Settings
from ..work.ahead import read_ahead
from .absence import is_gone
from .annotation_sources import Source, checked_source, read_source
from .entry import Entry
from .files import Listing
from .report import Report

Mask = Path | np.ndarray | Objects
# At this long side, saving a picture again changes it by less than so many levels on average.
_GLANCE, _RESAVED = 32, 3


class Masks:
    """A folder of label images or of YOLO files, a COCO file, or a mapping from images' names to masks.

    `held` gives the mask's hash for each file that the library has from the same source.
    """

    def __init__(self, source: Source, settings: Settings, held: Mapping[str, str]) -> None:
        # Where they come from, if from files; and the folder of label images, which are not images to ingest.
        self.source = str(source) if isinstance(source, Path) else None
        annotations, self._loose_faults, self._is_yolo, self.folder = read_source(source, settings, "masks")
        self._held = held
        options = settings.classes, settings.ignore, settings.instances
        self._options = (repr(options) if any(options) else "") + "stored" * (settings.drawn_on == "stored")
        self._use(annotations)
        # By path. For a blob, also how EXIF turns it, since its bytes are not kept.
        self.given, self.orientations = dict[str, Annotation](), dict[str, int]()

    def _use(self, annotations: list[Annotation]) -> None:
        self._annotations, self._pairing = annotations, Pairing(annotations, self._holds)
        self._held_paths = {as_named(path): path for path in self._held}  # A URL does not read back from a PurePath.
        self._pairing.add_images(self._held_paths, are_listed=False)

    def _holds(self, image: PurePath, annotation: Annotation) -> bool:
        try:
            held = self._held.get(path := self._held_paths.get(image, ""))
            return held is not None and not is_gone(path) and held == self._prepared(annotation.mask)[1]
        except ImageError:
            return False

    def tell_from_images(self, listing: Listing) -> None:
        """A file that was listed as both is a mask if its name has a tag, and otherwise an image."""
        if self.folder and self.folder == self.source:
            for each in self._annotations:
                if each.title in listing.entries and has_tag(each.paths[0]):
                    listing.skip(listing.entries.pop(each.title).path)
            self._use([each for each in self._annotations if each.title not in listing.entries])
        self._pairing.add_images(map(as_named, listing.entries), are_listed=True)

    def hash_likely_copies(self, entries: Iterable[Entry]) -> None:
        """A URL or a member may stand in for the file that lies beside the annotations, if it has the same bytes."""
        likely = [entry for entry in entries if entry.virtual and self._pairing.may_be_a_copy(as_named(entry.path))]
        for entry, _ in read_ahead(Entry.content, likely, CONNECTIONS):
            self._pairing.add_listed(as_named(entry.path), entry.content_hash, is_blob=False)

    def attach(self, entry: Entry) -> None:
        """Give an entry its mask, or raise ImageError."""
        image = as_named(entry.path)
        self._pairing.add_listed(image, entry.content_hash if entry.is_blob else None, entry.is_blob)
        if found := self._pairing.find(image):
            self.given[entry.path] = found
            if entry.blob is not None:
                with suppress(ImageError):
                    self.orientations[entry.path] = exif_orientation(entry.blob)
            if found.refusal:
                raise ImageError(f"its annotations cannot be used: {found.refusal}")
        elif reason := self._why_none(entry):
            raise ImageError(f"has no mask: {reason}")
        entry.mask, entry.mask_hash = self._prepared(found.mask if found else Objects([]))

    def is_anothers(self, path: str, mask_hash: str | None) -> bool:
        """Whether an image is stored with the mask of another of its name, as version 0.2.0 could give it."""
        with suppress(ImageError):
            hashes = (self._prepared(each.mask)[1] for each in self._pairing.namesakes(as_named(path)))
            return not self._pairing.find(as_named(path)) and any(each == mask_hash for each in hashes)
        return False

    def _why_none(self, entry: Entry) -> str | None:
        """None where that is no fault: in YOLO, an image with no object needs no file."""
        image = as_named(entry.path)
        for annotation, owner in self._pairing.unknown_owners(image):
            if _looks_like(entry, owner):
                return f"{annotation.title} is for {owner}, which looks like it but has other bytes. Ingest that file, or move it away"
        if self._is_yolo:
            return None
        if namesakes := self._pairing.namesakes(image):
            return f"{namesakes[0].title} is for another image of that name"
        where = f"in {path_to_text(self.source)}" if self.source else "among those given"
        return f"none {where} is named {stem(image.name)}"

    def _prepared(self, given: Any) -> tuple[Mask, str]:
        """The mask as a worker takes it, and a hash of all that decides its regions."""
        mask = prepared_mask(given)
        if isinstance(mask, Path):
            digest = _hash_mask(mask)
        elif isinstance(mask, Objects):
            digest = _hash(repr((mask[:2], mask.panoptic and _hash_mask(mask.panoptic))).encode())
        else:
            digest = _hash(f"{mask.dtype}{mask.shape}".encode() + mask.tobytes())
        return mask, _hash(f"{digest}{self._options}".encode()) if self._options else digest

    def add_findings(self, report: Report, stored: Iterable[str]) -> None:
        """Every ingest reports them, since the faults stay in the files."""
        for path in self.outbid:
            report.errors[path] = f"cannot have the objects of {self.given[path].title}, which a later image claims"
        for path, annotation in self.given.items():
            if annotation.faults:
                _warn(report, path, f"left out of {self._file_of(annotation)}: {summary(annotation.faults)}")
        source, used = path_to_text(self.source or ""), set(self.given.values())
        if self._loose_faults:
            _warn(report, source, f"left out: {summary(self._loose_faults)}")
        if self._is_yolo and report.succeeded and not used:
            _warn(report, source, "none of its labels is for these images, so each is one region of no class")
        unused = [
            each
            for each in self._annotations
            if each not in used and isinstance(each.mask, Objects) and each.mask.shapes
        ]
        if unused:  # One that lies beside the others was left out on purpose.
            self._pairing.add_with_neighbours([as_named(path) for path in (*stored, *report.errors)])
        for annotation in unused:
            if not self._pairing.has_image(annotation):
                report.errors[annotation.title] = "is annotated, but there is no such image"

    @cached_property
    def outbid(self) -> list[str]:
        """Once all have come: those that were given annotations to which a later image has as good a claim."""
        doubtful = (path for path in self.given if self._pairing.is_blob_with_namesake(as_named(path)))
        return [path for path in doubtful if not self._is_still_own(path, self.given[path])]

    def _is_still_own(self, path: str, annotation: Annotation) -> bool:
        """Blobs come one by one, so the first of a name is paired before its namesakes are known."""
        try:
            return self._pairing.find(as_named(path)) is annotation
        except ImageError:
            return False

    def _file_of(self, annotation: Annotation) -> str:
        return annotation.title if self._is_yolo else path_to_text(self.source or "")


def _looks_like(entry: Entry, file: PurePath) -> bool:
    """As a copy does that was saved again or resized."""
    with suppress(ImageError, OSError):
        own, other = (read(each, _GLANCE).rgb for each in (entry.source, Path(text_to_path(str(file)))))
        return own.shape == other.shape and np.abs(own - other.astype(int)).mean() < _RESAVED
    return False


def _warn(report: Report, path: str, warning: str) -> None:
    report.warnings[path] = "; ".join(filter(None, [warning, report.warnings.get(path)]))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _hash_mask(file: Path) -> str:
    try:
        return hash_file(file)
    except OSError as error:
        raise ImageError(f"its mask {path_to_text(file)} cannot be read: {error.strerror}") from None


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
        if settings.classes or settings.ignore or settings.instances or settings.drawn_on or settings.yolo_shapes:
            raise ArgumentError("classes, ignore, instances, drawn_on and yolo_shapes go with masks")
        return replace(settings, masks=None), None
    source = _source(settings.masks if masks is None else masks)
    settings = _for_source(source, settings, Settings(**stored_settings(connection)), asked)
    held = {}
    if isinstance(source, Path) and str(source) == settings.masks:
        files = f"SELECT path, mask_hash FROM images WHERE NOT missing AND NOT {IS_BLOB}"
        held = dict(connection.execute(files).fetchall())
    found = Masks(source, settings, held)
    return replace(settings, masks=found.source or settings.masks), found


def _for_source(source: Source, settings: Settings, stored: Settings, asked: dict[str, Any]) -> Settings:
    """Each set keeps its options. A new one takes over the last one's way of reading labels, but never in place of its own."""
    by_source = dict(stored.earlier_masks or {})
    if stored.masks:  # It is there already if arrays came since, with options of their own.
        by_source.setdefault(stored.masks, {name: getattr(stored, name) for name in MASK_OPTIONS})
    given = {name: asked[name] for name in MASK_OPTIONS if asked[name] is not None}
    options = by_source.pop(str(source), None) if isinstance(source, Path) else None
    if options is None:
        options = dict.fromkeys(MASK_CHOICES)
        if stored.classes and "classes" not in given and isinstance(source, Path) and names_its_classes(source):
            options["classes"] = None
    return replace(settings, earlier_masks=by_source or None, **options | given)


def _source(masks: Any) -> Source:
    if masks is None:
        raise ArgumentError("this library's regions come from masks: give masks for the new images too")
    return checked_source(masks, "masks")
