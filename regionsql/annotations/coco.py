"""COCO files: their images, their categories, and which annotation is whose."""

import os
import re
from pathlib import Path, PurePath
from typing import Any

from ..errors import ArgumentError
from ..udfs.names import path_to_text
from ..udfs.values import Row
from .coco_shapes import read_facts, read_shape
from .objects import Annotation, Fault, Objects, Shape, summary
from .spellings import add_names_before_upload, url_spellings
from .text import storable


def read_coco(file: Path, content: Any) -> tuple[list[Annotation], list[str]]:
    """Each image's annotation, and the faults that belong to no image."""
    if cause := _why_not_coco(content):
        raise ArgumentError(f"{path_to_text(file)} is not a COCO file: {cause}")
    reader = _Reader(file, content)
    annotations = list(reader.by_name.values())
    faults = [*reader.faults, *(fault for each in annotations for fault in each.faults)]
    if faults and not any(each.mask.shapes for each in annotations):
        raise ArgumentError(f"{path_to_text(file)} has no annotation that can be used: {summary(faults)}")
    add_names_before_upload(annotations)
    return annotations, reader.faults


def _why_not_coco(content: Any) -> str | None:
    advice = 'Give a file with "images" and "annotations", as tools write when they export COCO'
    if isinstance(content, list):
        return (
            f"it is a bare list, as Label Studio's own JSON is, or a model's results, which add_objects reads. {advice}"
        )
    if not isinstance(content, dict) or not content.get("images"):
        return f"it lists no images. {advice}"
    lists = ("images", "annotations", "categories")
    return next((f'its "{key}" is not a list' for key in lists if not isinstance(content.get(key) or [], list)), None)


def id_key(value: Any) -> str:
    """Tools write one id as 7, 7.0 and "7"."""
    return storable(str(value)).strip().removesuffix(".0")


def _whole(value: Any) -> int | None:
    return int(text) if (text := id_key(value)).isdecimal() and len(text) < 19 else None


def _text(value: Any) -> str | None:
    return storable(value) if isinstance(value, str) else None


def _image_folders(file: Path) -> list[PurePath]:
    """Beside the file, or as COCO, CVAT and FiftyOne lay a set out: annotations/instances_val.json is for val."""
    roots = [file.parent, *([file.parent.parent] if file.parent.name.lower().startswith("ann") else [])]
    split = re.split(r"[_-]", file.stem)[-1]
    within = ("", "images", "data", split, f"images/{split}", f"{split}/images")
    folders = filter(os.path.isdir, (root / each for root in roots for each in within))
    return [PurePath(path_to_text(folder)) for folder in folders]


class _Reader:
    def __init__(self, file: Path, content: Row) -> None:
        self._file, self._roots = file, _image_folders(file)
        self._kept_in = PurePath(path_to_text(file)).with_suffix("")
        self._are_upright = isinstance(info := content.get("info"), dict) and info.get("drawn_on") == "upright"
        self._names = {
            id_key(each["id"]): storable(str(each.get("name") or each["id"])).strip()
            for each in content.get("categories") or ()
            if isinstance(each, dict) and "id" in each
        }
        self._categories = [
            {"id": number, "name": self._names[id_key(each["id"])], "supercategory": _text(each.get("supercategory"))}
            for each in content.get("categories") or ()
            if isinstance(each, dict) and (number := _whole(each.get("id"))) is not None
        ]
        self.by_name, self._by_id = dict[str, Annotation](), dict[str, Annotation]()
        self.faults: list[str] = []
        for place, image in enumerate(content["images"], 1):
            self._add_image(place, image if isinstance(image, dict) else {})
        for place, annotation in enumerate(content.get("annotations") or (), 1):
            self._add_annotation(place, annotation if isinstance(annotation, dict) else {})

    def _add_image(self, place: int, image: Row) -> None:
        names = (image.get(key) for key in ("file_name", "coco_url", "path"))
        name = next((storable(each).strip() for each in names if isinstance(each, str) and each.strip()), None)
        if name is None or image.get("id") is None:
            self.faults.append(f"image {place} of the list has no {'id' if name else 'file_name'}")
            return
        width, height = _whole(image.get("width")), _whole(image.get("height"))
        objects = Objects(
            [],
            (width, height) if width and height and max(width, height) < 2**31 else None,
            are_upright=self._are_upright,
        )
        paths = url_spellings(name)
        homes = tuple(root / folder for folder in dict.fromkeys(path.parent for path in paths) for root in self._roots)
        new = self.by_name.setdefault(name, Annotation(name, paths, objects, self._kept_in, homes))
        new.given_id, new.categories = _whole(image["id"]), self._categories
        if (other := self._by_id.setdefault(id_key(image["id"]), new)) is not new:
            new.refusal = other.refusal = f"{other.title} and {name} have the same id, {id_key(image['id'])}"

    def _add_annotation(self, place: int, annotation: Row) -> None:
        title = f"annotation {id_key(annotation.get('id', place)):.40}"
        if annotation.get("image_id") is None:
            self.faults.append(f"{title} has no image_id")
        elif not (image := self._by_id.get(id_key(annotation["image_id"]))):
            self.faults.append(f"{title} is for image {id_key(annotation['image_id']):.40}, which is not listed")
        elif "segments_info" in annotation:
            self._add_segments(image, annotation)
        else:
            value = _whole(annotation.get("id"))
            try:
                image.mask.shapes.append(
                    read_shape(
                        annotation,
                        place if value is None else value,
                        self._name(annotation),
                        _whole(annotation.get("category_id")),
                    )
                )
            except Fault as fault:
                image.faults.append(f"{title} {fault}")

    def _add_segments(self, image: Annotation, annotation: Row) -> None:
        name, segments = annotation.get("file_name"), annotation["segments_info"]
        if not isinstance(name, str) or not isinstance(segments, list):
            image.refusal = "a panoptic annotation needs a file_name and a list of segments_info"
            return
        image.mask = image.mask._replace(panoptic=self._panoptic(url_spellings(name or ".")[0]))
        for place, segment in enumerate(segments, 1):
            try:
                if not isinstance(segment, dict) or (value := _whole(segment.get("id"))) is None:
                    raise Fault("has no id")
                facts = read_facts(segment, _whole(segment.get("category_id")))
                image.mask.shapes.append(Shape(value, self._name(segment), "segment", facts=facts))
            except Fault as fault:
                image.faults.append(f"segment {place} {fault}")

    def _panoptic(self, name: PurePath) -> Path:
        """COCO keeps them in a folder that is named as the file is."""
        folders = self._file.with_suffix(""), self._file.parent / "panoptic", self._file.parent
        return next(filter(os.path.isfile, (folder / name for folder in folders)), folders[0] / name)

    def _name(self, annotation: Row) -> str | None:
        if (category := annotation.get("category_id")) is None:
            return None
        if self._names and id_key(category) not in self._names:
            raise Fault(f"is of category {id_key(category):.40}, which is not listed")
        return self._names.get(id_key(category), id_key(category))
