"""Taking a photo's side files along into one flat folder, where it may get another name."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import Path, PurePath

from ..metadata.beside import Surroundings
from ..metadata.side_names import Folder, Kind, folded, split_name, split_path
from ..udfs.files.paths import is_virtual
from ..udfs.files.virtual import VirtualFile
from ..udfs.imaging.opening import reading_errors
from ..udfs.names import path_to_text, text_to_path
from .originals import Original

File = Path | VirtualFile
Sides = list[tuple[File, Kind]]


def surroundings(photos: Iterable[Original], kinds: Collection[Kind] = tuple(Kind)) -> Surroundings:
    """Of those by URL or in an archive that were read with side files, and may be fetched."""
    paths = [each.path for each in photos if each.is_described and each.address and is_virtual(each.path)]
    with reading_errors():
        return Surroundings(paths, kinds)


class SidesAlong:
    def __init__(self) -> None:
        self._on_disk = lru_cache(64)(lambda folder: Folder(map(path_to_text, folder.iterdir())))
        # By their new names, folded: the side files; and for a stem, the a.xmp that any photo of that stem will be read with.
        self._taken, self._shared = dict[str, File](), dict[str, set[File]]()

    def on_disk(self, photo: Path) -> Sides:
        found = self._on_disk(photo.parent).side_files(path_to_text(photo))
        return [(file, kind) for path, kind in found if (file := Path(text_to_path(path))).is_file()]

    def clash(self, photo: PurePath, sides: Sides, stem: str) -> bool:
        """Whether under this stem it would get another photo's side file, or give one its own."""
        named, shared = _named(photo, sides, stem)
        is_taken = any(self._taken.get(folded(name), file) != file for name, file in named.items())
        return is_taken or self._shared.get(folded(stem), shared) != shared

    def take(self, photo: PurePath, sides: Sides, stem: str) -> list[tuple[File, str]]:
        """Those that no photo has brought yet, each with its new name."""
        named, self._shared[folded(stem)] = _named(photo, sides, stem)
        new = [(file, name) for name, file in named.items() if folded(name) not in self._taken]
        self._taken |= {folded(name): file for file, name in new}
        return new


def _named(photo: PurePath, sides: Sides, stem: str) -> tuple[dict[str, File], set[File]]:
    """Its side files by their new names, and those that go by its stem alone."""
    named, shared = dict[str, File](), set[File]()
    for file, kind in sides:
        own = PurePath(split_path(file.name)[1])
        keeps_its_name = own.name.startswith(photo.name) or (kind is not Kind.TAKEOUT and isinstance(file, Path))
        if stem == photo.stem and keeps_its_name:
            name = own.name
        elif kind is Kind.VERSION:
            name = f"{stem}{split_name(own.stem)[0][-3:]}{photo.suffix}{own.suffix}"
        else:  # Takeout's own names are cut, and shared by a photo's edits.
            name = stem + photo.suffix * (kind in (Kind.OWN, Kind.TAKEOUT)) + own.suffix
        named.setdefault(name, file)
        shared |= {file} if kind in (Kind.STEM, Kind.RAWS) else set()
    return named, shared
