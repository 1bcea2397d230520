"""From the paths and patterns that the user gave to a listing of files."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from ..errors import ArgumentError
from ..udfs.files.addresses import public, scrubbed
from ..udfs.files.outer import start_afresh
from ..udfs.files.paths import INSIDE, is_url, is_virtual, origin_of, split_member
from ..udfs.names import path_to_text
from ..work.progress import Progress
from .absence import is_gone
from .exclusions import Exclusions
from .files import Listing, local_patterns, pattern_folders, resolve
from .folders import Folders, holders_of, parent
from .masks import Masks
from .virtual_walk import as_root, fixed_part, walk_anywhere

_COLLAPSED = re.compile(r"[a-z][a-z0-9+]+:/", re.IGNORECASE)


def listed(source: Any) -> list[str | os.PathLike[str]]:
    sources = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
    for each in sources:
        if not isinstance(each, str | os.PathLike) or each == "":
            raise ArgumentError(
                f"ingest takes paths, URLs, or a table of URLs or blobs, not {scrubbed(repr(each)):.60}"
            )
        if isinstance(each, PurePath) and _COLLAPSED.match(each.as_posix()) and not os.path.lexists(each):
            raise ArgumentError("a URL must be given as a string: a Path drops one of its two slashes")
    return sources


def shared_paths(sources: list[str | os.PathLike[str]]) -> list[str]:
    """Those that several of the given URLs have, once they have lost their secrets."""
    counts = Counter(public(str(url)) for url in set(filter(is_url, sources)))
    return [path for path, count in counts.items() if count > 1]


def list_sources(
    sources: list[str | os.PathLike[str]],
    stored: Collection[str],
    failed: Collection[str],
    folders: Folders,
    exclude: list[str] | None,
    masks: Masks | None,
    stand_alone: bool,
    progress: Progress,
) -> Listing:
    """Also adds the sources' folders to `folders`."""
    roots = resolve(sources)
    # A stored file that is gone is no folder to search.
    searched = [each for each in pattern_folders(sources) if path_to_text(each) not in stored]
    local = [root for root in roots if not is_virtual(as_root(root))]
    virtual = [fixed_part(as_root(root)).rstrip("/") for root in roots if is_virtual(as_root(root))]
    holders = cache(lambda: holders_of(stored))
    for root in (split_member(root)[0] for root in roots if not is_url(root)):
        # A folder that the library knows may be on an unplugged drive. Any other is a typing mistake.
        if not Path(root).exists() and path_to_text(root) not in holders():
            raise ArgumentError(f"no such file or folder: {path_to_text(root)}")

    # The shell may have expanded a pattern, so several paths are judged as its matches would be.
    within = _shared_folder([*local, *searched]) if searched or len(local) > 1 else None
    avoided = [masks.folder] if masks and masks.folder and masks.folder not in roots else []
    folders.add(map(path_to_text, searched), exclude)
    if exclude is not None:
        folders.add([path_to_text(root) for root in local if Path(root).is_dir()], exclude)
    given = {path_to_text(within): exclude} if within and exclude else {}
    if exclude is not None:
        given |= {(origin_of(each) or each) if stand_alone else each: exclude for each in virtual}
    exclusions = Exclusions(folders.patterns | given)
    start_afresh()
    listing = walk_anywhere(roots, stored, avoided, exclusions, within, stand_alone=stand_alone, progress=progress)
    origins = set(map(origin_of, roots))
    listing.absences.may_ask = lambda url: origin_of(url) in origins
    if listing.not_found:
        _settle_not_found(listing, holders(), is_alone=len(roots) == 1 and not stand_alone)
    folders.add(listing.folders.intersection(virtual), exclude)
    folders.add(listing.folders)
    lone = (path for path in listing.roots & listing.entries.keys() if not is_virtual(path))
    folders.add([each for each in set(map(parent, lone)) if not folders.holding(each)])
    folders.note_given(_to_repeat(sources, roots, listing))
    if masks:
        masks.tell_from_images(listing)

    if searched:  # A pattern cannot match a file that has gone.
        starts = tuple(path_to_text(folder).rstrip(os.sep) + os.sep for folder in searched)
        unlisted = {*stored, *failed} - listing.entries.keys()
        listing.roots |= {path for path in unlisted if path.startswith(starts) and is_gone(path)}
    return listing


def _to_repeat(sources: list[str | os.PathLike[str]], roots: list[str], listing: Listing) -> set[str]:
    """The folders and the patterns."""
    patterns = [root for root in roots if is_virtual(root) and fixed_part(root) != root and root not in listing.entries]
    # A folder's own name may look like a pattern.
    searched = {fixed_part(each) for each in patterns if each.rstrip("/") not in listing.folders}
    named = {as_root(root).rstrip("/") for root in roots}
    parts = [root for root in named if split_member(root)[1] and root in listing.roots and root not in listing.entries]
    failed = listing.unreadable.keys() | listing.not_found.keys()
    return {*(listing.folders - (searched - named)), *parts, *patterns, *local_patterns(sources)} - failed


def _settle_not_found(listing: Listing, holders: Collection[str], is_alone: bool) -> None:
    """What the library knows has gone missing. Anything else is a typing mistake, or a dead link among many."""
    for path, reason in listing.not_found.items():
        if path in holders:
            listing.roots |= {path, path + INSIDE}
        elif is_alone:
            raise ArgumentError(f"no such file or folder: {path} ({reason})")
        else:
            listing.unreadable[path] = reason
            listing.folders.discard(path)


def _shared_folder(paths: list[str]) -> str | None:
    return os.path.commonpath(paths) if len({Path(path).anchor for path in paths}) == 1 else None
