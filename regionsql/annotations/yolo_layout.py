"""Where a YOLO set keeps its labels, its images and its classes' names."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from ..errors import ArgumentError
from ..udfs.names import path_to_text
from ..udfs.values import Row
from .text import is_yaml, read_names, read_text, read_yaml, storable

_USUAL_YAMLS = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")
_USUAL_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_SPLITS = ("train", "val", "valid", "validation", "test")


class Description(NamedTuple):
    """What the files around some labels say of them."""

    names: tuple[str, ...] | None
    has_yaml: bool
    has_keypoints: bool


def _swapped(folder: PurePath, old: str, new: str) -> Path:
    """Ultralytics swaps the last `images` for `labels`. With none, a label lies beside its image."""
    before, found, after = f"{folder}{os.sep}".rpartition(f"{os.sep}{old}{os.sep}")
    return Path(before + os.sep, new, after) if found else Path(folder)


def image_folder(labels: PurePath) -> PurePath:
    return _swapped(labels, "labels", "images")


def label_folders(yaml: Path) -> list[Path]:
    """The set's root, and the folders of its splits' labels, which may lie outside that."""
    content = read_yaml(yaml)
    root = _root(yaml, content)
    images = dict.fromkeys(folder for split in _splits(root, content) for folder in _listed_folders(split))
    return [root, *(_swapped(folder, "images", "labels") for folder in images)]


def _absolute(start: Path, written: str) -> Path:
    return Path(os.path.normpath(start / os.path.expanduser(storable(written).replace("\\", "/"))))  # noqa: PTH111


def _root(yaml: Path, content: Row) -> Path:
    """Ultralytics looks for `path` in a folder named datasets, or in the current one. A moved set lies by its YAML."""
    here, written = yaml.parent, content.get("path")
    starts = (here, here / "datasets", here.parent / "datasets", here.parent, Path.cwd())
    places = [_absolute(start, written) for start in starts] if isinstance(written, str) else []
    return max([*filter(os.path.isdir, places), here], key=lambda root: bool(_splits(root, content)))


def _splits(root: Path, content: Row) -> list[Path]:
    """Those that are there. Roboflow writes ../train/images for train/images."""
    values = [content.get(key) for key in _SPLITS]
    written = [each for value in values for each in (value if isinstance(value, list) else [value])]
    spellings = ((each, each.removeprefix("../")) for each in written if each and isinstance(each, str))
    found = (next(filter(os.path.exists, (_absolute(root, each) for each in both)), None) for both in spellings)
    return list(filter(None, found))


def _listed_folders(split: Path) -> list[Path]:
    """A split is a folder of images, or a text file that lists them."""
    if split.suffix.lower() != ".txt":
        return [split]
    with suppress(ArgumentError):
        folders = {os.path.dirname(line.strip()) for line in read_text(split).splitlines()}  # noqa: PTH120
        return [_absolute(split.parent, folder) for folder in sorted(folders)]
    return []


def text_files(folders: Sequence[Path]) -> Iterator[list[Path]]:
    """Those of each folder under these. Ultralytics keeps its predictions in runs, and they are not the set's labels."""
    visited = set()
    for top in folders:
        for folder, below, names in os.walk(top, followlinks=True):
            is_new = (real := os.path.realpath(folder)) not in visited
            visited.add(real)
            below[:] = sorted(name for name in below if is_new and name != "runs" and name[0] != ".")
            if is_new:
                yield [Path(folder, name) for name in sorted(names) if name.lower().endswith(".txt") and name[0] != "."]


class Descriptions:
    """Each folder of labels goes by the nearest files above it, up to two folders above the one that was given."""

    def __init__(self, source: Path, classes: tuple[str, ...] | None) -> None:
        self._source, self._classes = source, classes
        self._top = (source, *source.parents)[:3][-1]
        self._given = self._own(source.parent, source) if source.is_file() else None
        self._by_folder: dict[Path, Description] = {}

    def of(self, folder: Path) -> Description:
        if self._given:
            return self._given
        if folder not in self._by_folder:
            own = self._own(folder, self._yaml_in(folder))
            is_whole = (own.names and own.has_yaml) or folder == self._top
            above = own if is_whole else self.of(folder.parent)
            self._by_folder[folder] = (own if own.has_yaml else above)._replace(names=own.names or above.names)
        return self._by_folder[folder]

    def _own(self, folder: Path, yaml: Path | None) -> Description:
        content = read_yaml(yaml) if yaml else {}
        listed = next(filter(os.path.isfile, (folder / name for name in _USUAL_LISTS)), None)
        naming = yaml if content.get("names") else listed or (yaml if content.get("nc") else None)
        names = self._classes or (tuple(read_names(naming)) if naming else None)
        return Description(names, bool(yaml), isinstance(content.get("kpt_shape"), list))

    def _yaml_in(self, folder: Path) -> Path | None:
        for usual in filter(os.path.isfile, (folder / name for name in _USUAL_YAMLS)):
            if self._is_about_source(usual):
                return usual
        by_claims = {}
        for file in sorted(filter(is_yaml, folder.glob("*.[yY]*"))):
            with suppress(ArgumentError):  # A folder may hold any program's YAML.
                content = read_yaml(file)
                is_of_a_set = "names" in content or ("nc" in content and any(key in content for key in _SPLITS))
                if is_of_a_set and self._is_about_source(file):
                    by_claims[tuple(read_names(file)), "kpt_shape" in content] = file
        if len(by_claims) > 1 and not self._classes:
            one, other, *_ = map(path_to_text, by_claims.values())
            raise ArgumentError(f"{one} and {other} describe different sets: give the right one as masks")
        return next(iter(by_claims.values()), None)

    def _is_about_source(self, yaml: Path) -> bool:
        """One that lies above it may be of another set, to which its `path` then leads."""
        root = _root(yaml, read_yaml(yaml)).resolve()
        return (
            yaml.is_relative_to(self._source) or self._source.is_relative_to(root) or root.is_relative_to(self._source)
        )
