"""YOLO sets: a text file for each image, with an object on each line."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePath
from urllib.parse import unquote

from ..errors import ArgumentError
from ..udfs.names import path_to_text
from ..udfs.settings import Settings
from .objects import Annotation, Fault, Objects, summary
from .spellings import add_names_before_upload
from .text import is_yaml, read_text, storable
from .yolo_layout import Description, Descriptions, image_folder, label_folders, text_files
from .yolo_lines import Line, form_of, holds_objects, read_line, shape_of

# These lie among the labels, and an image may happen to share the name.
_IS_ASIDE = re.compile(r"classes|labels|(train|val|valid|test)\d*|readme.*|licen[cs]e|notes", re.IGNORECASE).fullmatch


def read_yolo(source: Path, settings: Settings) -> list[Annotation]:
    """From a folder or a YAML file. There are none unless some file holds objects."""
    folders = _text_folders(source)
    have_objects = [any(map(_starts_with_objects, files)) for files in folders]
    if not any(have_objects):
        return []
    descriptions = Descriptions(source, settings.classes)
    sets: dict[Description, list[Path]] = defaultdict(list)
    for files, has_objects in zip(folders, have_objects, strict=True):
        # Other folders hold captions, or lists of images.
        if has_objects or "labels" in files[0].parts[-3:-1]:
            labels = (file for file in files if not _IS_ASIDE(file.stem) or _starts_with_objects(file))
            sets[descriptions.of(files[0].parent)] += labels
    annotations = [each for description, files in sets.items() for each in _read_set(files, description, settings)]
    faults = [f"{each.title}, {fault}" for each in annotations for fault in each.faults[:1]]
    if faults and not any(each.mask.shapes for each in annotations):
        raise ArgumentError(f"no YOLO line can be used: {summary(faults[:1])}")
    add_names_before_upload(annotations)
    return annotations


def names_its_classes(source: Path) -> bool:
    """Whether it is a YOLO set with a YAML or a list of names."""
    if not source.exists() or (source.is_file() and not is_yaml(source)):
        return False
    descriptions = Descriptions(source, None)
    labelled = (files for files in _text_folders(source) if any(map(_starts_with_objects, files)))
    return any(descriptions.of(files[0].parent).names for files in labelled)


def _text_folders(source: Path) -> list[list[Path]]:
    return list(filter(None, text_files(label_folders(source) if source.is_file() else [source])))


def _starts_with_objects(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as content:
        return holds_objects(re.sub(rb"[^\t-~]", b"", content.read(2000)).decode().replace("\r", "\n"))
    return False


def _read_set(files: list[Path], description: Description, settings: Settings) -> list[Annotation]:
    lines = dict(map(_read_file, files))
    shapes = settings.yolo_shapes or ("boxes" if description.has_keypoints else None)
    form = form_of([line for each in lines.values() for line in each.values()], shapes, description.has_yaml)
    if form is None:
        example = next(each.title for each, found in lines.items() if any(len(x.numbers) > 4 for x in found.values()))
        raise ArgumentError(
            f"the lines of {example} have extra columns, and no YAML has a kpt_shape to say that they are keypoints. "
            "Give --yolo-shapes boxes to take the first four numbers as a box, or --yolo-shapes polygons "
            "(in Python, yolo_shapes=)"
        )
    categories = [
        {"id": at, "name": name or str(at), "supercategory": None} for at, name in enumerate(description.names or ())
    ]
    for annotation, found in lines.items():
        annotation.categories = categories
        for number, line in found.items():
            try:
                annotation.mask.shapes.append(shape_of(number, line, form, description.names))
            except Fault as fault:
                annotation.faults.append(f"line {number} {fault}")
    return list(lines)


def _read_file(file: Path) -> tuple[Annotation, dict[int, Line]]:
    """An annotation that has no shapes yet, and its lines by their numbers."""
    text = PurePath(path_to_text(file))
    paths = [text.parent / name for name in dict.fromkeys([text.stem, storable(unquote(text.stem))])]
    annotation = Annotation(str(text), paths, Objects([]), text.parent, (image_folder(text.parent),))
    lines = {}
    try:
        content = read_text(file)
    except ArgumentError as error:
        annotation.refusal, content = str(error), ""
    for number, line in enumerate(content.splitlines(), 1):
        if words := line.partition("#")[0].strip("\x1a").split():
            try:
                lines[number] = read_line(words)
            except Fault as fault:
                annotation.faults.append(f"line {number} {fault}")
    return annotation, lines
