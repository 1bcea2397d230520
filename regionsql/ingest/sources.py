"""From the paths and patterns that the user gave to a listing of files."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ..errors import ArgumentError
from ..udfs.names import path_to_text
from .changes import is_gone
from .exclusions import Exclusions
from .files import Listing, pattern_folders, resolve, walk
from .folders import Folders, is_within, parent
from .masks import Masks


def listed(source: Any) -> list[str | os.PathLike[str]]:
    sources = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    for each in sources:
        if not isinstance(each, str | os.PathLike) or each == "":
            raise ArgumentError(f"ingest takes paths, or a relation of names and blobs, not {each!r:.60}")
    return sources


def list_sources(
    sources: list[str | os.PathLike[str]],
    stored: Collection[str],
    failed: Collection[str],
    folders: Folders,
    exclude: list[str] | None,
    masks: Masks | None,
) -> Listing:
    """Also adds the sources' folders to `folders`."""
    roots, searched = resolve(sources), pattern_folders(sources)
    for root in roots:
        # A folder that the library knows may be on an unplugged drive. Any other is a typing mistake.
        if not Path(root).exists() and not any(is_within(path, path_to_text(root)) for path in stored):
            raise ArgumentError(f"no such file or folder: {path_to_text(root)}")

    # The shell may have expanded a pattern, so several paths are judged as its matches would be.
    within = _shared_folder([*roots, *searched]) if searched or len(roots) > 1 else None
    avoided = [masks.folder] if masks and masks.folder and masks.folder not in roots else []
    folders.add(map(path_to_text, searched), exclude)
    if exclude is not None:
        folders.add([path_to_text(root) for root in roots if Path(root).is_dir()], exclude)
    exclusions = Exclusions(folders.patterns | ({path_to_text(within): exclude} if within and exclude else {}))
    listing = walk(roots, stored, avoided, exclusions, within)
    folders.add(listing.folders)
    folders.add(
        [each for each in set(map(parent, listing.roots & listing.entries.keys())) if not folders.holding(each)]
    )
    if masks:
        masks.tell_from_images(listing)

    if searched:  # A pattern cannot match a file that has gone.
        starts = tuple(path_to_text(folder).rstrip(os.sep) + os.sep for folder in searched)
        unlisted = {*stored, *failed} - listing.entries.keys()
        listing.roots |= {path for path in unlisted if path.startswith(starts) and is_gone(path)}
    return listing


def _shared_folder(paths: list[str]) -> str | None:
    return os.path.commonpath(paths) if len({Path(path).anchor for path in paths}) == 1 else None
