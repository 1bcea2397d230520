"""Which listed files are the bands of one raster: those that the user joins now, and those joined before."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import ArgumentError, ImageError
from ..storage.aside import is_aside
from ..udfs.files.paths import is_virtual
from ..udfs.imaging.sources import Stack, band_files_of
from ..udfs.names import path_to_text, text_to_path
from ..udfs.settings import Settings
from .absence import is_gone
from .exclusions import Exclusions
from .files import Listing, pattern_folders, resolve, walk
from .stored_files import Stored
from .virtual_walk import as_root


def files_to_stack(sources: Iterable[str | os.PathLike[str]], exclude: list[str] | None) -> list[str]:
    """In the order given. A folder or a pattern gives its rasters, with B2 before B10."""
    files: list[str] = []
    for source in sources:
        roots = resolve([source])
        if is_virtual(as_root(roots[0])):
            raise ArgumentError(f"stack joins plain local files, not those by URL or in an archive: {roots[0]}")
        if not Path(roots[0]).exists():
            raise ArgumentError(f"no such band file: {path_to_text(roots[0])}")
        folders = pattern_folders([source]) or [root for root in roots if Path(root).is_dir()]
        if folders and not (roots := _rasters_in(roots, folders[0], exclude)):
            raise ArgumentError(f"no raster to stack in {path_to_text(source)}")
        files += roots
    if not files:
        raise ArgumentError("stack needs some files")
    return list(dict.fromkeys(files))


def _rasters_in(roots: list[str], folder: str, exclude: list[str] | None) -> list[str]:
    """A scene comes with previews. But where no file is a raster, the bands are plain pictures."""
    from ..udfs.imaging.tiling import is_raster

    listing = walk(roots, exclusions=Exclusions({path_to_text(folder): exclude or []}), within=folder)
    for path, reason in listing.unreadable.items():
        raise ArgumentError(f"{path}: {reason}")
    files = sorted(map(text_to_path, listing.entries), key=_natural_order)
    # A damaged TIFF is no raster, and must not drop out in silence.
    return [file for file in files if is_raster(file, Settings()) or _is_damaged(file)] or files


def _is_damaged(file: str) -> bool:
    from ..udfs.imaging.reader import read

    try:
        read(file, 1)
    except ImageError:
        return True
    return False


def _natural_order(path: str) -> list[tuple[str, int]]:
    """Suffixes do not count, so B8 comes before B8A."""
    stem = os.path.splitext(path)[0].casefold()  # noqa: PTH122
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d*)", stem)]


def join(listing: Listing, stored: Mapping[str, Stored], files: Sequence[str]) -> dict[str, str]:
    """Make a stack of the listing's one file. Gives warnings by path, for when it is stored."""
    if (entry := listing.entries.get(path_to_text(files[0]))) is None:
        raise ArgumentError(f"{path_to_text(files[0])} is not a raster")
    entry.read_as(band_files_of(files[0], files[1:]))
    notes, earlier = [], stored.get(entry.path)
    if earlier and earlier.band_files and earlier.band_files != entry.band_files:
        notes.append(
            f"this replaces its earlier stack, with {', '.join(earlier.band_files)}. To keep both, put another file first"
        )
    elif earlier and entry.band_files and not earlier.band_files:
        notes.append("the stack replaces the image that this file was alone. To keep both, put another file first")
    if not entry.band_files:
        notes.append("is the only file, so nothing is stacked on it")
    return {entry.path: "; ".join(notes)} if notes else {}


def keep_stacks(listing: Listing, stored: Mapping[str, Stored]) -> None:
    """List each stored stack, also one that has moved, in place of its files."""
    stacks = {path: row for path, row in stored.items() if row.band_files and not is_aside(path)}
    if not stacks:
        return
    parts: set[str] = set()
    by_size: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for path, row in stacks.items():
        parts.update(others := _others(path, row.band_files))
        by_size[row.file_size][row.content_hash].append(path)
        if path not in listing.entries and not listing.entries.keys().isdisjoint(others):
            _list_too(listing, path)
    found_again: set[str] = set()
    for entry in listing.entries.values():
        if entry.path in stacks:
            entry.read_as(stacks[entry.path].band_files)
        # Band files often have the size of their first, and are not to be read at every ingest.
        elif entry.file_size in by_size and not entry.virtual and entry.path not in stored and entry.path not in parts:
            origins = by_size[entry.file_size].get(content[0], []) if (content := entry.content()) else []
            if origin := next((each for each in origins if _is_its_first(entry.path, each, stacks[each])), None):
                entry.read_as(stacks[origin].band_files)
                found_again.add(origin)

    firsts = {path: row.band_files for path, row in stacks.items()}
    firsts |= {path: entry.band_files for path, entry in listing.entries.items() if entry.band_files}
    for first, band_files in firsts.items():
        # One that the library also holds by itself is kept up to date.
        left_out = [each for each in _others(first, band_files) if each not in stored and each not in firsts]
        if count := sum(listing.entries.pop(each, None) is not None for each in left_out):
            listing.skipped["band files of a stack"] += count
            if first not in found_again and is_gone(first):
                listing.unreadable[first] = (
                    "is missing, and is the first file of a stack: restore it, or prune the stack"
                )


def _others(first: str, band_files: tuple[str, ...]) -> list[str]:
    return list(map(path_to_text, Stack(Path(text_to_path(first)), band_files).files[1:]))


def _list_too(listing: Listing, path: str) -> None:
    if (file := Path(text_to_path(path))).is_file():
        listing.add(os.fspath(file), file.stat())


def _is_its_first(path: str, origin: str, row: Stored) -> bool:
    """Whether a file with the bytes of a stack's first is that one: moved, or in a copy of all its files."""
    others = _others(path, row.band_files)
    return path not in others and (is_gone(origin) or not any(map(is_gone, others)))
