"""Taking a photo's side files along into one flat folder, where it may get another name."""

from functools import lru_cache
from pathlib import Path

from ..metadata.side_names import Folder, Kind, folded, split_name
from ..udfs.names import path_to_text, text_to_path


class SidesAlong:
    def __init__(self) -> None:
        self._folder = lru_cache(64)(lambda folder: Folder(map(path_to_text, folder.iterdir())))
        # By their new names, folded: the side files; and for a stem, the a.xmp that any photo of that stem will be read with.
        self._taken, self._shared = dict[str, Path](), dict[str, set[Path]]()

    def _named(self, photo: Path, stem: str) -> tuple[dict[str, Path], set[Path]]:
        """Its side files by their new names, and those that go by its stem alone."""
        named, shared = dict[str, Path](), set[Path]()
        for path, kind in self._folder(photo.parent).side_files(path_to_text(photo)):
            if not (file := Path(text_to_path(path))).is_file():
                continue
            if stem == photo.stem and (kind is not Kind.TAKEOUT or file.name.startswith(photo.name)):
                name = file.name
            elif kind is Kind.VERSION:
                name = f"{stem}{split_name(file.stem)[0][-3:]}{photo.suffix}{file.suffix}"
            else:  # Takeout's own names are cut, and shared by a photo's edits.
                name = stem + photo.suffix * (kind in (Kind.OWN, Kind.TAKEOUT)) + file.suffix
            named.setdefault(name, file)
            shared |= {file} if kind in (Kind.STEM, Kind.RAWS) else set()
        return named, shared

    def clash(self, photo: Path, stem: str) -> bool:
        """Whether under this stem it would get another photo's side file, or give one its own."""
        named, shared = self._named(photo, stem)
        is_taken = any(self._taken.get(folded(name), file) != file for name, file in named.items())
        return is_taken or self._shared.get(folded(stem), shared) != shared

    def take(self, photo: Path, stem: str) -> list[tuple[Path, str]]:
        """Those that no photo has brought yet, each with its new name."""
        named, self._shared[folded(stem)] = self._named(photo, stem)
        new = [(file, name) for name, file in named.items() if folded(name) not in self._taken]
        self._taken |= {folded(name): file for file, name in new}
        return new
