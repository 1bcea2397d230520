"""What lies beside one photo by URL or in an archive, where no listing has told."""

from ..pixels.virtual_sources import asked_beside
from ..udfs.files import archives, outer
from ..udfs.files.paths import split_member
from ..udfs.files.spans import Recent
from ..udfs.files.virtual import VirtualFile
from .side_names import bearing_on_side_files, split_name, split_path

Files = dict[str, VirtualFile]

_by_archive = Recent[dict[str, Files]](4)


def by_folder(files: Files) -> dict[str, Files]:
    """Those that bear on whose side file is which."""
    folders: dict[str, list[str]] = {}
    for path in files:
        folders.setdefault(split_path(path)[0], []).append(path)
    return {folder: {path: files[path] for path in bearing_on_side_files(paths)} for folder, paths in folders.items()}


def files_beside(photo: VirtualFile) -> Files:
    """A store is asked for the usual names alone."""
    (archive, member), (folder, name) = split_member(photo.path), split_path(photo.path)
    if member is not None:
        return _by_archive.get(archive, lambda: by_folder(_members(archive, photo.address))).get(folder, {})
    names = [base + suffix for base in (name, split_name(name)[0]) for suffix in (".xmp", ".XMP")]
    return asked_beside(
        photo, [folder + each for each in (*names, f"{name}.json", f"{name}.supplemental-metadata.json")]
    )


def _members(archive: str, address: str) -> Files:
    return VirtualFile.all_inside(archive, address, archives.contents(archive, address, outer.status(address)))
