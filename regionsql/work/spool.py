"""Outcomes that are too many for memory, kept until all are there."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")


@contextmanager
def spooled(items: Iterable[Item], folder: Path) -> Iterator[Callable[[], Iterator[Item]]]:
    """Takes them all, and gives a function that reads them from the start. Not even a kill leaves the file behind."""

    def read() -> Iterator[Item]:
        file.seek(0)
        while file.peek():
            yield pickle.load(file)

    with tempfile.TemporaryFile(dir=folder, prefix=".regionsql-") as file:
        for item in items:
            pickle.dump(item, file, pickle.HIGHEST_PROTOCOL)
        yield read
