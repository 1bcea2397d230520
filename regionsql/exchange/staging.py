"""Writing an export aside and moving it in, so that a failure leaves no half of one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import ArgumentError


@contextmanager
def staged(destination: Path, is_folder: bool, overwrite: bool = False) -> Iterator[Path]:
    """A path to write to. No folder with anything in it is replaced, and a file only if `overwrite`."""
    if not destination.parent.is_dir():
        raise ArgumentError(f"the folder {destination.parent} does not exist")
    if destination.is_dir() and (not is_folder or any(destination.iterdir())):
        raise ArgumentError(f"{destination} already exists, and a folder is never overwritten: choose a new name")
    if destination.exists() and not destination.is_dir() and (is_folder or not overwrite):
        raise ArgumentError(
            f"{destination} already exists: choose a new name{'' if is_folder else ', or overwrite it'}"
        )
    with tempfile.TemporaryDirectory(prefix=".regionsql-", dir=destination.parent) as folder:
        draft = Path(folder, f"export{destination.suffix}")
        if is_folder:
            draft.mkdir()
        yield draft
        if destination.is_dir():  # It may be someone's working directory, so it stays.
            for file in draft.iterdir():
                file.replace(destination / file.name)
        else:
            draft.replace(destination)
