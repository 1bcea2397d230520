"""Which side files are a photo's, by names alone. Paths are text, so they may be URLs or lie in archives."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ..udfs.files.paths import is_web, name_of
from ..udfs.imaging.formats import RAW_SUFFIXES, SUFFIXES

_SIDE_SUFFIXES = (".xmp", ".json")
# darktable's further versions of a.CR2 are a_01.CR2.xmp, and so on.
_VERSION = re.compile(r"(.+)_\d\d(\.[^.]+)")

# Takeout adds this to a photo's name, cuts the whole to so many characters, and then numbers any repeats.
_SUPPLEMENT, _TAKEOUT_LENGTH = ".supplemental-metadata", 46
_REPEAT = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
_EDITED = re.compile(
    r"-(?:edit(?:ed|e|at|ado|ada)?|ha editado|bearbeitet|modifié|modificato|bewerkt|edytowane|redigert|redigeret|redigerad"
    r"|muokattu|upraveno|szerkesztve|измененный|編集済み|已修改|수정됨|effects)(?=(?:\(\d+\))?$)"
)
# Elsewhere, a.json beside a.jpg is a data set's annotation.
_TAKEOUT_FOLDER = re.compile("takeout|google(?!apis)", re.IGNORECASE)
_BARE_JSON = re.compile(rf"[ -\-/-~]{{0,{_TAKEOUT_LENGTH - 1}}}\.json")  # Short, in ASCII, and with no other dot.
# Takeout splits a folder over numbered archives, and may part a photo from its JSON. A browser may add (1) to a name.
_TAKEOUT_ROOT = "!/Takeout/"
_PART = re.compile(r"(?<!\d)\d{1,3}(?: ?\(\d+\))?(?=\.(?:zip|tgz|tar|tar\.gz)$)", re.IGNORECASE)


class Kind(Enum):
    """In the order in which they count."""

    OWN = auto()  # a.CR2.xmp, of darktable and digiKam.
    STEM = auto()  # a.xmp, of Lightroom.
    VERSION = auto()
    RAWS = auto()  # a.xmp, for a JPEG that has a raw file beside it.
    TAKEOUT = auto()


class SideFile(NamedTuple):
    path: str
    kind: Kind


def split_path(path: str) -> tuple[str, str]:
    """The folder, with its last slash, and the name."""
    cut = max(path.rfind("/"), path.rfind(os.sep)) + 1
    return path[:cut], path[cut:]


def _name(path: str) -> str:
    """A server may write a(1).jpg as a%281%29.jpg."""
    return name_of(path) if "%" in path and is_web(path) else split_path(path)[1]


def split_name(name: str) -> tuple[str, str]:
    """The stem, and the suffix in lower case."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, dot + suffix.lower()) if stem else (name, "")


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def bearing_on_side_files(paths: Collection[str]) -> list[str]:
    """Of one folder's files: those that may be side files, and the photos that these may belong to. None if there is no such side file."""
    sides = [path for path in paths if path[-5:].lower().endswith(_SIDE_SUFFIXES)]
    if sides and not _TAKEOUT_FOLDER.search(folder := split_path(sides[0])[0]):
        sides = [path for path in sides if not _BARE_JSON.fullmatch(path, len(folder))]
    return [*sides, *(path for path in paths if split_name(path)[1] in SUFFIXES)] if sides else []


def _takeout_key(base: str) -> tuple[str, str]:
    """What is left of the photo's name in a JSON file's, and the number of a repeat."""
    name, number = _split_repeat(base)
    stem, dot, tail = name.rpartition(".")
    return stem if dot and _SUPPLEMENT.startswith(dot + tail) else name, number


def _split_repeat(stem: str) -> tuple[str, str]:
    found = _REPEAT.fullmatch(stem) if stem.endswith(")") else None
    return (found[1], found[2] or "") if found else (stem, "")


def _takeout_keys(name: str) -> Iterator[tuple[str, str]]:
    """Those that a photo's JSON may have, the likeliest first."""
    yield name, ""
    stem, suffix = split_name(name)
    for each in dict.fromkeys((stem, _EDITED.sub("", stem))):
        unnumbered, number = _split_repeat(each)
        # The number may be a part of its own name, unless the cut has taken it.
        readings = [(unnumbered, number), *[(each, "")] * (bool(number) and len(unnumbered) < _TAKEOUT_LENGTH)]
        for base, repeat in readings:
            yield (whole := base + suffix), repeat
            if len(encoded := whole.encode()) > _TAKEOUT_LENGTH:
                for cut in (whole[:_TAKEOUT_LENGTH], encoded[:_TAKEOUT_LENGTH].decode(errors="ignore")):
                    yield _takeout_key(cut + repeat)


class Folder:
    """The files that lie together."""

    def __init__(self, paths: Iterable[str]) -> None:
        # Each XMP file's path, and its name without the suffix, under that name when folded.
        self._xmp, self._versions = (defaultdict[str, list[tuple[str, str]]](list) for _ in range(2))
        self._json, self._photos = defaultdict[tuple[str, str], list[str]](list), set[str]()
        for path in sorted(paths):
            base, suffix = split_name(name := _name(path))
            if suffix == ".xmp":
                self._xmp[key := folded(base)].append((path, base))
                if version := _VERSION.fullmatch(key):
                    self._versions[version[1] + version[2]].append((path, key))
            elif suffix == ".json":
                self._json[_takeout_key(folded(base))].append(path)
            elif suffix in SUFFIXES:
                self._photos.add(name)

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in self._photos:
            found[folded(split_name(name)[0])].append(name)
        return found

    def namesakes(self, name: str) -> list[str]:
        """The other photos that have this one's stem."""
        return [each for each in self._by_stem.get(folded(split_name(name)[0]), ()) if each != name]

    def side_files(self, photo: str) -> list[SideFile]:
        folder, name = split_path(photo)[0], _name(photo)
        return [*(self._xmp_files(name) if self._xmp else ()), *(self._json_files(folder, name) if self._json else ())]

    def _xmp_files(self, name: str) -> Iterator[SideFile]:
        stem, suffix = split_name(name)
        # Case does not count, unless it tells two photos apart.
        for path, base in self._xmp.get(key := folded(name), ()):
            if base == name or base not in self._photos:
                yield SideFile(path, Kind.OWN)
        for path, base in self._xmp.get(folded(stem), ()) if suffix else ():
            others = list(map(split_name, self.namesakes(name)))
            if base not in self._photos and (base == stem or all(base != other for other, _ in others)):
                is_a_raws = suffix not in RAW_SUFFIXES and any(other in RAW_SUFFIXES for _, other in others)
                yield SideFile(path, Kind.RAWS if is_a_raws else Kind.STEM)
        for path, base in self._versions.get(key, ()):
            if base not in map(folded, self._by_stem.get(split_name(base)[0], ())):
                yield SideFile(path, Kind.VERSION)

    def _json_files(self, folder: str, name: str) -> list[SideFile]:
        paths = next(filter(None, map(self._json.get, _takeout_keys(key := folded(name)))), None)
        if not paths:
            by_stem = self._json.get(_takeout_key(stem := split_name(key)[0]), ())
            paths = [path for path in by_stem if _TAKEOUT_FOLDER.search(folder) or not _is_named(path, f"{stem}.json")]
        return [SideFile(path, Kind.TAKEOUT) for path in paths]


def _is_named(path: str, name: str) -> bool:
    return folded(_name(path)) == name


def may_be_parted(photo: str) -> bool:
    """Whether its side file may lie in another archive."""
    return _TAKEOUT_ROOT in photo


def without_part(archive: str) -> str:
    """What the parts of one Takeout share. Another's has the same folders, with other photos under the same names."""
    return _PART.sub("", archive)


def _place(path: str) -> str:
    archive, root, inside = (folder := split_path(path)[0]).partition(_TAKEOUT_ROOT)
    return without_part(archive) + root + inside if root else folder


def _nearest(photo: str, sides: list[SideFile]) -> list[SideFile]:
    """Another archive counts only for a kind that the photo's own lacks."""
    home = split_path(photo)[0]
    kinds = {kind for path, kind in sides if path.startswith(home)}
    return [side for side in sides if side.path.startswith(home) or side.kind not in kinds]


def side_files_of(photos: Iterable[str], others: Iterable[str]) -> dict[str, list[SideFile]]:
    """For each of the photos that has any. `others` are the files that bear on that."""
    beside, own = defaultdict(list), defaultdict(list)
    for path in others:
        beside[_place(path)].append(path)
    for path in photos if beside else ():
        if (place := _place(path)) in beside:
            own[place].append(path)
    found = dict[str, list[SideFile]]()
    for place, paths in own.items():
        folder = Folder({*paths, *beside[place]})
        found |= {path: _nearest(path, sides) for path in paths if (sides := folder.side_files(path))}
    return found
