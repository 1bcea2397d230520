"""A model's weights, read straight from its safetensors files. The library of that name has no bfloat16 for NumPy."""

import json
import math
import mmap
import os
import weakref
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

_WHOLE, _SHARDS = "model.safetensors", "model.safetensors.index.json"
_KINDS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
# A file starts with the length of its header, which is JSON.
_LENGTH_BYTES = 8


def weight_files(folder: Path) -> list[str]:
    if (folder / _SHARDS).is_file() and not (folder / _WHOLE).is_file():
        return sorted(set(json.loads((folder / _SHARDS).read_bytes())["weight_map"].values()))
    return [_WHOLE]


class _Place(NamedTuple):
    file: BinaryIO
    modified_ns: int
    start: int
    kind: str
    shape: tuple[int, ...]


def _places(file: BinaryIO) -> dict[str, _Place]:
    status = os.fstat(file.fileno())
    first = _LENGTH_BYTES + int.from_bytes(file.read(_LENGTH_BYTES), "little")
    if first > status.st_size:
        raise ValueError(f"{file.name} is cut short, or is not a safetensors file")
    header = json.loads(file.read(first - _LENGTH_BYTES))
    header.pop("__metadata__", None)
    if any(first + each["data_offsets"][1] > status.st_size for each in header.values()):
        raise ValueError(f"{file.name} is cut short")
    return {
        name: _Place(file, status.st_mtime_ns, first + each["data_offsets"][0], each["dtype"], tuple(each["shape"]))
        for name, each in header.items()
    }


class Weights:
    """Each is mapped only while it is in use, so a pass through the model holds a few megabytes of it.

    The files stay open, so that other weights that take their names are never mixed in.
    """

    def __init__(self, folder: Path, wrapper: str) -> None:
        """`wrapper` starts the names in a model that was saved inside another, such as a classifier."""
        self._places: dict[str, _Place] = {}
        for path in (folder / name for name in weight_files(folder)):
            weakref.finalize(self, (file := path.open("rb")).close)
            self._places |= {name.removeprefix(wrapper): place for name, place in _places(file).items()}
        self.shapes = {name: place.shape for name, place in self._places.items()}

    def read(self, name: str, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """As float32. Only the `rows` that are asked for are touched."""
        file, modified_ns, start, kind, shape = self._places[name]
        if os.fstat(file.fileno()).st_mtime_ns != modified_ns:
            raise ValueError(f"{file.name} was written to after this process opened it, so start again")
        if kind not in _KINDS:
            raise ValueError(f"{name} holds numbers of the type {kind}, and not {' or '.join(_KINDS)}")
        stored, count, lead = np.dtype(_KINDS[kind]), math.prod(shape), start % mmap.ALLOCATIONGRANULARITY
        mapped = mmap.mmap(file.fileno(), lead + count * stored.itemsize, access=mmap.ACCESS_READ, offset=start - lead)
        values = np.frombuffer(mapped, stored, count, lead).reshape(shape)[rows]
        if kind == "BF16":  # The upper half of a float32.
            return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
        return values.astype(np.float32, copy=False)
