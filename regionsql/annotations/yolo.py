"""YOLO folders: a text file for each image, with a box or a polygon on each line."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..errors import ArgumentError
from ..udfs.names import path_to_text
from .objects import Objects, Shape, box
from .text import read_names, read_text, read_yaml

_NAMES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names", "classes.names", "labels.txt")
_OBJECT = re.compile(r"\s*(?:#.*\s*)*\d[\d.]*(?:[ \t,;]+[-+\d.e]+){4}", re.IGNORECASE)
# Tools let a shape reach a little past the frame. Far more than that is in pixels.
_MOST = 2


def label_files(folder: Path) -> list[Path]:
    """None unless some hold objects. A list of names or of images, or a README, is not one."""
    files = sorted(
        file for file in folder.rglob("*") if file.suffix.lower() == ".txt" and not file.name.startswith(".")
    )
    starts = {file: _start(file) for file in files}
    if not any(map(_OBJECT.match, starts.values())):
        return []
    is_aside = re.compile(r"classes|labels|train|val|valid|test|readme.*|licen[cs]e|notes", re.IGNORECASE).fullmatch
    return [file for file in files if not is_aside(file.stem) or _OBJECT.match(starts[file])]


def _start(file: Path) -> str:
    with file.open("rb") as content:
        return re.sub(rb"[^\t-~]", b"", content.read(500)).decode()


def read_yolo(folder: Path, files: list[Path], names: Sequence[str] | None) -> dict[Path, Objects]:
    nearby = (place / name for place in (folder, *folder.parents[:2]) for name in _NAMES)
    about = next((file for file in (*nearby, *sorted(folder.glob("*.yaml"))) if file.is_file()), None)
    has_poses = bool(about and about.suffix.startswith(".y") and "kpt_shape" in (read_yaml(about) or ""))
    names = read_names(about) if names is None and about else names
    return {file: Objects(_shapes(file, names, has_poses)) for file in files}


def _shapes(file: Path, names: Sequence[str] | None, has_poses: bool) -> list[Shape]:
    shapes = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if words := line.partition("#")[0].strip("\x1a").split():
            try:
                shapes.append(_shape(number, words[:5] if has_poses else words, names))
            except ValueError as error:
                raise ArgumentError(f"{path_to_text(file)}, line {number}: {error}") from None
    return shapes


def _shape(line: int, words: list[str], names: Sequence[str] | None) -> Shape:
    try:
        kind, *numbers = map(float, words)
    except ValueError:
        raise ValueError("it must hold numbers with decimal points, parted by spaces") from None
    numbers = numbers[: len(numbers) // 2 * 2]  # A prediction ends with its confidence.
    if len(numbers) < 4 or not all(abs(each) <= _MOST for each in numbers):
        raise ValueError("after the class come a box or a polygon, in fractions of the image")
    if not kind.is_integer() or kind < 0 or (names is not None and kind >= len(names)):
        raise ValueError(f"there is no class {words[0]}" + (f" among the {len(names)} names" if names else ""))
    x, y, width, height = numbers[:4]
    polygons = [numbers] if len(numbers) > 4 else box(x - width / 2, y - height / 2, width, height)
    return Shape(line, names[int(kind)] if names and names[int(kind)] else str(int(kind)), "fractions", polygons)
