"""Which reader a source of annotations needs."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..annotations.coco import read_coco
from ..annotations.label_images import label_image, named_masks
from ..annotations.map_sources import is_of_map
from ..annotations.objects import Annotation
from ..annotations.sam import read_sam, read_sam_json
from ..annotations.spellings import stem
from ..annotations.text import is_yaml, read_json
from ..annotations.yolo import read_yolo
from ..errors import ArgumentError
from ..udfs.names import path_to_text
from ..udfs.settings import Settings
from .files import walk

Source = Path | Mapping[Any, Any]
# These may as well hold what is no map.
_OF_ANYTHING = (".zip", ".csv", ".parquet")


class AnnotationSet(NamedTuple):
    annotations: list[Annotation]
    # Those that belong to no image.
    faults: list[str]
    is_yolo: bool = False
    # Where its label images lie, which are not images to ingest.
    folder: str | None = None


def checked_source(source: Any, argument: str) -> Source:
    if isinstance(source, str | os.PathLike):
        return Path(os.path.realpath(Path(source).expanduser()))
    if not isinstance(source, Mapping):
        raise ArgumentError(
            f"{argument} must be a folder, a COCO file, or a dict of arrays by image name, not {source!r:.40}"
        )
    return source


def read_source(
    source: Source, settings: Settings, argument: str, completed: Callable[[Any], Any] = lambda content: content
) -> AnnotationSet:
    """`argument` is what the user knows it as. `completed` makes a COCO file of what a JSON file holds."""
    if not isinstance(source, Path):
        return AnnotationSet(named_masks(source), [])
    name = path_to_text(source)
    if not source.exists():
        raise ArgumentError(f"{argument} must be a folder or a COCO file, and {name} is not one")
    if is_of_map(source) and source.suffix.lower() not in _OF_ANYTHING:
        raise ArgumentError(
            f"{name} holds a map's shapes, which {argument} does not read: "
            "ingest the raster without them, and then give them to add-objects (in Python, add_objects)"
        )
    if source.is_file() and stem(source.name) != source.name:
        raise ArgumentError(f"{name} is one label image: give its folder as {argument}, and name it for its image")
    if source.is_file() and not is_yaml(source):
        return _from_json(source, read_json(source), completed)
    if found := read_yolo(source, settings):
        return AnnotationSet(found, [], is_yolo=True)
    if source.is_file():
        raise ArgumentError(
            f"{name} leads to no YOLO labels: mend its path, or give the folder of labels as {argument}"
        )
    if found := read_sam(source):
        return AnnotationSet(found, [], folder=str(source) if any(source.glob("*/metadata.csv")) else None)
    return AnnotationSet(list(map(label_image, walk([str(source)]).entries)), [], folder=str(source))


def _from_json(file: Path, content: Any, completed: Callable[[Any], Any]) -> AnnotationSet:
    if of_sam := read_sam_json(file, content):
        return AnnotationSet([of_sam], [])
    found, faults = read_coco(file, completed(content))
    folders = {str(each.mask.panoptic.parent) for each in found if each.mask.panoptic} - {str(file.parent)}
    return AnnotationSet(found, faults, folder=min(folders, default=None))
